"""Published Parquet files, and moving their columns between Arrow and NumPy."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from distmodels.storage.arrow import parquet_reader
from distmodels.storage.location import Location
from distmodels.storage.published import opened

VERSION_KEY = "distmodels.version"
SOURCES_KEY = "distmodels.sources"
BATCH_ROWS = 8192
_NUMBERS_A_BATCH = 1 << 17
_ROW_GROUP_BYTES = 32 << 20


def vector_column(matrix: np.ndarray) -> pa.FixedSizeListArray:
    flat = np.ascontiguousarray(matrix, np.float32).reshape(-1)
    return pa.FixedSizeListArray.from_arrays(pa.array(flat), matrix.shape[1])


def numbers(array: pa.Array) -> np.ndarray:
    """A read-only view. Array.to_numpy would import pandas, which takes longer than answering a query."""
    return np.asarray(array.to_tensor())


def vector_matrix(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return numbers(array.flatten()).reshape(len(array), array.type.list_size)


def list_column(offsets: np.ndarray, values: np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(values))


def table_of(columns: Mapping[str, Any]) -> pa.Table:
    """A table in which two-dimensional arrays become vector columns."""
    return pa.table(
        {name: vector_column(value) if getattr(value, "ndim", 1) == 2 else value for name, value in columns.items()}
    )


def write_table(location: Location, table: pa.Table, metadata: Mapping[str, str] | None = None) -> None:
    # Dictionaries, statistics and compression cost time on vectors and save nothing.
    plain = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
    has_vectors = any(pa.types.is_fixed_size_list(field.type) for field in table.schema)
    with location.writing() as file:
        pq.write_table(
            table.replace_schema_metadata(metadata),
            file,
            row_group_size=max(1, _ROW_GROUP_BYTES * len(table) // max(1, table.nbytes)),
            compression="none" if has_vectors else "snappy",
            use_dictionary=False,
            write_statistics=plain,
        )


def read_table(location: Location, columns: Sequence[str] | None = None) -> pa.Table:
    with opened(location) as file:
        return parquet_reader(file).read(columns, use_threads=False)


def read_metadata(location: Location) -> dict[str, str]:
    with opened(location) as file:
        return {key.decode(): value.decode() for key, value in (pq.read_schema(file).metadata or {}).items()}


def parquet_files(folder: Location) -> list[Location]:
    return [child for child in folder.children() if child.name.endswith(".parquet")]


def stream_batches(
    location: Location, columns: Sequence[str] | None = None, n_rows: int | None = None
) -> Iterator[pa.RecordBatch]:
    with opened(location) as file:
        reader = parquet_reader(file)
        yield from reader.iter_batches(n_rows or BATCH_ROWS, columns=columns, use_threads=False)


def read_vectors(location: Location) -> np.ndarray:
    """A file's `vector` column, in small batches: decoding it whole takes several times its size in memory."""
    with opened(location) as file:
        reader = parquet_reader(file)
        vectors = np.empty((reader.metadata.num_rows, reader.schema_arrow.field("vector").type.list_size), np.float32)
    start = 0
    for batch in stream_batches(location, ["vector"], _NUMBERS_A_BATCH // vectors.shape[1] + 1):
        vectors[start : start + len(batch)] = vector_matrix(batch["vector"])
        start += len(batch)
    vectors.flags.writeable = False
    return vectors
