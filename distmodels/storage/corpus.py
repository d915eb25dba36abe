"""Which files a corpus is made of, and whether they have changed."""

import glob
import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any
from urllib.parse import unquote

from distmodels.errors import BadFileError, UserError
from distmodels.storage.location import Location

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
OUTPUT_MARKER = ".distmodels"  # marks each folder that we write, so that none is ever read as a corpus
_BESIDE_THE_DATA = re.compile(r"(readme|licen[cs]e)(\.(?!parquet$)\w+)?|.*\.(md|crc)", re.IGNORECASE)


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

    def open(self) -> IO[bytes]:
        return self.location.open() if self.content is None else io.BytesIO(self.content)

    def check_unchanged(self) -> None:
        if self.content is not None:
            return
        system, path = self.location.resolve()
        try:
            now = _local_file(path, self.name) if self.location.is_local else _remote_file(self, system.info(path))
        except (FileNotFoundError, BadFileError):
            now = None
        if now is None or (now.size, now.stamp) != (self.size, self.stamp):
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
        return InputFile(Location(path), name, 0, "missing")
    return InputFile(Location(path), name, status.st_size, str(status.st_mtime_ns), status.st_ctime_ns)


def _remote_file(file: InputFile, info: dict[str, Any]) -> InputFile:
    stamps = (info.get(key) for key in ("ETag", "etag", "md5Hash", "LastModified", "last_modified", "mtime", "created"))
    return InputFile(file.location, file.name, info["size"], str(next(filter(None, stamps), "")).strip('"'))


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


def _list_files(corpus: Location) -> tuple[Location, list[InputFile]]:
    """The folder that names are relative to, and every file that the path or pattern covers."""
    system, path = corpus.resolve()
    is_pattern = glob.has_magic(path) and not (corpus.is_local and corpus.exists())
    if is_pattern:
        root = Location(re.split(r"/[^/]*[*?\[]", corpus.url, maxsplit=1)[0] or "/")
    elif not system.exists(path):
        raise UserError(f"The corpus {corpus} does not exist. Give a file, a folder or a quoted glob.")
    else:
        root = corpus if system.isdir(path) else corpus.parent
    skip = len(root.resolve()[1].rstrip("/")) + 1
    if corpus.is_local:
        tops = glob.glob(path, recursive=True) if is_pattern else [path]
        return root, [_local_file(found, found[skip:]) for found in sorted({f for top in tops for f in _walk(top)})]
    listed = system.glob(path, detail=True) if is_pattern else {path: system.info(path)}
    for folder in [name for name, info in listed.items() if info["type"] == "directory"]:
        listed.update(system.find(folder, detail=True))
    return root, [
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


def find_corpus(corpus: Location, outputs: Sequence[Location] = ()) -> Corpus:
    """List a file, folder, glob or Hive tree, leaving out markers, notes and our own output folders."""
    root, files = _list_files(corpus)
    if [file.location for file in files] == [corpus]:
        return Corpus(corpus.url, tuple(files))
    files = [
        file
        for file in _without_outputs(root, files, outputs)
        if not _is_hidden(file.name) and not _BESIDE_THE_DATA.fullmatch(file.location.name)
    ]
    data = tuple(file for file in files if file.name.lower().endswith(PARQUET_SUFFIXES))
    ignored = tuple(file.name for file in files if not file.name.lower().endswith(PARQUET_SUFFIXES))
    if not data:
        found = f" (found: {', '.join(ignored[:5])})" if ignored else ""
        raise UserError(f"{corpus} holds no Parquet files{found}. Their names must end in .parquet.")
    return Corpus(corpus.url, data, ignored)
