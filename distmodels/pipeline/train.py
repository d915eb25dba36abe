"""A training run from outside: check what can be checked at once, take the lock, and run the plan if need be."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from distmodels.config import Config
from distmodels.models.stored import StoredModels
from distmodels.pipeline import versions
from distmodels.pipeline.stages import StageRunner, run_directly, run_stages
from distmodels.progress import Progress
from distmodels.storage.cache import Cache, digest
from distmodels.storage.corpus import Corpus
from distmodels.storage.failures import storage_failures_explained
from distmodels.storage.location import Location
from distmodels.storage.lock import Lock
from distmodels.storage.memory import open_source
from distmodels.storage.output import Output, claim


@dataclass(frozen=True)
class Outcome:
    version: str
    is_new: bool
    skipped: tuple[str, ...] = ()  # why each unreadable file was left out
    models: StoredModels | None = field(default=None, repr=False, compare=False)  # a new version's, as far as loaded


def cache_location(out: Location, config: Config) -> Location:
    """A shared cache.dir gets a folder for each output, as each run sweeps its own cache."""
    return Location.of(config.cache.dir) / f"distmodels-{digest(out.url)}" if config.cache.dir else out / "cache"


def request_key(corpus: Corpus, config: Config) -> str:
    """Equal for two runs that would publish the same thing, judged without reading a file."""
    recipes = {name: config.recipe(name) for name in config.planned_models()}
    return digest(
        [file.fingerprint for file in corpus.files], recipes, config.input.identity(), config.report.identity()
    )


def is_published(output: Output, request: str) -> bool:
    """Whether the current version came from this request, or was found since to be all that it would make."""
    if (current := output.current()) is None:
        return False
    manifest = output.manifest()
    # A file that was skipped gets another try each time.
    is_whole = request == manifest["keys"]["request"] and not manifest["skipped_files"]
    return is_whole or request == output.seen_since(current).get("request")


@storage_failures_explained()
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
    out.require_reachable()
    corpus = open_source(source, config.input, [out, cache.root])
    request = request_key(corpus, config)
    claim(out, "run")
    with Lock(out) as lock:
        if not config.publish.fresh:
            if is_published(output, request):
                output.link_current()
                manifest = output.manifest()
                seen = output.seen_since(manifest["version"])
                if (manifest | seen)["corpus"] != corpus.url:
                    output.note_seen(manifest["version"], seen | {"corpus": corpus.url})
                return Outcome(manifest["version"], is_new=False)
            versions.refuse_if_held(output, request, config.gate.identity())

        cache.root.require_writable()
        # Dask and numba take longer to import than a run with nothing to do takes in all.
        from distmodels.cluster.session import Cluster
        from distmodels.pipeline.job import TrainingJob

        with Cluster(config.cluster, client, progress) as cluster:
            job = TrainingJob(corpus, output, config, cluster, cache, lock, request)
            try:
                run_stages(job.plan, cache, runner, progress, job.seconds)
            except BaseException:
                cluster.disconnect()
                with suppress(Exception):  # the first failure is the one to report, and the next run tidies up
                    lock.check()
                    output.abandon()
                raise
        return Outcome(output.manifest()["version"], job.version is not None, job.skipped, job.version)
