"""A training run from outside: check what can be checked at once, take the lock, and run the plan if need be."""

import os
from dataclasses import dataclass
from typing import Any

from distmodels.config import Config
from distmodels.pipeline.stages import StageRunner, run_directly, run_stages
from distmodels.progress import Progress
from distmodels.storage.cache import Cache, digest
from distmodels.storage.corpus import Corpus, find_corpus
from distmodels.storage.location import Location
from distmodels.storage.lock import Lock
from distmodels.storage.output import Output, claim


@dataclass(frozen=True)
class Outcome:
    version: str
    is_new: bool


def cache_location(out: Location, config: Config) -> Location:
    """A shared cache.dir gets a folder for each output, as each run sweeps its own cache."""
    return Location.of(config.cache.dir) / f"distmodels-{digest(out.url)}" if config.cache.dir else out / "cache"


def open_corpus(source: Any, config: Config, outputs: list[Location]) -> Corpus:
    """From a path, a URL, or data in memory."""
    if isinstance(source, str | os.PathLike | Location):
        return find_corpus(Location.of(source), outputs)
    from distmodels.storage.memory import corpus_in_memory

    return corpus_in_memory(source, config.input)


def request_key(corpus: Corpus, config: Config) -> str:
    """Equal for two runs that would publish the same thing, judged without reading a file."""
    recipes = {name: config.recipe(name) for name in config.planned_models()}
    return digest([file.fingerprint for file in corpus.files], recipes, config.input.identity())


def train(
    source: Any,
    out: Location,
    config: Config,
    client: Any = None,
    progress: Progress | None = None,
    runner: StageRunner = run_directly,
) -> Outcome:
    progress = progress or Progress()
    output, cache = Output(out), Cache(cache_location(out, config))
    corpus = open_corpus(source, config, [out, cache.root])
    request = request_key(corpus, config)
    claim(out, "run")
    with Lock(out) as lock:
        current = output.current()
        if current and not config.publish.fresh and output.manifest()["keys"]["request"] == request:
            return Outcome(current, is_new=False)

        # Dask and numba take longer to import than a run with nothing to do takes in all.
        from distmodels.cluster.session import Cluster
        from distmodels.pipeline.job import TrainingJob

        with Cluster(config.cluster, client, progress) as cluster:
            job = TrainingJob(corpus, output, config, cluster, cache, lock, request)
            try:
                run_stages(job.plan, cache, runner, progress, job.seconds)
            except BaseException:
                cluster.disconnect()
                if job.version:
                    output.abandon(job.version.folder)
                raise
        return Outcome(output.manifest()["version"], is_new=job.version is not None)
