"""What every reader offers."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from distmodels.storage.corpus import InputFile
from distmodels.storage.settings import InputSettings

ROW_BYTES = 128  # what a row costs beyond its text, so that a chunk of short texts has a bounded number of rows
BATCH_BYTES = 2 << 20


@dataclass(frozen=True)
class Group:
    """A part of a file that can be read without those before it."""

    n_bytes: int
    n_rows: int | None  # None where only reading will tell; `n_bytes` is then an estimate


@dataclass(frozen=True)
class Reader:
    file: InputFile
    settings: InputSettings

    def describe(self) -> tuple[pa.Schema, list[Group]]:
        """The columns, and the size of those that the settings name. An empty file may have neither."""
        raise NotImplementedError

    def batches(self, schema: pa.Schema, groups: range, batch_rows: int) -> Iterator[pa.RecordBatch]:
        """The columns of `schema`, which is a part of what `describe` gave."""
        raise NotImplementedError
