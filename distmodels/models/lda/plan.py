"""How much training a corpus gets, and how it is cut into steps and tasks. The data decides, never the workers."""

import math
from dataclasses import dataclass

from distmodels.models.lda.settings import LdaSettings

_STEPS, _WARM_STEPS = 12, 3
_MOST_TASKS = 32
_LEAST_TASK_CELLS = 400_000  # a task of fewer costs Dask nearly as much as it costs the kernel
_CELLS_A_TERM = 8  # and a task also pays for merging the whole model
_MOST_BLOCK_CELLS = 2_000_000
_STEP_BYTES = 256 << 20  # for the models that one step's tasks return
_SWEEP_WINDOW = 20


@dataclass(frozen=True)
class Plan:
    """A step gives each of `n_tasks` one block, `n_repeats` times; `n_rounds` steps visit every block.

    A Gibbs step is a whole sweep, in which each task takes `n_rounds` blocks.
    """

    n_tasks: int
    n_rounds: int
    n_kept_rounds: int  # fewer, for a warm start that will not reach them all
    n_repeats: int
    n_steps: int  # over which the learning rate falls; no run is shorter
    max_steps: int
    window: int  # the steps over which a gain is judged
    is_warm: bool

    @property
    def n_blocks(self) -> int:
        return self.n_tasks * self.n_rounds

    def has_settled(self, losses: list[float], tolerance: float) -> bool:
        if len(losses) < max(self.n_steps, self.window + 1):
            return False
        gain = min(losses[: -self.window]) - min(losses[-self.window :])
        return gain < tolerance * (2 if self.is_warm else 1)  # the next warm start carries on from here


def _passes_needed(n_docs: int, n_cells: int) -> float:
    """A large corpus repeats itself, so it needs fewer passes. A short document says little, so they need more."""
    by_size = 11 * (max(n_cells, 1) / 1e6) ** -0.4
    by_length = min(3, 1 + 20 * n_docs / max(n_cells, 1))
    return min(240, max(2, by_size * by_length))


def _count_tasks(step_cells: float, n_cells: int, n_docs: int, n_terms: int, n_topics: int) -> int:
    if n_cells < 50_000 or n_docs < 200:
        return 1
    by_work = min(step_cells, n_cells) / max(_LEAST_TASK_CELLS, _CELLS_A_TERM * n_terms)
    by_memory = _STEP_BYTES / (4 * n_terms * (n_topics + 16))
    return 1 << int(math.log2(max(2, min(by_work, by_memory, _MOST_TASKS))))


def make_plan(settings: LdaSettings, n_docs: int, n_cells: int, n_terms: int, changed_share: float | None) -> Plan:
    """`changed_share` is None for a cold start."""
    is_warm, is_gibbs = changed_share is not None, settings.method == "gibbs"
    passes = settings.passes or (4 * _SWEEP_WINDOW if is_gibbs else _passes_needed(n_docs, n_cells))
    if changed_share is not None and not settings.passes:
        passes = passes * max(0.1, 2 * changed_share)
    wanted_steps = _WARM_STEPS if is_warm else _STEPS
    step_cells = n_cells if is_gibbs else n_cells * passes / wanted_steps
    n_tasks = settings.tasks or _count_tasks(step_cells, n_cells, n_docs, n_terms, max(settings.topic_counts))
    n_rounds = max(1, math.ceil(n_cells / (n_tasks * _MOST_BLOCK_CELLS)))
    n_repeats = 1
    if is_gibbs:
        n_steps = math.ceil(passes)
    else:
        n_rounds = max(n_rounds, round(wanted_steps / passes))
        if settings.method == "online" and not settings.passes:
            n_repeats = max(1, round(passes / wanted_steps))
        elif not settings.passes:
            passes = min(passes, 3 * wanted_steps)
        n_steps = max(1, round(passes * n_rounds / n_repeats))
    window = min(_SWEEP_WINDOW, max(1, n_steps // 2)) if is_gibbs else 1
    max_steps = n_steps if settings.passes else 5 * n_steps + 20
    n_kept_rounds = min(n_rounds, n_steps + 1) if n_cells > _LEAST_TASK_CELLS and not is_gibbs else n_rounds
    return Plan(n_tasks, n_rounds, n_kept_rounds, n_repeats, n_steps, max_steps, window, is_warm)
