"""What every reader offers."""

import lzma
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Self

import pyarrow as pa

from distmodels.errors import BadFileError
from distmodels.storage.corpus import InputFile
from distmodels.storage.failures import is_storage_fault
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
    label: ClassVar[str]  # the format, for messages

    @contextmanager
    def blamed(self) -> Iterator[Self]:
        """Turns the libraries' errors into ours, and never blames a file that was replaced while we read it."""
        try:
            yield self
        except ConnectionError, TimeoutError, MemoryError:
            raise  # not the file's fault, and worth another try
        except (pa.ArrowException, OSError, UnicodeError, EOFError, lzma.LZMAError) as error:
            self.file.check_unchanged()
            if is_storage_fault(error) and not self.file.location.is_local:
                raise
            raise BadFileError(
                f"{self.file.location} cannot be read as {self.label}: {str(error).strip().rstrip('.')}. It may be "
                "truncated or still being written. Replace or remove it, or set input.max_bad_files to skip such files."
            ) from error
        except Exception:
            self.file.check_unchanged()
            raise

    def describe(self) -> tuple[pa.Schema, list[Group]]:
        """The columns, and the size of those that the settings name. An empty file may have neither."""
        raise NotImplementedError

    def batches(self, schema: pa.Schema, groups: range, batch_rows: int) -> Iterator[pa.RecordBatch]:
        """The columns of `schema`, which is a part of what `describe` gave."""
        raise NotImplementedError
