"""Streaming one input file as even chunks of text, whatever its row groups are like."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from distmodels.errors import BadFileError
from distmodels.storage.columns import TEXT_TYPE, Columns, choose_columns
from distmodels.storage.corpus import InputFile
from distmodels.storage.settings import InputSettings

_ROW_BYTES = 128  # what a row costs beyond its text, so that a chunk of short texts has a bounded number of rows
_BATCH_BYTES = 2 << 20


@dataclass(frozen=True)
class Span:
    """One task's share of a file: every `n_readers`-th chunk of some row groups, starting with chunk `reader`.

    A row group cannot be entered in the middle, so a giant one is decoded by several readers that each keep a part.
    """

    row_groups: range
    first_row: int
    n_bytes: int
    chunk_bytes: int
    batch_rows: int
    reader: int = 0
    n_readers: int = 1


@dataclass(frozen=True)
class Layout:
    columns: Columns
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Chunk:
    first_row: int
    text: pa.Array
    rows: pa.Table


@contextmanager
def _parquet(file: InputFile) -> Iterator[pq.ParquetFile]:
    try:
        with file.open() as stream:
            yield pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, ConnectionError | TimeoutError | MemoryError):
            raise  # not the file's fault, and worth another try
        file.check_unchanged()
        raise BadFileError(
            f"{file.location} cannot be read as Parquet: {str(error).strip().rstrip('.')}. It may be truncated or "
            "still being written. Replace or remove it, or set input.max_bad_files to skip such files."
        ) from error


def _group_bytes(metadata: pq.FileMetaData, names: list[str]) -> list[int]:
    paths = (metadata.schema.column(at).path for at in range(metadata.num_columns))
    wanted = [at for at, path in enumerate(paths) if path in names or path.partition(".")[0] in names]
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [sum(g.column(at).total_uncompressed_size for at in wanted) + _ROW_BYTES * g.num_rows for g in groups]


def plan_file(file: InputFile, settings: InputSettings, piece_bytes: int, max_readers: int) -> Layout:
    """Check a file's columns and cut it into spans, from its footer alone."""
    with _parquet(file) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
    for key in file.partitions.keys() - set(schema.names):
        schema = schema.append(pa.field(key, pa.string()))
    columns = choose_columns(file, schema, settings)
    sizes = np.array(_group_bytes(metadata, columns.names), np.int64)
    first_rows = np.cumsum([0, *(metadata.row_group(at).num_rows for at in range(len(sizes)))])
    total = max(1, int(sizes.sum()))
    n_spans = max(math.ceil(total / piece_bytes), 2 if total > piece_bytes // 8 else 1)
    span_of_group = (np.cumsum(sizes) - sizes // 2) * n_spans // (total + 1)
    spans = []
    for span in np.unique(span_of_group):
        start, stop = map(int, np.searchsorted(span_of_group, [span, span + 1]))
        n_bytes, n_rows = int(sizes[start:stop].sum()), int(first_rows[stop] - first_rows[start])
        n_chunks = max(1, round(n_bytes * n_spans / total))
        # A dictionary-encoded column is larger than its footer says; it then gives more chunks than planned.
        chunk_bytes = max(n_bytes // n_chunks + 1, piece_bytes // 16) if n_chunks > 1 else max(n_bytes, piece_bytes)
        batch_rows = min(4096, max(1, n_rows * _BATCH_BYTES // max(1, n_bytes)))
        n_readers = min(n_chunks, max_readers)
        spans += [
            Span(
                range(start, stop), int(first_rows[start]), n_bytes // n_readers, chunk_bytes, batch_rows, k, n_readers
            )
            for k in range(n_readers if n_rows else 0)
        ]
    return Layout(columns, tuple(spans))


def read_batches(file: InputFile, columns: Columns, span: Span) -> Iterator[Chunk]:
    """All rows of the span's row groups, a small batch at a time."""
    row = span.first_row
    with _parquet(file) as parquet:
        stored = [name for name in columns.names if name in parquet.schema_arrow.names]
        for batch in parquet.iter_batches(span.batch_rows, list(span.row_groups), stored, use_threads=False):
            for key in set(columns.names) - set(stored):
                batch = batch.append_column(key, pa.repeat(pa.scalar(file.partitions[key], pa.string()), len(batch)))
            yield Chunk(row, *columns.split(file, batch, np.arange(row, row + len(batch))))
            row += len(batch)


def _row_bytes(text: pa.Array) -> np.ndarray:
    bytes_a_token = 6
    sizes = pc.binary_length(text) if text.type == TEXT_TYPE else pc.multiply(pc.list_value_length(text), bytes_a_token)
    return sizes.fill_null(0).to_numpy() + _ROW_BYTES


def _joined(parts: list[Chunk]) -> Chunk:
    rows = pa.concat_tables(part.rows for part in parts).combine_chunks()
    return Chunk(parts[0].first_row, pa.concat_arrays([part.text for part in parts]), rows)


def read_chunks(file: InputFile, columns: Columns, span: Span) -> Iterator[Chunk]:
    """This reader's chunks. A document is never cut."""
    parts: list[Chunk] = []
    current, consumed = 0, 0
    for batch in read_batches(file, columns, span):
        sizes = _row_bytes(batch.text)
        chunk_of_row = (consumed + np.cumsum(sizes) - sizes) // span.chunk_bytes
        consumed += int(sizes.sum())
        for chunk, start, length in zip(*np.unique(chunk_of_row, return_index=True, return_counts=True), strict=True):
            if chunk != current and parts:
                whole, parts = _joined(parts), []
                yield whole
            current = chunk
            if chunk % span.n_readers == span.reader:
                text, rows = batch.text.slice(start, length), batch.rows.slice(start, length)
                parts.append(Chunk(batch.first_row + int(start), text, rows))
    if parts:
        whole, parts = _joined(parts), []
        yield whole
    file.check_unchanged()
