"""New documents through a published version. The destination mirrors the corpus, and holds one version's results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from distmodels.errors import UserError
from distmodels.pipeline.apply_request import Request, make_request
from distmodels.pipeline.apply_state import Destination
from distmodels.pipeline.stages import StageRunner, run_directly, run_stages
from distmodels.progress import Progress
from distmodels.storage.corpus import IN_MEMORY
from distmodels.storage.failures import storage_failures_explained
from distmodels.storage.location import Location
from distmodels.storage.lock import Lock
from distmodels.storage.output import claim


@dataclass(frozen=True)
class Applied:
    """What the destination holds now, and what this run did to it."""

    dest: str
    version: str
    models: tuple[str, ...]
    n_files: int
    n_documents: int
    n_dropped_ids: int
    skipped_files: dict[str, str]
    ignored_files: tuple[str, ...]
    is_new: bool = False
    replaced_version: str | None = None
    removed_models: tuple[str, ...] = ()
    n_files_read: int = 0
    n_files_gone: int = 0
    n_documents_written: int = 0
    n_without_terms: int = 0  # of those written, for the model that knew fewest

    def lines(self) -> list[str]:
        """A summary, which quotes no document."""
        done = f"Read {self.n_files_read:,} file(s) and wrote {self.n_documents_written:,} document(s)."
        notes = {
            f"The results of version {self.replaced_version} were replaced.": self.replaced_version,
            f"Removed the results of {', '.join(self.removed_models)}, which this version lacks.": self.removed_models,
            f"Removed the rows of {self.n_files_gone:,} file(s) that left the corpus.": self.n_files_gone,
            f"{self.n_without_terms:,} of the written documents have no known term.": self.n_without_terms,
            f"Left out {self.n_dropped_ids:,} row(s) with a repeated id.": self.n_dropped_ids,
            f"Ignored, as not data: {', '.join(self.ignored_files[:5])}.": self.ignored_files,
        }
        return [
            done if self.is_new else "Nothing has changed.",
            *(note for note, applies in notes.items() if applies),
            *(f"Skipped: {reason}" for reason in self.skipped_files.values()),
            f"{self.dest} holds {', '.join(self.models)} from version {self.version} for {self.n_documents:,} "
            f"document(s) in {self.n_files:,} file(s).",
        ]


def _described(dest: Location, request: Request, state: dict[str, Any]) -> Applied:
    return Applied(
        dest.url,
        request.version,
        request.models,
        len(state["inputs"]),
        state["documents"],
        state["dropped_ids"],
        state["skipped_files"],
        request.corpus.ignored[:100],
    )


def _refuse_another_corpus(dest: Location, request: Request, state: dict[str, Any]) -> None:
    """Files leave a corpus in the ordinary way, but Tuesday's folder must not silently replace Monday's results."""
    corpus = request.corpus
    if state["corpus"] == corpus.url != IN_MEMORY:
        return
    present = {(file.name, file.size, file.stamp) for file in corpus.files}
    if any((known["path"], known["size"], known["stamp"]) not in present for known in state["inputs"]):
        raise UserError(
            f"{dest} holds the results for another corpus, {state['corpus']}, which these would replace. "
            "Choose another folder, move the earlier files beside these (with mv or cp -p), or allow it with --fresh."
        )


@storage_failures_explained()
def apply(
    out: Location,
    source: Any,
    dest: Location,
    settings: Mapping[str, Any],
    version: str | None = None,
    client: Any = None,
    progress: Progress | None = None,
    runner: StageRunner = run_directly,
) -> Applied:
    """`settings` override how the corpus is read, where the work runs, and which models are applied."""
    progress = progress or Progress()
    request = make_request(out, source, dest, settings, version)
    claim(dest, "apply")
    with Lock(dest) as lock:
        destination = Destination(dest, request.cache, lock)
        earlier = None if request.config.publish.fresh else destination.state()
        is_up_to_date = False
        if earlier:
            _refuse_another_corpus(dest, request, earlier)
            request = request.including(earlier["models"] + earlier.get("lacking", []))
            is_up_to_date = earlier["request"] == request.key and destination.is_whole(earlier)
            if is_up_to_date and not earlier["skipped_files"]:  # a file that was skipped gets another try
                return _described(dest, request, earlier)

        request.cache.root.require_writable()
        # Dask and numba take longer to import than a run with nothing to do takes in all.
        from distmodels.cluster.session import Cluster
        from distmodels.pipeline.apply_job import ApplyJob

        with Cluster(request.config.cluster, client, progress) as cluster:
            job = ApplyJob(request, destination, earlier, cluster)
            run_stages(job.plan, request.cache, runner, progress, {})
    if earlier and is_up_to_date and job.state["files"] == earlier["files"]:
        return _described(dest, request, job.state)
    names_before = {known["path"] for known in earlier["inputs"]} if earlier else set()
    return replace(
        _described(dest, request, job.state),
        is_new=True,
        replaced_version=earlier["version"] if earlier and earlier["version"] != request.version else None,
        removed_models=tuple(name for name in request.lacking if earlier and name in earlier["models"]),
        n_files_read=job.tokenised.n_files_read,
        n_files_gone=len(names_before - {file.name for file in request.corpus.files}),
        n_documents_written=job.n_written,
        n_without_terms=max(job.n_unknown.values(), default=0),
    )
