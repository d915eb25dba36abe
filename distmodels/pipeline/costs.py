"""What each stage of a cold run costs. `python -m benchmarks inputs` prints these estimates beside real runs."""

import math
from dataclasses import dataclass
from typing import Any

from distmodels.config import Config
from distmodels.models import registry
from distmodels.models.lda.plan import make_plan
from distmodels.models.word2vec.schedule import make_schedule
from distmodels.pipeline.sizing import Sizes

# By stage: seconds on one core whatever the size, and CPU nanoseconds for each unit of `_work`.
RATES = {
    "start": (1.5, 0),
    "tokens": (0.6, 11),  # a byte of text
    "kiwi": (3.5, 7700),
    "phrases": (0.2, 60),  # a token and pass
    "vocabulary": (0.1, 20),  # a token
    "dtm": (0.05, 20),
    "streams": (0.03, 15),
    "cooccurrence": (0.05, 20),  # a token and place in its window
    "dtm files": (0.01, 0),
    "cooccurrence files": (0.03, 60),  # a cell
    "lsa": (0.15, 3.5),  # a cell and axis
    "ppmi": (0.1, 3),
    "lda": (0.3, 1.8),  # a cell, pass and topic
    "swivel": (0.2, 0.1),  # a cell, epoch and axis
    "glove": (0.2, 0.3),
    "word2vec": (0.3, 2.2),  # a token, epoch and axis
    "sif": (0.05, 0.6),  # a cell and axis
    "bayes": (0.05, 50),  # a token
    "clusters": (2.0, 6.5),  # a document, cluster and axis
    "documents": (0.05, 1.3),  # a cell and axis
    "checks": (0.03, 10),
    "report": (0.5, 0),
    "publish": (0.02, 0),
}
_SPEED_UP_POWER = 0.85  # n workers are n to this power times as fast as one
_BASE_BYTES, _KIWI_BYTES = 400e6, 600e6  # of a process
_TOPIC_SHARE = 0.65  # of the cells, those that are neither stop words nor rare
_CELL_BYTES, _PAIR_BYTES = 8, 7
_SPARE_AXES = 16  # what a cell costs besides its vectors' arithmetic
_WORD_TABLES = {"lsa": 1, "lda": 2, "ppmi": 2, "swivel": 3, "glove": 3, "word2vec": 3}  # published, or kept as state
_DOCUMENT_VECTORS = ("lsa", "lda", "sif")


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


def _training_work(name: str, settings: Any, sizes: Sizes, axes: int) -> float:
    cells, n_terms = _TOPIC_SHARE * sizes.cells, sizes.terms
    match name:
        case "lsa" | "ppmi":  # the passes over the matrix, and keeping the basis orthogonal
            return axes * ((cells if name == "lsa" else sizes.pairs) + 0.3 * n_terms * axes)
        case "lda":
            plan = make_plan(settings, math.ceil(sizes.documents), math.ceil(cells), n_terms, None)
            n_passes = plan.n_steps * (1 if settings.method == "gibbs" else plan.n_repeats / plan.n_rounds)
            return cells * n_passes * sum(n_topics + _SPARE_AXES for n_topics in settings.topic_counts)
        case "swivel":
            n_met = n_terms if settings.exact else min(n_terms, settings.samples)
            return axes * (settings.epochs or 5) * (n_terms * n_met + 2 * sizes.pairs)
        case "glove":
            return axes * (settings.epochs or 10) * sizes.pairs
        case "word2vec":
            epochs = make_schedule(settings, math.ceil(sizes.tokens), None, 0).epochs
            return axes * epochs * sizes.tokens * (settings.window + 5) / 15
        case "sif":
            return axes * sizes.cells
        case "clusters":
            return axes * sizes.documents * settings.k
    return sizes.tokens


def _work(stage: str, sizes: Sizes, config: Config) -> float:
    if stage in registry.SETTINGS:
        return _training_work(stage, config.settings_of(stage), sizes, _width(config, stage) + _SPARE_AXES)
    axes = sum(_width(config, name) + _SPARE_AXES for name in config.planned_models() if name in _DOCUMENT_VECTORS)
    return {
        "tokens": sizes.text_bytes + 100 * sizes.documents,
        "kiwi": sizes.text_bytes,
        "phrases": sizes.tokens * config.text.phrase_passes,
        "vocabulary": sizes.tokens * config.text.ngrams**2,
        "dtm": sizes.tokens * config.text.ngrams**2,
        "cooccurrence": sizes.tokens * config.cooccurrence.window,
        "cooccurrence files": sizes.pairs,
        "documents": (_TOPIC_SHARE * sizes.cells + 10 * sizes.documents) * max(axes, _SPARE_AXES),
    }.get(stage, sizes.tokens)


def _disk(stage: str, sizes: Sizes, config: Config) -> float:
    if stage in registry.SETTINGS:
        return 4 * _WORD_TABLES.get(stage, 0.03) * sizes.terms * _width(config, stage)
    row_bytes = sum(4 * _width(config, name) for name in config.planned_models() if name in _DOCUMENT_VECTORS)
    return {
        "tokens": 5 * sizes.tokens + 50 * sizes.documents,
        "vocabulary": 100 * sizes.terms,
        "dtm": _CELL_BYTES * _TOPIC_SHARE * sizes.cells + 16 * sizes.documents,
        "dtm files": 4 * _TOPIC_SHARE * sizes.cells,
        "streams": 4 * sizes.tokens,
        "cooccurrence": _PAIR_BYTES * sizes.pairs,
        "cooccurrence files": _PAIR_BYTES * sizes.pairs,
        "documents": (30 + row_bytes) * sizes.documents,
        "report": 5e6,
    }.get(stage, 0)


def _memory(stage: str, sizes: Sizes, config: Config, n_workers: int) -> float:
    in_tasks = 8 * min(sizes.text_bytes, n_workers * config.input.piece_bytes)
    if stage == "cooccurrence":
        return in_tasks + min(16 * sizes.pairs, n_workers * 300e6)
    if stage not in registry.SETTINGS:
        return in_tasks
    needs = config.settings_of(stage).needs
    matrix = _PAIR_BYTES * sizes.pairs if "cooccurrence" in needs else _CELL_BYTES * sizes.cells
    return in_tasks + min(matrix, 768e6) + config.settings_of(stage).memory_needed(sizes.terms)


def idle_memory(config: Config, n_workers: int) -> float:
    n_others = n_workers if config.cluster.in_processes or config.cluster.scheduler else 0
    return _BASE_BYTES * (1 + n_others) + _KIWI_BYTES * max(1, n_others) * (config.text.chosen_tokenizer == "kiwi")


def cost_of(stage: str, sizes: Sizes, config: Config, n_workers: int, effort: float = 1.0) -> Cost:
    """`effort` is the share of a cold run's work that is left to do."""
    kind = "kiwi" if stage == "tokens" and config.text.chosen_tokenizer == "kiwi" else stage
    fixed, rate = RATES[kind]
    seconds = fixed + effort * rate * 1e-9 * _work(kind, sizes, config) / n_workers**_SPEED_UP_POWER
    disk = _disk(stage, sizes, config) * (effort if stage == "tokens" else 1)
    return Cost(seconds, _memory(stage, sizes, config, n_workers), disk)
