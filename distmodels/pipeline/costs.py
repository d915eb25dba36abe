"""What each stage of a cold run costs. `python -m benchmarks inputs` prints these estimates beside real runs."""

import math
from dataclasses import dataclass
from typing import Any

from distmodels.config import Config
from distmodels.models.lda.plan import make_plan
from distmodels.models.word2vec.schedule import make_schedule
from distmodels.pipeline.sizing import Sizes

# By stage: seconds on one core whatever the size, and CPU nanoseconds for each unit of `_work`.
RATES = {
    "start": (1.8, 0),
    "tokens": (0.4, 11),  # a byte of text
    "kiwi": (3.0, 7700),
    "phrases": (0.2, 60),  # a token and pass
    "vocabulary": (0.1, 20),  # a token
    "dtm": (0.05, 15),
    "streams": (0.05, 6),
    "cooccurrence": (0.1, 20),  # a token and place in its window
    "dtm files": (0.02, 0),
    "cooccurrence files": (0.05, 40),  # a cell
    "lsa": (0.3, 5),  # a cell and axis
    "ppmi": (0.3, 2),
    "lda": (0.5, 10),  # a cell, pass and topic
    "swivel": (0.5, 0.06),  # a cell, epoch and axis
    "glove": (0.5, 0.15),
    "word2vec": (0.5, 6),  # a token, epoch and axis
    "sif": (0.1, 0.5),  # a cell and axis
    "bayes": (0.1, 40),  # a token
    "clusters": (2.0, 3),  # a document, cluster and axis
    "documents": (0.1, 1.5),  # a cell and axis
    "checks": (0.1, 0),
    "report": (2.0, 0),
    "publish": (0.02, 0),
}
_SPEED_UP_POWER = 0.85  # n workers are n to this power times as fast as one
_BASE_BYTES, _KIWI_BYTES = 350e6, 600e6  # of a process
_TOPIC_SHARE = 0.65  # of the cells, those that are neither stop words nor rare
_CELL_BYTES, _PAIR_BYTES = 8, 6


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: float  # bytes beyond `idle_memory`
    disk: float


def _width(config: Config, name: str | None) -> int:
    """The length of a model's vectors."""
    settings: Any = config.settings_of(name) if name else None
    if name in ("sif", "clusters"):
        return _width(config, settings.builds_on()) if settings.builds_on() else 300
    return max(settings.topic_counts) if name == "lda" else getattr(settings, "dim", 16)


def _described(config: Config) -> list[str]:
    return [name for name in config.planned_models() if name in ("dtm", "lsa", "lda", "sif", "bayes", "clusters")]


def _work(stage: str, sizes: Sizes, config: Config) -> float:
    cells, n_terms = _TOPIC_SHARE * sizes.cells, sizes.terms
    axes = _width(config, stage) + 16 if stage in config.planned_models() else 0
    match stage:
        case "tokens" | "kiwi":
            return sizes.text_bytes + 100 * sizes.documents
        case "phrases":
            return sizes.tokens * config.text.phrase_passes
        case "vocabulary" | "dtm" | "bayes":
            return sizes.tokens * config.text.ngrams**2
        case "cooccurrence":
            return sizes.tokens * config.cooccurrence.window
        case "cooccurrence files":
            return sizes.pairs
        case "lsa" | "ppmi":  # the passes over the matrix, and keeping the basis orthogonal
            return axes * ((cells if stage == "lsa" else sizes.pairs) + 0.3 * n_terms * axes)
        case "lda":
            plan = make_plan(config.lda, math.ceil(sizes.documents), math.ceil(cells), n_terms, None)  # type: ignore[attr-defined]
            n_topics = sum(count + 16 for count in config.settings_of("lda").topic_counts)  # type: ignore[attr-defined]
            return cells * plan.n_steps * plan.n_repeats / plan.n_rounds * n_topics
        case "swivel" | "glove":
            tiled: Any = config.settings_of(stage)
            if stage == "glove":
                return axes * (tiled.epochs or 10) * sizes.pairs
            n_met = n_terms if tiled.exact else min(n_terms, tiled.samples)
            return axes * (tiled.epochs or 5) * (n_terms * n_met + 2 * sizes.pairs)
        case "word2vec":
            settings: Any = config.settings_of(stage)
            epochs = make_schedule(settings, math.ceil(sizes.tokens), None, 0).epochs
            return axes * epochs * sizes.tokens * (settings.window + 5) / 15
        case "sif":
            return axes * sizes.cells
        case "clusters":
            return axes * sizes.documents * config.settings_of(stage).k  # type: ignore[attr-defined]
        case "documents":
            return (cells + 10 * sizes.documents) * sum(_width(config, name) + 16 for name in _described(config))
    return sizes.tokens


def _disk(stage: str, sizes: Sizes, config: Config) -> float:
    if stage in config.planned_models() and stage not in ("dtm", "cooccurrence"):
        n_tables = {"swivel": 3, "glove": 3, "word2vec": 3, "lda": 2}.get(stage, 1)
        return 4 * n_tables * sizes.terms * _width(config, stage)
    vector_bytes = sum(20 + 4 * _width(config, name) for name in _described(config))
    return {
        "tokens": 5 * sizes.tokens + 30 * sizes.documents,
        "vocabulary": 70 * sizes.terms,
        "dtm": _CELL_BYTES * _TOPIC_SHARE * sizes.cells + 16 * sizes.documents,
        "dtm files": 4 * _TOPIC_SHARE * sizes.cells,
        "streams": 4 * sizes.tokens,
        "cooccurrence": _PAIR_BYTES * sizes.pairs,
        "cooccurrence files": _PAIR_BYTES * sizes.pairs,
        "documents": vector_bytes * sizes.documents,
        "report": 5e6,
    }.get(stage, 0)


def _memory(stage: str, sizes: Sizes, config: Config, n_workers: int) -> float:
    in_tasks = 8 * min(sizes.text_bytes, n_workers * config.input.piece_bytes)
    if stage == "cooccurrence":
        return in_tasks + min(16 * sizes.pairs, n_workers * 300e6)
    if stage not in config.planned_models():
        return in_tasks
    needs = config.settings_of(stage).needs
    matrix = _PAIR_BYTES * sizes.pairs if "cooccurrence" in needs else _CELL_BYTES * sizes.cells
    return in_tasks + min(matrix, 768e6) + config.settings_of(stage).memory_needed(sizes.terms)


def idle_memory(config: Config, n_workers: int) -> float:
    n_others = n_workers if config.cluster.in_processes or config.cluster.scheduler else 0
    return _BASE_BYTES * (1 + n_others) + _KIWI_BYTES * max(1, n_others) * (config.text.chosen_tokenizer == "kiwi")


def cost_of(stage: str, sizes: Sizes, config: Config, n_workers: int, effort: float = 1.0) -> Cost:
    """`effort` is the share of a cold run's work that is left to do."""
    fixed, rate = RATES["kiwi" if stage == "tokens" and config.text.chosen_tokenizer == "kiwi" else stage]
    seconds = fixed + effort * rate * 1e-9 * _work(stage, sizes, config) / n_workers**_SPEED_UP_POWER
    disk = _disk(stage, sizes, config) * (effort if stage == "tokens" else 1)
    return Cost(seconds, _memory(stage, sizes, config, n_workers), disk)
