"""Handing bytes to Arrow so that its own threads never hold a Python object.

Those threads let go of what they have read after the call has returned. Letting go of a Python object takes the GIL,
and a thread that asks for the GIL while Python is exiting aborts the process.
"""

from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq


def parquet_reader(file: IO[bytes], **options: Any) -> pq.ParquetFile:
    """Reads in the calling thread, given use_threads=False, and a few pages at a time."""
    return pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, **options)


def arrow_copy(content: bytes) -> pa.BufferReader:
    """For the CSV and JSON parsers, which always fetch their input in another thread."""
    copy = pa.allocate_buffer(len(content))
    memoryview(copy).cast("B")[:] = content
    return pa.BufferReader(copy)
