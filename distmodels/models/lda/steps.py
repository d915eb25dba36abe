"""The tasks of a training step. Each merges the last step's results, scores them, and trains on its own blocks.

A result (a part) holds the task's `counts` and the `scale` that weighs them in the merge, the `usage` of topics by its
documents, and its share of the `score`. The `prior` and the earlier `losses` are the same in every part of a step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from distmodels.kernels import gibbs
from distmodels.kernels.lanes import aligned_zeros
from distmodels.kernels.lda import add_counts
from distmodels.kernels.lda_variational import add_variational_counts, expected_topics
from distmodels.models.lda.blocks import probe_share
from distmodels.models.lda.opening import Opening
from distmodels.models.lda.plan import Plan
from distmodels.models.lda.rows import csr
from distmodels.models.lda.settings import LdaSettings
from distmodels.models.lda.topics import Topics, loss_of
from distmodels.storage.arrays import Arrays, load_arrays

_CONCENTRATION_RANGE = (0.05, 100.0)
_DOUBT_TOKENS = 50  # so that a handful of sentences cannot move the prior far
_VB_EFFORT = (50, 0.005)
_VB_DELAY, _VB_DECAY = 1.0, 0.5  # Hoffman's τ₀ and κ


@dataclass(frozen=True)
class Course:
    """All that the steps of one training run have in common."""

    settings: LdaSettings
    plan: Plan
    first_horizon: float
    n_tokens: float
    seed: int

    def horizon(self, step: int) -> float:
        """For one task, in tokens. It grows until the tasks between them remember the whole corpus."""
        last = self.n_tokens / self.plan.n_tasks
        progress = 1 if self.plan.is_warm else min(1, (step + 1) / self.plan.n_steps)
        return last * min(1, self.first_horizon / last) ** (1 - progress)


def first_part(openings: list[Opening]) -> Arrays:
    topics = min(openings, key=lambda found: found[0])[1]
    unmeasured = {"usage": np.zeros(len(topics.prior)), "score": np.zeros(4), "losses": np.zeros(0)}
    return {"counts": topics.counts, "scale": np.ones(1), "prior": topics.prior} | unmeasured


def merge_parts(parts: list[Arrays]) -> Arrays:
    counts = aligned_zeros(parts[0]["counts"].shape)
    for part in parts:
        add_counts(counts, part["scale"][0], part["counts"])
    sums = {name: sum(part[name] for part in parts) for name in ("usage", "score")}
    return parts[0] | sums | {"counts": counts, "scale": np.ones(1)}


def losses_in(parts: list[Arrays]) -> list[float]:
    """The loss before each step so far."""
    if not any(part["usage"].any() or len(part["losses"]) for part in parts):
        return []
    return [*parts[0]["losses"].tolist(), loss_of(np.sum([part["score"] for part in parts], axis=0))]


def last_loss(parts: list[Arrays]) -> float:
    return losses_in(parts)[-1]


def _next_prior(merged: Arrays, fixed: float | None, corpus_tokens: float) -> np.ndarray:
    """Its mean is the documents' mean mixture. Its sum moves towards the one that best completes held-out text."""
    prior = merged["prior"][merged["prior"] > 0].astype(np.float64)
    usage = merged["usage"][: len(prior)]
    if fixed is not None:
        return np.full(len(prior), fixed)
    if not usage.any():
        return prior
    _, n_tokens, explained, promised = merged["score"]
    doubt = _DOUBT_TOKENS * promised / min(n_tokens, corpus_tokens) if n_tokens else 1
    concentration = prior.sum() * np.clip((explained + doubt) / (promised + doubt), 0.5, 2)
    mean = usage + 1 + 0.1 * usage.mean()
    return np.clip(concentration, *_CONCENTRATION_RANGE) * mean / mean.sum()


def merged_topics(parts: list[Arrays], term_counts: np.ndarray, settings: LdaSettings) -> Topics:
    merged = merge_parts(parts)
    prior = _next_prior(merged, settings.document_prior, term_counts.sum())
    return Topics.matching(merged["counts"], term_counts, settings.term_prior, prior)


def _learn_online(topics: Topics, rows: Arrays, course: Course, step: int) -> np.ndarray:
    return topics.learn(rows, course.horizon(step), course.plan.n_repeats)


def _learn_variational(topics: Topics, rows: Arrays, course: Course, step: int) -> np.ndarray:
    """The average of the tasks' results is one update on the whole step's documents."""
    plan, usage = course.plan, np.zeros(len(topics.prior))
    rate = 0.5 / plan.n_rounds if plan.is_warm else (_VB_DELAY + step + 1) ** -_VB_DECAY
    if step >= plan.n_steps - plan.n_rounds:  # a rare term's only mention must outlast a pass
        rate = min(rate, 1 / plan.n_rounds)
    table = aligned_zeros(topics.counts.shape)
    expected_topics(topics.counts, topics.totals[: topics.n_topics], topics.term_prior, table)
    scale = rate / (1 - rate) * course.n_tokens / max(rows["values"].sum(dtype=np.float64), 1e-9)
    add_variational_counts(*csr(rows), table, topics.prior, *_VB_EFFORT, scale, topics.counts, usage)
    topics.totals /= 1 - rate  # only their sum is used from here on
    return usage


def _begin(
    parts: list[Arrays], term_counts: np.ndarray, probe: Any, course: Course, task: int
) -> tuple[Topics, Arrays]:
    topics = merged_topics(parts, term_counts, course.settings)
    score = topics.score(*probe_share(probe, task, course.plan.n_tasks))
    return topics, {"prior": topics.prior, "score": score, "losses": np.array(losses_in(parts))}


def train_on_block(
    parts: list[Arrays], source: Any, term_counts: np.ndarray, probe: Any, course: Course, step: int, task: int
) -> Arrays:
    if course.plan.has_settled(losses_in(parts), course.settings.tolerance):
        return parts[0]  # submitted ahead, and not needed after all
    topics, part = _begin(parts, term_counts, probe, course, task)
    rows = load_arrays(source)
    learn = _learn_online if course.settings.method == "online" else _learn_variational
    usage = learn(topics, rows, course, step)
    scale = (rows["values"].sum(dtype=np.float64) + 1) / topics.totals.sum()
    return part | {"counts": topics.counts, "scale": np.array([scale]), "usage": usage}


def sweep_blocks(
    parts: list[Arrays],
    sources: list[Any],
    assigned: Arrays,
    term_counts: np.ndarray,
    probe: Any,
    course: Course,
    step: int,
    task: int,
) -> tuple[Arrays, Arrays]:
    """One Gibbs sweep. Returns a part that counts this task's own tokens, and their topics, block by block."""
    topics, part = _begin(parts, term_counts, probe, course, task)
    model, width = (topics.counts, topics.totals, topics.term_prior, topics.prior), len(topics.prior)
    counts, usage, drawn = aligned_zeros(topics.counts.shape), np.zeros(width), {}
    for number, rows in enumerate(map(load_arrays, sources)):
        name = str(number)
        drawn[name] = assigned[name].copy() if step else np.zeros(int(rows["values"].sum(dtype=np.float64)), np.uint16)
        offsets, terms = np.empty_like(rows["indptr"]), np.zeros(len(drawn[name]) + gibbs.SPARE, np.uint32)
        gibbs.spell_out(*csr(rows), offsets, terms)
        seed = int(np.random.default_rng([course.seed, step, task, number]).integers(1 << 62))
        work = aligned_zeros((4, gibbs.STREAMS, width))
        gibbs.sweep(offsets, terms, drawn[name], *model, step == 0, seed, usage, work)
        gibbs.count_assigned(terms, drawn[name], counts)
    return part | {"counts": counts, "scale": np.ones(1), "usage": usage}, drawn
