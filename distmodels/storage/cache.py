"""Finished work, kept under a key made of everything that decides it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distmodels.storage.location import Location

# Raise this when a stage would give other bytes for the same inputs and settings.
CACHE_FORMAT = 3
_DONE, _CORPUS = "done.json", "corpus.json"
PIECES = "pieces"


def digest(*parts: Any) -> str:
    """A key for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def write_record(location: Location, value: Any) -> None:
    """Store a JSON value with its checksum."""
    location.write_json({"value": value, "digest": digest(CACHE_FORMAT, value)}, durable=False)


def read_record(location: Location) -> Any:
    """What `write_record` stored, or None if it is missing or damaged: either way the work is done again."""
    try:
        record = location.read_json()
        return record["value"] if record["digest"] == digest(CACHE_FORMAT, record["value"]) else None
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None


@dataclass(frozen=True)
class Entry:
    """One stage's folder, and the small facts that the stage returned."""

    folder: Location
    key: str
    facts: dict[str, Any]


class Cache:
    """Entries are folders named KIND-KEY. Token pieces have their own folder, as they are kept file by file."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.pieces = root / PIECES
        self._used: set[Location] = set()

    def _folder(self, kind: str, key: str) -> Location:
        return self.root / f"{kind}-{key}"

    def has(self, kind: str, key: str) -> bool:
        return read_record(self._folder(kind, key) / _DONE) is not None

    def build(self, kind: str, key: str, make: Callable[[Location], dict[str, Any]]) -> Entry:
        """Run `make` in the entry's folder unless it has finished before. It may find its own checkpoints there."""
        folder = self._folder(kind, key)
        self._used.add(folder)
        facts = read_record(folder / _DONE)
        if facts is None:
            facts = json.loads(json.dumps(make(folder)))
            write_record(folder / _DONE, facts)
        return Entry(folder, key, facts)

    def any_finished(self, kind: str) -> Entry | None:
        """An entry of this kind, whatever it was made from."""
        for folder in self.root.children():
            found, _, key = folder.name.rpartition("-")
            if found == kind and (facts := read_record(folder / _DONE)) is not None:
                return Entry(folder, key, facts)
        return None

    def forget(self, entry: Entry) -> None:
        (entry.folder / _DONE).remove()
        entry.folder.remove()

    def discard(self, damaged: Location) -> None:
        """Forget the work that a damaged file belongs to."""
        if damaged.is_within(self.pieces):
            damaged.remove()
        elif damaged.is_within(self.root):
            (self.root / damaged.url[len(self.root.url) + 1 :].partition("/")[0]).remove()

    def dedicate(self, corpus_key: str, spared: Entry | None) -> None:
        """Delete what was made from any other corpus, so that runs which keep failing do not fill the disk."""
        if read_record(self.root / _CORPUS) != corpus_key:
            self.sweep(keep_other_kinds=False, spared=spared)
            write_record(self.root / _CORPUS, corpus_key)

    def sweep(self, keep_other_kinds: bool, spared: Entry | None = None) -> None:
        """Delete entries that this run replaced, so that the cache holds one entry of a kind at most."""
        replaced = {folder.name.rpartition("-")[0] for folder in self._used}
        for folder in self.root.children():
            kind, _, key = folder.name.rpartition("-")
            is_entry = bool(kind) and len(key) == len(digest())
            is_needed = folder in self._used or (spared and folder == spared.folder)
            if is_entry and not is_needed and (kind in replaced or not keep_other_kinds):
                folder.remove()
