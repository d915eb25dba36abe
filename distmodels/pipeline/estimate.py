"""`--dry-run`: what a run would do and cost. It starts no cluster, takes no lock and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distmodels.cluster.local import local_size
from distmodels.cluster.session import Cluster
from distmodels.config import Config
from distmodels.matrices.corpus import CorpusMatrices
from distmodels.matrices.language import check_language
from distmodels.matrices.pieces import PieceStore, TokenisedCorpus
from distmodels.models import registry
from distmodels.models.base import DocumentModel
from distmodels.models.settings import MATRIX_NEEDS, warm_effort
from distmodels.pipeline import versions
from distmodels.pipeline.costs import Cost, cost_of, idle_memory
from distmodels.pipeline.lineage import plan_models
from distmodels.pipeline.sizing import Sizes, estimate_sizes
from distmodels.pipeline.train import cache_location, is_published, request_key
from distmodels.storage.bundles import members_of
from distmodels.storage.cache import Cache, Entry
from distmodels.storage.corpus import Corpus
from distmodels.storage.location import Location
from distmodels.storage.memory import open_source
from distmodels.storage.output import Output, check_ours
from distmodels.text.analyzer import Analyzer

_LEAST_WARM_EFFORT = 0.25


@dataclass(frozen=True)
class Step:
    name: str
    state: str
    cost: Cost | None  # None if there is nothing to do


@dataclass(frozen=True)
class Estimate:
    sizes: Sizes
    steps: list[Step]
    n_workers: int
    seconds: float
    memory: float  # bytes at the peak, in all processes together
    disk: float  # bytes added to the output and the cache
    warnings: list[str]


class _NotCachedError(Exception):
    pass


class _ReadOnlyCache(Cache):
    def build(self, kind: str, key: str, make: Callable[[Location], dict[str, Any]]) -> Entry:
        if not self.has(kind, key):
            raise _NotCachedError
        return super().build(kind, key, make)


def _is_cached(matrices: CorpusMatrices | None, name: str) -> bool:
    try:
        return matrices is not None and getattr(matrices, name) is not None
    except _NotCachedError:
        return False


def _warm_effort(corpus: Corpus, current: dict[str, Any] | None) -> float:
    now = {(file.name, file.size, file.stamp) for file in corpus.files}
    before = {(file["path"], file["size"], file["stamp"]) for file in current["inputs"]} if current else set()
    changed = sum(size for _, size, _ in now ^ before) / max(1, sum(size for _, size, _ in now))
    return warm_effort(changed, _LEAST_WARM_EFFORT)


def _after_tokens(
    config: Config, starts: dict[str, str], matrices: CorpusMatrices | None, effort: float
) -> dict[str, tuple[str, float]]:
    """By stage, what happens to it and the share of its work that this leaves."""
    trained = [name for name, start in starts.items() if start != "carried"]
    needs = {need for name in trained for need in config.settings_of(name).stages_needed(starts[name] == "warm")}
    stages: dict[str, tuple[str, float]] = {}
    for name in ["phrases"] * config.text.phrases + ["vocabulary", *(need for need in MATRIX_NEEDS if need in needs)]:
        is_cached = _is_cached(matrices, "analyzer" if name == "phrases" else name)
        stages[name] = ("cached", 0) if is_cached else ("build", 1)
    for name, start in starts.items():
        state = {"cold": ("train", 1), "warm": ("retrain warm", effort), "carried": ("carried over", 0)}[start]
        stages[f"{name} files" if name in MATRIX_NEEDS else name] = (
            ("write", 1) if name in MATRIX_NEEDS and state[1] else state
        )
    if any(issubclass(registry.module_of(name, "infer").MODEL, DocumentModel) for name in trained):
        stages["documents"] = ("write", 1)
    closing = ["checks", *["report"] * config.report.enabled, "publish"]
    return stages | dict.fromkeys(closing, ("", 1))


def estimate(corpus: Corpus, output: Output, config: Config) -> Estimate:
    """Raises what the run itself would raise before it reads all of the text."""
    cache, analyzer = _ReadOnlyCache(cache_location(output.root, config)), Analyzer.from_settings(config.text)
    store = PieceStore(cache.pieces, config.input, analyzer)
    skipped: dict[str, str] = {}
    check_language(corpus.files, config)
    unread = [file for unit in store.plan(corpus.files, skipped) for file in members_of(unit)]
    sizes = estimate_sizes(corpus.files, config, analyzer)
    # Until every file is tokenised, the corpus's key is unknown, and it counts as a new one.
    tokenised = TokenisedCorpus(store.pieces(corpus.files))
    matrices = None if unread else CorpusMatrices(Cluster(config.cluster), cache, tokenised, analyzer, config)
    current = output.manifest() if output.current() else None
    plans = plan_models(config, current, matrices.key if matrices else "", tokenised.label_key)
    n_files, unread_bytes = len(corpus.files), sum(file.size + 1 for file in unread)
    reading = f"read {len(unread):,} of {n_files:,} file(s)" if unread else "cached"
    stages = {"start": ("", 1.0), "tokens": (reading, unread_bytes / sum(file.size + 1 for file in corpus.files))}
    starts = {name: str(plan.start) for name, plan in plans.items()}
    stages |= _after_tokens(config, starts, matrices, _warm_effort(corpus, current))
    n_workers, worker_memory = local_size(config.cluster)
    steps = [
        Step(name, state, cost_of(name, sizes, config, n_workers, effort) if effort else None)
        for name, (state, effort) in stages.items()
    ]
    warnings = [f"Would skip: {reason}" for reason in skipped.values()]
    for name in config.planned_models():
        if (
            not config.cluster.scheduler
            and (needed := config.settings_of(name).memory_needed(sizes.terms)) > worker_memory
        ):
            warnings.append(f"{name} needs about {_size(needed)} in one worker, which has {_size(worker_memory)}.")
    costs = [step.cost for step in steps if step.cost]
    memory = idle_memory(config, n_workers) + max(cost.memory for cost in costs)
    seconds, disk = sum(cost.seconds for cost in costs), sum(cost.disk for cost in costs)
    return Estimate(sizes, steps, n_workers, seconds, memory, disk, warnings)


def _rounded(number: float) -> str:
    """To two figures, as more would promise too much."""
    return f"{float(f'{number:.2g}'):,.12g}"


def _size(n_bytes: float) -> str:
    return f"{_rounded(n_bytes / 1e9)} GB" if n_bytes >= 1e9 else f"{_rounded(max(0.1, n_bytes / 1e6))} MB"


def _duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{_rounded(seconds / 3600)} h"
    return f"{_rounded(seconds / 60)} min" if seconds >= 180 else f"{_rounded(max(0.1, round(seconds, 1)))} s"


def dry_run_lines(source: Any, out: Location, config: Config) -> list[str]:
    output = Output(out)
    out.require_reachable()
    corpus = open_source(source, config.input, [out, cache_location(out, config)])
    check_ours(out, "run")
    if not config.publish.fresh:
        if is_published(output, request := request_key(corpus, config)):
            return [f"Nothing has changed since version {output.current()}: all is cached, and a run would do nothing."]
        versions.refuse_if_held(output, request, config.gate.identity())
    found = estimate(corpus, output, config)
    sizes = found.sizes
    rows = [
        f"{step.name:<20}{step.state:<30}"
        + (
            f"{_duration(step.cost.seconds):>8}{_size(step.cost.disk) if step.cost.disk else '':>10}"
            if step.cost
            else ""
        )
        for step in found.steps
    ]
    return [
        f"corpus  {len(corpus.files):,} file(s), {_size(sum(file.size for file in corpus.files))}: about "
        f"{_rounded(sizes.documents)} documents, {_rounded(sizes.tokens)} tokens and {_rounded(sizes.terms)} terms",
        *([f"        ignored, as not data: {', '.join(corpus.ignored[:5])}"] if corpus.ignored else []),
        "",
        f"{'stage':<20}{'plan':<30}{'time':>8}{'disk':>10}",
        *(row.rstrip() for row in rows),
        "",
        f"time    about {_duration(found.seconds)} on {found.n_workers} worker(s), once the kernels are compiled",
        f"memory  about {_size(found.memory)} at the peak",
        f"disk    about {_size(found.disk)} more",
        *found.warnings,
        "Nothing was written.",
    ]
