"""The stages of one `apply`: tokenise what is new, describe the rows that have no result, and swap the files in."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from distmodels.cluster.session import Cluster
from distmodels.matrices.duplicates import with_unique_ids
from distmodels.matrices.pieces import Piece, PieceStore, TokenisedCorpus
from distmodels.matrices.shards import Shard, cut_shards
from distmodels.models.stored import StoredModels
from distmodels.pipeline.apply_request import Request
from distmodels.pipeline.apply_state import Destination, result_name
from distmodels.pipeline.documents import documents_path, write_files
from distmodels.pipeline.stages import Stage
from distmodels.storage.arrays import digest_arrays
from distmodels.storage.cache import digest
from distmodels.storage.output import MANIFEST


def _piece_key(piece: Piece) -> str:
    return digest(piece.source, piece.first_row, piece.digest)


def _regrouped(corpus: TokenisedCorpus, earlier: Sequence[Any], piece_bytes: int) -> dict[int, Shard]:
    """Shards by their files' serial numbers. An earlier one stays as it is if all of its pieces are still there."""
    unused = {_piece_key(piece): piece for piece in corpus.pieces}
    groups = {serial: tuple(map(unused.pop, keys)) for serial, keys in earlier if all(key in unused for key in keys)}
    new = cut_shards(replace(corpus, pieces=list(unused.values())), piece_bytes)
    groups |= {serial: shard.pieces for serial, shard in enumerate(new, max(groups, default=-1) + 1)}
    return {serial: Shard(number, pieces, corpus.schema) for number, (serial, pieces) in enumerate(groups.items())}


class ApplyJob:
    def __init__(
        self, request: Request, destination: Destination, earlier: dict[str, Any] | None, cluster: Cluster
    ) -> None:
        self._request, self._destination, self._cluster = request, destination, cluster
        self._earlier_parts = earlier["parts"] if earlier else []
        self._stored = StoredModels(request.folder)

    def plan(self) -> Iterator[Stage]:
        yield "tokens", self._tokenize
        yield "documents", self._write_documents
        yield "publish", self._publish

    def _tokenize(self) -> None:
        request, reading = self._request, self._request.config.input
        files = [file.location for file in request.corpus.files if file.content is None]
        self._cluster.require_storage(
            [*files[:1], *files[-1:], request.folder / MANIFEST], [self._destination.root, request.cache.root]
        )
        self._pieces = PieceStore(request.cache.pieces, reading, self._stored.analyzer)
        self.tokenised = self._pieces.tokenize(self._cluster, request.corpus.files)
        parts = _regrouped(self.tokenised, self._earlier_parts, reading.piece_bytes)
        shards, self._n_dropped = with_unique_ids(
            self._cluster, request.cache, self.tokenised, list(parts.values()), reading.duplicate_ids
        )
        self._parts = dict(zip(parts, shards, strict=True))

    def _write_documents(self) -> None:
        request, root, staging = self._request, self._destination.root, self._destination.staging
        if request.config.publish.fresh:
            staging.remove()
        present = set() if request.config.publish.fresh else self._destination.results_in(root)
        staged = self._destination.results_in(staging)  # by a run that was stopped
        folders = {name: documents_path(self._stored[name]) for name in request.models}
        self._files: list[str] = []
        jobs, self.n_written = [], 0
        for serial, shard in self._parts.items():
            kept = shard.kept(for_training=False)
            rows = digest(list(map(_piece_key, shard.pieces)), digest_arrays({"kept": kept}), str(shard.schema))
            names = {name: result_name(serial, digest(rows, request.trained[name])) for name in request.models}
            paths = {name: f"{folders[name]}/{names[name]}" for name in names}
            self._files += paths.values()
            if missing := {
                name: names[name] for name, path in paths.items() if path not in present and path not in staged
            }:
                jobs.append((shard, missing))
                self.n_written += int(kept.sum())
        self._renewed = [path for path in self._files if path not in present]
        self.n_unknown = write_files(self._cluster, jobs, request.folder, staging) if jobs else {}

    def _publish(self) -> None:
        request = self._request
        files = [file for file in request.corpus.files if file.name not in self.tokenised.skipped]
        for file in files:
            file.check_unchanged()
        self.state = {
            "version": request.version,
            "models": list(request.models),
            "lacking": list(request.lacking),
            "corpus": request.corpus.url,
            "request": request.key,
            "documents": sum(piece.n_docs for piece in self.tokenised.pieces) - self._n_dropped,
            "dropped_ids": self._n_dropped,
            "skipped_files": self.tokenised.skipped,
            "files": self._files,
            "inputs": [file.fingerprint for file in files],
            "parts": [(serial, list(map(_piece_key, shard.pieces))) for serial, shard in self._parts.items()],
        }
        self._pieces.sweep(request.corpus.files)
        request.cache.sweep(keep_other_kinds=False)
        self._destination.replace_results(self.state, self._renewed)
        with suppress(OSError):  # trying the stage again would find half of the files that it moves
            self._destination.staging.remove()
