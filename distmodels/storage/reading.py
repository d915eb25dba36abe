"""Streaming one input file as even chunks of text, whatever its format and row groups are like."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.storage.bundles import bundled
from distmodels.storage.columns import TEXT_TYPE, Columns, choose_columns, plain
from distmodels.storage.corpus import InputFile
from distmodels.storage.filtering import FOR_EVER, days_unchanged
from distmodels.storage.formats.base import BATCH_BYTES, ROW_BYTES, Group, Reader
from distmodels.storage.formats.delimited import DelimitedReader
from distmodels.storage.formats.json_lines import JsonLinesReader
from distmodels.storage.formats.parquet import ParquetReader
from distmodels.storage.formats.text import DocumentReader, LineReader
from distmodels.storage.memory import open_source
from distmodels.storage.settings import InputSettings

_READERS: dict[str, type[Reader]] = {
    "parquet": ParquetReader,
    "csv": DelimitedReader,
    "tsv": DelimitedReader,
    "jsonl": JsonLinesReader,
    "text": DocumentReader,
    "lines": LineReader,
}


@dataclass(frozen=True)
class Span:
    """One task's share of a file: every `n_readers`-th chunk of some row groups, starting with chunk `reader`.

    A row group or a file of text cannot be entered in the middle, so a giant one is decoded by several readers
    that each keep a part. The chunks are the same for any number of readers.
    """

    settings: InputSettings
    stored: pa.Schema  # the columns to read that the file itself holds; the others are Hive's folders
    row_groups: range
    first_row: int
    n_bytes: int
    chunk_bytes: int
    batch_rows: int = 0
    n_rows: int = 0  # before any filter; 0 where only reading will tell
    reader: int = 0
    n_readers: int = 1

    def shared(self, max_readers: int) -> list[Span]:
        n_readers = max(1, min(round(self.n_bytes / self.chunk_bytes), max_readers))
        n_bytes = self.n_bytes // n_readers
        return [replace(self, n_bytes=n_bytes, reader=k, n_readers=n_readers) for k in range(n_readers)]


@dataclass(frozen=True)
class Layout:
    columns: Columns
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Chunk:
    row_numbers: np.ndarray  # in the file, counting from 0; a filter leaves gaps
    text: pa.Array
    rows: pa.Table

    @property
    def first_row(self) -> int:
        return int(self.row_numbers[0])


def _reader(file: InputFile, settings: InputSettings) -> AbstractContextManager[Reader]:
    return _READERS[settings.format_of(file)](file, settings).blamed()


def _cut(groups: Sequence[Group], piece_bytes: int) -> Iterator[tuple[int, ...]]:
    """For each span: its first group, the one after its last, and its fields from `first_row` on."""
    if groups[0].n_rows is None:
        # In coarse steps, so that compression or a byte-order mark does not move the cuts.
        n_bytes = groups[0].n_bytes
        yield 0, 1, 0, n_bytes, piece_bytes if n_bytes > 4 * piece_bytes else max(1, piece_bytes // 4)
        return
    sizes = np.array([group.n_bytes for group in groups], np.int64)
    first_rows = np.cumsum([0, *(group.n_rows or 0 for group in groups)])
    total = max(1, int(sizes.sum()))
    n_spans = max(math.ceil(total / piece_bytes), 2 if total > piece_bytes // 8 else 1)
    span_of_group = ((np.cumsum(sizes) - sizes // 2) * (n_spans / (total + 1))).astype(np.int64)
    for span in np.unique(span_of_group):
        start, stop = map(int, np.searchsorted(span_of_group, [span, span + 1]))
        n_bytes, n_rows = int(sizes[start:stop].sum()), int(first_rows[stop] - first_rows[start])
        n_chunks = max(1, round(n_bytes * n_spans / total))
        # A dictionary-encoded column is larger than its footer says; it then gives more chunks than planned.
        chunk_bytes = max(n_bytes // n_chunks + 1, piece_bytes // 16) if n_chunks > 1 else max(n_bytes, piece_bytes)
        batch_rows = min(16384, max(1, n_rows * BATCH_BYTES // max(1, n_bytes)))
        if n_rows:
            yield start, stop, int(first_rows[start]), n_bytes, chunk_bytes, batch_rows, n_rows


def plan_file(file: InputFile, settings: InputSettings, piece_bytes: int, max_readers: int = 1) -> Layout:
    """Check a file's columns and cut it into spans, from its footer or its first rows alone."""
    with _reader(file, settings) as reader:
        own, groups = reader.describe()
        if not own.names and not groups:  # Spark leaves empty files for empty partitions
            return Layout(Columns((), {}, own), ())
        folders = [pa.field(key, pa.string()) for key in file.partitions if key not in own.names]
        columns = choose_columns(file, pa.schema([*own, *folders]), settings)
    stored = pa.schema(own.field(name) for name in columns.names if name in own.names)
    cuts = _cut(groups, piece_bytes) if groups else ()
    spans = (Span(settings, stored, range(start, stop), *sizes) for start, stop, *sizes in cuts)
    return Layout(columns, tuple(part for span in spans for part in span.shared(max_readers)))


def _stored_batches(reader: Reader, names: Sequence[str], span: Span) -> Iterator[pa.RecordBatch]:
    # Any one column tells the number of rows, if only Hive's folders are asked for.
    stored = pa.schema([field for field in span.stored if field.name in names] or list(span.stored)[:1])
    for batch in reader.batches(stored, span.row_groups, span.batch_rows):
        for key in set(names) - set(stored.names):
            value = pa.scalar(reader.file.partitions[key], pa.string())
            batch = batch.append_column(key, pa.repeat(value, len(batch)))
        yield batch


def read_batches(file: InputFile, columns: Columns, span: Span) -> Iterator[Chunk]:
    """All rows of the span's row groups that pass the filter, a small batch at a time. None is empty."""
    row = span.first_row
    with _reader(file, span.settings) as reader:
        for batch in _stored_batches(reader, columns.names, span):
            chosen, n_rows = columns.chosen(file, batch), len(batch)
            if 0 < len(chosen) < n_rows:
                batch = pa.record_batch([plain(column).take(chosen) for column in batch.columns], batch.schema.names)
            if len(chosen):
                yield Chunk(row + chosen, *columns.split(file, batch, row + chosen))
            row += n_rows


def days_valid(file: InputFile, columns: Columns, span: Span) -> int:
    """For how many days, today included, a filter that counts from today keeps the same rows of the span."""
    assert columns.condition is not None
    with _reader(file, span.settings) as reader:
        batches = _stored_batches(reader, list(columns.tested.values()), span)
        return min((days_unchanged(columns.condition, columns.operands(batch)) for batch in batches), default=FOR_EVER)


def row_bytes(text: pa.Array) -> np.ndarray:
    bytes_a_token = 6
    sizes = pc.binary_length(text) if text.type == TEXT_TYPE else pc.multiply(pc.list_value_length(text), bytes_a_token)
    return sizes.fill_null(0).to_numpy() + ROW_BYTES


def _joined(parts: list[Chunk]) -> Chunk:
    rows = pa.concat_tables(part.rows for part in parts).combine_chunks()
    text = pa.concat_arrays([part.text for part in parts])
    return Chunk(np.concatenate([part.row_numbers for part in parts]), text, rows)


def read_chunks(file: InputFile, columns: Columns, span: Span) -> Iterator[Chunk]:
    """This reader's chunks. A document is never cut."""
    parts: list[Chunk] = []
    current, consumed = 0, 0
    for batch in read_batches(file, columns, span):
        sizes = row_bytes(batch.text)
        chunk_of_row = (consumed + np.cumsum(sizes) - sizes) // span.chunk_bytes
        consumed += int(sizes.sum())
        for chunk, start, length in zip(*np.unique(chunk_of_row, return_index=True, return_counts=True), strict=True):
            if chunk != current and parts:
                whole, parts = _joined(parts), []
                yield whole
            current = chunk
            if chunk % span.n_readers == span.reader:
                text, rows = batch.text.slice(start, length), batch.rows.slice(start, length)
                parts.append(Chunk(batch.row_numbers[start : start + length], text, rows))
    if parts:
        whole, parts = _joined(parts), []
        yield whole
    file.check_unchanged()


def stream_corpus(source: Any, settings: InputSettings) -> Iterator[tuple[pa.Array, pa.Table]]:
    """A whole corpus in this process, as texts with their ids, labels and carried columns."""
    for file in bundled(open_source(source, settings).files, settings):
        layout = plan_file(file, settings, settings.piece_bytes)
        for span in layout.spans:
            yield from ((chunk.text, chunk.rows) for chunk in read_chunks(file, layout.columns, span))
