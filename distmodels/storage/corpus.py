"""Which files a corpus is made of, and whether they have changed."""

import glob
import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import IO, Any, Literal
from urllib.parse import unquote

from distmodels.errors import UserError
from distmodels.storage.location import Location

Format = Literal["parquet", "csv", "tsv", "jsonl", "text", "lines"]
_FORMATS: dict[str, Format] = {
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".txt": "text",
}
_ALSO_USED_FOR_NOTES = (".json", ".txt")
_COMPRESSIONS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".bz2": "bz2",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".lz4": "lz4",
    ".xz": "xz",
}
IN_MEMORY = "(in memory)"
_MISSING = "missing"
OUTPUT_MARKER = ".distmodels"  # marks each folder that we write, so that none is ever read as a corpus
_BESIDE_THE_DATA = re.compile(r"(readme|licen[cs]e)(\.(txt|rst|html|pdf))?|.*\.(md|crc)", re.IGNORECASE)


@dataclass(frozen=True)
class InputFile:
    """A file as it was when the run began. `name` is relative to the corpus."""

    location: Location
    name: str
    size: int
    stamp: str  # the ETag or modification time
    # The inode's change time catches a rewrite that restored size and modification time. It also moves
    # on chmod, so it prompts a second look at the file but never fails a run.
    touched: int = 0
    content: bytes | None = field(default=None, repr=False)  # for a corpus that was given in memory

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {"path": self.name, "size": self.size, "stamp": self.stamp, "touched": self.touched}

    @property
    def partitions(self) -> dict[str, str | None]:
        """Hive's key=value folders, as text, so that 007 stays 007."""
        pairs = (part.split("=", 1) for part in self.name.split("/")[:-1] if "=" in part)
        return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}

    @property
    def compression(self) -> str | None:
        return _COMPRESSIONS.get(os.path.splitext(self.name.lower())[1])

    @cached_property
    def suffix(self) -> str:
        """In lower case, and without that of the compression."""
        stem, suffix = os.path.splitext(self.name.lower())
        return os.path.splitext(stem)[1] if suffix in _COMPRESSIONS else suffix

    @property
    def format(self) -> Format:
        """As its name has it."""
        return _FORMATS.get(self.suffix, "parquet")

    def open(self) -> IO[bytes]:
        return self.location.open() if self.content is None else io.BytesIO(self.content)

    def _now(self) -> InputFile | None:
        if self.location.is_local:
            return _local_file(self.location.url, self.name) if self.location.exists() else None
        system, path = self.location.resolve()
        try:
            return _remote_file(self, system.info(path))
        except FileNotFoundError:
            return None

    def check_unchanged(self) -> None:
        if self.content is not None:
            return
        now = self._now()
        if ((now.size, now.stamp) if now else (0, _MISSING)) != (self.size, self.stamp):
            raise UserError(
                f"{self.location} {'changed' if now else 'was removed'} during the run, so nothing was published. "
                "Run again. Write new files under a name that starts with _ or . and rename them when complete."
            )


@dataclass(frozen=True)
class Corpus:
    url: str
    files: tuple[InputFile, ...]
    ignored: tuple[str, ...] = ()  # names that may be data, but not in a form that is read


def _local_file(path: str, name: str) -> InputFile:
    try:
        status = os.stat(path)
    except FileNotFoundError:  # a broken link, or just deleted: reading it will say so
        return InputFile(Location(path), name, 0, _MISSING)
    return InputFile(Location(path), name, status.st_size, str(status.st_mtime_ns), status.st_ctime_ns)


def _remote_file(file: InputFile, info: dict[str, Any]) -> InputFile:
    stamps = (info.get(key) for key in ("ETag", "etag", "md5Hash", "LastModified", "last_modified", "mtime", "created"))
    stamp = next(filter(None, stamps), "")
    if isinstance(stamp, datetime):  # a listing may give the same time as a number
        stamp = stamp.timestamp()
    return InputFile(file.location, file.name, info["size"], str(stamp).strip('"'))


def _is_hidden(name: str) -> bool:
    """Writers use _ and . for markers and unfinished work. A Hive key may start with either."""
    return any(part.startswith(("_", ".")) and "=" not in part for part in name.split("/"))


def _walk(top: str) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise UserError(f"Cannot list {error.filename}: {error.strerror}. Fix its permissions.") from error

    if not os.path.isdir(top):
        yield top
        return
    visited = set()
    for folder, subfolders, names in os.walk(top, onerror=fail, followlinks=True):
        real = os.path.realpath(folder)
        subfolders[:] = [] if real in visited else sorted(name for name in subfolders if not _is_hidden(name))
        if real not in visited:
            visited.add(real)
            yield from (os.path.join(folder, name) for name in names)


def _is_pattern(corpus: Location) -> bool:
    return glob.has_magic(corpus.resolve()[1]) and not corpus.exists()


def corpus_root(corpus: Location) -> Location:
    """The folder that the files' names are relative to."""
    system, path = corpus.resolve()
    if _is_pattern(corpus):
        return Location(re.split(r"/[^/]*[*?\[]", corpus.url, maxsplit=1)[0] or "/")
    if not system.exists(path):
        raise UserError(f"The corpus {corpus} does not exist. Give a file, a folder or a quoted glob.")
    return corpus if system.isdir(path) else corpus.parent


def _list_files(corpus: Location, root: Location) -> list[InputFile]:
    """Every file that the path or pattern covers."""
    system, path = corpus.resolve()
    is_pattern = _is_pattern(corpus)
    skip = len(root.resolve()[1].rstrip("/")) + 1
    if corpus.is_local:
        tops = glob.glob(path, recursive=True) if is_pattern else [path]
        return [_local_file(found, found[skip:]) for found in sorted({f for top in tops for f in _walk(top)})]
    listed = system.glob(path, detail=True) if is_pattern else {path: system.info(path)}
    for folder in [name for name, info in listed.items() if info["type"] == "directory"]:
        listed.update(system.find(folder, detail=True))
    return [
        _remote_file(InputFile(root / found[skip:], found[skip:], 0, ""), info)
        for found, info in sorted(listed.items())
        if info["type"] == "file" and not found.endswith("/")
    ]


def _without_outputs(root: Location, files: list[InputFile], outputs: Sequence[Location]) -> list[InputFile]:
    folders = {file.location.parent for file in files}
    for folder in list(folders):
        while folder.is_within(root) and folder != root and folder.parent not in folders:
            folder = folder.parent
            folders.add(folder)
    marked = {file.location.parent for file in files if file.location.name == OUTPUT_MARKER}
    if root.is_local:
        marked |= {folder for folder in folders if (folder / OUTPUT_MARKER).exists()}
    inside = [folder for folder in {*outputs, *marked} if folder != root and folder.is_within(root)]
    return [file for file in files if not any(file.location.is_within(folder) for folder in inside)]


def _data_among(corpus: Location, files: list[InputFile], wanted: Format | None) -> list[InputFile]:
    """Tables of any format. Only where there is none do .txt and .json files count as the data."""
    known = [file for file in files if file.suffix in _FORMATS]
    if wanted:
        return [file for file in known if file.format == ("text" if wanted == "lines" else wanted)] or files
    data = [file for file in known if file.suffix not in _ALSO_USED_FOR_NOTES] or known
    examples = {file.suffix: file.name for file in data}
    if examples.keys() >= set(_ALSO_USED_FOR_NOTES):
        raise UserError(
            f"{corpus} holds both text and JSON files ({', '.join(examples.values())}), and either could be the "
            "corpus. Set input.format to text or jsonl, or give a glob."
        )
    return data


def find_corpus(corpus: Location, outputs: Sequence[Location] = (), format: Format | None = None) -> Corpus:
    """List a file, folder, glob or Hive tree, leaving out markers, notes and our own output folders."""
    corpus.require_reachable()
    root = corpus_root(corpus)
    files = _list_files(corpus, root)
    if [file.location for file in files] == [corpus]:
        return Corpus(corpus.url, tuple(files))
    files = [
        file
        for file in _without_outputs(root, files, outputs)
        if not _is_hidden(file.name) and not _BESIDE_THE_DATA.fullmatch(file.location.name)
    ]
    data = _data_among(corpus, files, format)
    names = {file.name for file in data}
    ignored = tuple(file.name for file in files if file.name not in names)
    if not data:
        found = f" (found: {', '.join(ignored[:5])})" if ignored else ""
        raise UserError(
            f"{corpus} holds no Parquet files, and no CSV, TSV, JSON Lines or text files{found}. Their names must "
            "end in .parquet, .csv, .tsv, .jsonl or .txt, unless input.format says what they are."
        )
    return Corpus(corpus.url, tuple(data), ignored)
