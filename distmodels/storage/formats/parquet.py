"""Parquet, streamed a few pages at a time however large its row groups are."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from distmodels.storage.arrow import parquet_reader
from distmodels.storage.formats.base import ROW_BYTES, Group, Reader


class ParquetReader(Reader):
    label = "Parquet"

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        # Arrow reads a local file of its own without taking the GIL.
        is_plain_file = self.file.content is None and self.file.location.is_local
        with pa.OSFile(self.file.location.url) if is_plain_file else self.file.open() as stream:
            yield parquet_reader(stream, page_checksum_verification=True)

    def describe(self) -> tuple[pa.Schema, list[Group]]:
        with self._opened() as parquet:
            schema, metadata = parquet.schema_arrow, parquet.metadata
        names = self.settings.column_names
        paths = (metadata.schema.column(at).path.strip().lower() for at in range(metadata.num_columns))
        wanted = [at for at, path in enumerate(paths) if path in names or path.partition(".")[0] in names]
        return schema, [
            Group(sum(g.column(at).total_uncompressed_size for at in wanted) + ROW_BYTES * g.num_rows, g.num_rows)
            for g in map(metadata.row_group, range(metadata.num_row_groups))
        ]

    def batches(self, schema: pa.Schema, groups: range, batch_rows: int) -> Iterator[pa.RecordBatch]:
        with self._opened() as parquet:
            yield from parquet.iter_batches(batch_rows, list(groups), schema.names, use_threads=False)
