"""Text is read once: each input file becomes token pieces, kept until the file or the tokenizer changes."""

import base64
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from distmodels.errors import BadFileError, UserError
from distmodels.matrices.tokenizing import PIECE_NAME, Job, piece_name, tokenize_jobs
from distmodels.storage import conditions
from distmodels.storage.bundles import Bundle, bundled, members_of
from distmodels.storage.cache import digest, read_record, write_record
from distmodels.storage.columns import ID, common_schema
from distmodels.storage.corpus import InputFile
from distmodels.storage.filtering import FOR_EVER
from distmodels.storage.location import Location
from distmodels.storage.reading import Layout, Span, plan_file
from distmodels.storage.settings import InputSettings
from distmodels.text.analyzer import Analyzer

if TYPE_CHECKING:
    from distmodels.cluster.session import Cluster

_MAX_READERS = 8
_MAX_FILES_A_TASK = 128
_INDEX_SECONDS = 5.0


@dataclass(frozen=True)
class Piece:
    location: Location
    source: str  # the input file's relative name
    rank: int  # among all of the corpus's pieces
    first_row: int
    n_docs: int
    n_tokens: int
    n_terms: int
    n_empty: int
    null_id_rows: list[int]  # the first few
    digest: str
    label_digest: str  # apart, so that naming a label column leaves the other models valid
    members: list[Any] = field(default_factory=list)  # of a bundle, each row's file, tokens and hash

    @property
    def sources(self) -> list[str]:
        return [name for name, *_ in self.members] or [self.source]


@dataclass
class TokenisedCorpus:
    pieces: list[Piece] = field(default_factory=list)
    schema: pa.Schema = field(default_factory=lambda: pa.schema([]))  # of ids, labels and carried columns
    numbered: bool = False
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by file name
    n_files_read: int = 0

    @property
    def key(self) -> str:
        """Follows the content, so a file that was only touched or copied changes nothing downstream."""
        return digest([(piece.source, piece.digest) for piece in self.pieces])

    @property
    def label_key(self) -> str:
        return digest([piece.label_digest for piece in self.pieces])

    def describe(self, files: Sequence[InputFile]) -> list[dict[str, Any]]:
        """For a manifest: each file that was not skipped, with its rows, its tokens and a digest of its content."""
        parts: dict[str, list[Any]] = {file.name: [] for file in files}
        for piece in self.pieces:
            for name, n_tokens, content in piece.members or [(piece.source, piece.n_tokens, piece.digest)]:
                parts[name].append((1 if piece.members else piece.n_docs, n_tokens, content))
        return [
            file.fingerprint
            | {
                "rows": sum(part[0] for part in parts[file.name]),
                "tokens": sum(part[1] for part in parts[file.name]),
                "content": digest([part[2] for part in parts[file.name]]),
            }
            for file in files
            if file.name not in self.skipped
        ]


def group_by_weight(items: Sequence[Any], weights: Sequence[float], target: float, most: int) -> list[list[Any]]:
    """Consecutive groups of up to `most` items, each no heavier than `target` unless it is a single item."""
    groups: list[list[Any]] = []
    weight = 0.0
    for item, item_weight in zip(items, weights, strict=True):
        if not groups or weight + item_weight > target or len(groups[-1]) == most:
            groups.append([])
            weight = 0.0
        groups[-1].append(item)
        weight += item_weight
    return groups


class PieceStore:
    """The pieces in a folder, with an index of the files that they came from."""

    def __init__(self, folder: Location, settings: InputSettings, analyzer: Analyzer) -> None:
        self._folder, self._settings, self._analyzer = folder, settings, analyzer
        reading = settings.model_dump(mode="json", exclude={"duplicate_ids", "duplicate_texts", "max_bad_files"})
        self._recipe = digest(reading, analyzer.tokenizer_identity())
        self._piece_bytes = max(1, settings.piece_bytes // analyzer.slowness)
        self._day = conditions.today().toordinal()
        self._broken: set[InputFile] = set()
        stored = {child.name for child in folder.children()}
        self._index = {
            key: record
            for key, record in (read_record(folder / "index.json") or {}).items()
            if self._day in range(*record.get("days", [0])) and self._names(key, record) <= stored
        }

    @staticmethod
    def _names(key: str, record: dict[str, Any]) -> set[str]:
        return {piece_name(key, piece["first_row"]) for piece in record["pieces"]}

    def _save_index(self) -> None:
        write_record(self._folder / "index.json", self._index)

    def _key(self, file: InputFile) -> str:
        return digest(file.fingerprint, file.location.url, self._recipe)

    def _units(self, files: Sequence[InputFile]) -> list[InputFile]:
        """What is read and cached as one. A bundle with a bad file in it is taken apart, to save the others."""
        units = bundled(files, self._settings)
        return [file for unit in units for file in (members_of(unit) if unit in self._broken else [unit])]

    def missing(self, files: Sequence[InputFile]) -> list[InputFile]:
        """The files that have no pieces, some perhaps as bundles."""
        return [file for file in self._units(files) if self._key(file) not in self._index]

    def _plan(self, file: InputFile) -> Layout | str:
        try:
            return plan_file(file, self._settings, self._piece_bytes)
        except BadFileError as error:
            if not self._settings.max_bad_files:
                raise
            return str(error)

    def _reject(self, file: InputFile, reason: str, skipped: dict[str, str]) -> None:
        if isinstance(file, Bundle):
            self._broken.add(file)
        else:
            skipped[file.name] = reason

    def _check_budget(self, skipped: dict[str, str]) -> None:
        budget = self._settings.max_bad_files
        if len(skipped) > budget:
            count = f"{len(skipped)} files are bad, and input.max_bad_files allows {budget}. The first: "
            raise BadFileError(count + next(iter(skipped.values())))

    def _records(self, layouts: dict[InputFile, Layout]) -> dict[str, dict[str, Any]]:
        return {
            self._key(file): {
                "schema": base64.b64encode(layout.columns.schema.serialize()).decode() if layout.spans else None,
                "numbered": ID not in layout.columns.kept,
                "days": [self._day if self._settings.is_relative else 0, self._day + FOR_EVER],
                "pieces": [],
            }
            for file, layout in layouts.items()
        }

    def _describe_rows(self, files: Sequence[InputFile], records: dict[str, Any]) -> tuple[pa.Schema, bool]:
        """The schema that the files share, and whether their rows are numbered."""
        found = [(file.name, records[key]) for file in self._units(files) if (key := self._key(file)) in records]
        found = [(name, record) for name, record in found if record["schema"]]
        by_numbering = {record["numbered"]: name for name, record in found}
        if len(by_numbering) > 1:
            raise UserError(
                f'{by_numbering[False]} has an "id" column but {by_numbering[True]} has none. '
                "Add it, or number all rows with --id-column none."
            )
        distinct = {record["schema"]: name for name, record in reversed(found)}
        schemas = {name: pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text))) for text, name in distinct.items()}
        return common_schema(schemas) if schemas else pa.schema([]), True in by_numbering

    def _jobs(self, cluster: "Cluster", layouts: dict[InputFile, Layout]) -> list[Job]:
        """Each further reader of a span decodes all of it again, so there are only enough to keep the workers busy."""
        n_threads = max(2, cluster.settings.workers or 0, sum(cluster.client.nthreads().values()))
        total = max(1, sum(span.n_bytes for layout in layouts.values() for span in layout.spans))

        def n_readers(span: Span) -> int:
            return max(1, min(round(n_threads * span.n_bytes / total), _MAX_READERS)) * self._analyzer.slowness

        return [
            (self._key(file), file, layout.columns, share)
            for file, layout in layouts.items()
            for span in layout.spans
            for share in span.shared(n_readers(span))
        ]

    def _read(self, cluster: "Cluster", layouts: dict[InputFile, Layout], skipped: dict[str, str]) -> None:
        """Tokenise, noting finished files as it goes so that an interrupted run keeps them."""
        from distmodels.cluster.graph import Call

        records, jobs = self._records(layouts), self._jobs(cluster, layouts)
        remaining = Counter(key for key, *_ in jobs)
        self._index |= {key: record for key, record in records.items() if not remaining[key]}
        self._save_index()  # without the pieces that are about to be overwritten
        sizes = [span.n_bytes for *_, span in jobs]
        groups = group_by_weight(jobs, sizes, min(self._piece_bytes, sum(sizes) / 8), _MAX_FILES_A_TASK)
        tolerant = self._settings.max_bad_files > 0
        futures = cluster.launch(
            [Call(tokenize_jobs, group, self._analyzer, self._folder, tolerant) for group in groups]
        )
        saved_at = time.monotonic()
        try:
            for done, (group, future) in enumerate(zip(groups, futures, strict=True), 1):
                for (key, file, *_), result in zip(group, cluster.compute([future], report=False)[0], strict=True):
                    if isinstance(result, str):
                        self._reject(file, result, skipped)
                        continue
                    records[key]["pieces"] += result[0]
                    records[key]["days"][1] = min(records[key]["days"][1], self._day + result[1])
                    remaining[key] -= 1
                    if not remaining[key]:
                        self._index[key] = records[key]
                self._check_budget(skipped)
                cluster.progress.advanced(done, len(groups))
                if time.monotonic() - saved_at > min(_INDEX_SECONDS, cluster.settings.checkpoint_seconds):
                    self._save_index()
                    saved_at = time.monotonic()
        finally:
            self._save_index()

    def plan(self, files: Sequence[InputFile], skipped: dict[str, str]) -> dict[InputFile, Layout]:
        """How to read what is missing, after all the checks that need no text. Bad files are added to `skipped`."""
        missing = [file for file in self.missing(files) if file.name not in skipped]
        with ThreadPoolExecutor(16) as pool:
            each = map if all(file.location.is_local for file in missing) else pool.map
            plans = dict(zip(missing, each(self._plan, missing), strict=True))
        for file, plan in plans.items():
            if isinstance(plan, str):
                self._reject(file, plan, skipped)
        self._check_budget(skipped)
        layouts = {file: plan for file, plan in plans.items() if isinstance(plan, Layout)}
        self._describe_rows(files, self._index | self._records(layouts))
        return layouts

    def tokenize(self, cluster: "Cluster", files: Sequence[InputFile]) -> TokenisedCorpus:
        """Read the files that have no pieces yet, and describe them all."""
        skipped: dict[str, str] = {}
        read: set[str] = set()
        while any(file.name not in skipped for file in self.missing(files)):
            if layouts := self.plan(files, skipped):
                self._read(cluster, layouts, skipped)
                read.update(member.name for file in layouts for member in members_of(file))
        return TokenisedCorpus(self.pieces(files), *self._describe_rows(files, self._index), skipped, len(read))

    def pieces(self, files: Sequence[InputFile]) -> list[Piece]:
        """Of those files that have been read."""
        listed = (
            (self._folder / piece_name(key, piece["first_row"]), file.name, piece)
            for file in self._units(files)
            if (key := self._key(file)) in self._index
            for piece in sorted(self._index[key]["pieces"], key=lambda piece: piece["first_row"])
        )
        return [Piece(location, source, rank, **piece) for rank, (location, source, piece) in enumerate(listed)]

    def sweep(self, files: Sequence[InputFile]) -> None:
        """Delete the pieces of every other file and tokenizer."""
        self._index = {key: self._index[key] for key in map(self._key, self._units(files)) if key in self._index}
        self._save_index()
        names = set().union(*(self._names(key, record) for key, record in self._index.items()))
        for child in self._folder.children():
            if child.is_unfinished or (PIECE_NAME.fullmatch(child.name) and child.name not in names):
                child.remove()
