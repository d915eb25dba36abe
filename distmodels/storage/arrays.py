"""The cache's file format: named arrays, each with its own checksum, so that a task reads only what it needs.

A file is the header's length and checksum (8 bytes each), a JSON header, then the arrays on 64-byte boundaries.
Arrow tables are stored as the bytes of their IPC stream.
"""

import json
import mmap
import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from distmodels.errors import DamagedCacheError
from distmodels.storage.cache import digest
from distmodels.storage.location import Location

Arrays = dict[str, Any]  # NumPy arrays and Arrow tables, by name
_PREAMBLE = struct.Struct("<QQ")
_ALIGNMENT = 64
_FIRST_REQUEST = 1 << 16


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _as_bytes(value: Any) -> tuple[np.ndarray, str, tuple[int, ...]]:
    if isinstance(value, pa.Table):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, value.schema) as writer:
            writer.write_table(value)
        return np.frombuffer(sink.getvalue(), np.uint8), "table", ()
    array = np.asarray(value, order="C")
    return array.reshape(-1).view(np.uint8), array.dtype.str, array.shape


def digest_arrays(arrays: Mapping[str, Any]) -> str:
    return digest({name: xxh3_64_intdigest(_as_bytes(value)[0].data) for name, value in arrays.items()})


def save_arrays(location: Location, arrays: Mapping[str, Any]) -> None:
    entries, contents, offset = {}, [], 0
    for name, value in arrays.items():
        content, kind, shape = _as_bytes(value)
        entries[name] = (offset, len(content), xxh3_64_intdigest(content.data), kind, shape)
        contents.append(content)
        offset += _aligned(len(content))
    header = json.dumps(entries).encode()
    checksum = xxh3_64_intdigest(header)
    with location.writing(durable=False) as file:
        for part in (memoryview(_PREAMBLE.pack(len(header), checksum) + header), *(array.data for array in contents)):
            file.write(part)
            file.write(bytes(-len(part) % _ALIGNMENT))


class ArrayFile(Mapping[str, Any]):
    """Reads and checks an array each time that it is asked for. Local files are mapped, not copied."""

    def __init__(self, location: Location) -> None:
        self._location = location
        # The bytes at hand, and where in the file they start. A request to a store costs as much as many kilobytes.
        self._window, self._window_start = np.zeros(0, np.uint8), 0
        try:
            if location.is_local:
                with location.open() as file:
                    self._window = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
            else:
                self._window = self._read(0, _FIRST_REQUEST)
            length, checksum = _PREAMBLE.unpack(self._read(0, _PREAMBLE.size).tobytes())
        except (FileNotFoundError, ValueError, struct.error) as error:
            raise DamagedCacheError(location.url) from error
        self._entries = json.loads(self._checked(_PREAMBLE.size, length, checksum).tobytes())
        self._start = _aligned(_PREAMBLE.size + length)

    def _read(self, start: int, size: int) -> np.ndarray:
        inside = start - self._window_start
        if self._location.is_local or 0 <= inside <= len(self._window) - size:
            return self._window[inside : inside + size]
        try:
            return np.frombuffer(bytearray(self._location.read_bytes(start, start + size) if size else b""), np.uint8)
        except OSError as error:
            # Object stores refuse a range past the end of a truncated file.
            if isinstance(error, FileNotFoundError) or "range" in str(error).lower():
                raise DamagedCacheError(self._location.url) from error
            raise

    def _checked(self, start: int, size: int, checksum: int) -> np.ndarray:
        content = self._read(start, size)
        if xxh3_64_intdigest(content.data) != checksum:
            raise DamagedCacheError(self._location.url)
        return content

    def __getitem__(self, name: str) -> Any:
        offset, size, checksum, kind, shape = self._entries[name]
        content = self._checked(self._start + offset, size, checksum)
        if kind == "table":
            return pa.ipc.open_stream(pa.py_buffer(content)).read_all()
        return content.view(kind).reshape(shape)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def load(self, prefix: str = "") -> Arrays:
        """The arrays whose names start so, without the prefix. They are neighbours, so one request fetches them."""
        names = [name for name in self._entries if name.startswith(prefix)]
        if names and not self._location.is_local:
            start, end = self._entries[names[0]][0], sum(self._entries[names[-1]][:2])
            self._window, self._window_start = self._read(self._start + start, end - start), self._start + start
        return {name.removeprefix(prefix): self[name] for name in names}

    def section(self, key: int | str) -> Arrays:
        """One of the sections that `save_sections` wrote; empty if there was none under this key."""
        return self.load(f"{key}/")


def save_sections(location: Location, sections: Mapping[Any, Mapping[str, Any]]) -> None:
    """Write several groups of arrays to one file, for different tasks to read."""
    save_arrays(location, {f"{key}/{name}": value for key, part in sections.items() for name, value in part.items()})


def load_arrays(source: Location | Arrays) -> Arrays:
    """Everything in a file. Arrays that a worker already holds (see `Cluster.resident`) pass through."""
    return ArrayFile(source).load() if isinstance(source, Location) else source
