"""CSV and TSV. Every cell is text, so that an id such as 007 stays as it was typed."""

import re
from collections.abc import Iterator
from functools import cached_property, reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from distmodels.errors import BadFileError
from distmodels.storage.arrow import arrow_copy
from distmodels.storage.formats.base import BATCH_BYTES, Group
from distmodels.storage.formats.text import HEAD_BYTES, TextReader

_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'


def _matched(pattern: bytes, block: bytes, start: int = 0) -> int:
    """Where the pattern ends if it is found at `start`, and otherwise `start`."""
    match = re.compile(pattern).match(block, start)
    return match.end() if match else start


class DelimitedReader(TextReader):
    """Arrow parses the cells, but it lets a stray quote swallow the rows after it, so quotes are checked first."""

    label = "CSV or TSV"

    @property
    def _delimiter(self) -> str:
        return self.settings.delimiter or ("\t" if self.settings.format_of(self.file) == "tsv" else ",")

    @cached_property
    def _cell_ends(self) -> bytes:
        return re.escape(self._delimiter.encode()) + rb"\r\n"

    @cached_property
    def _cells(self) -> bytes:
        """A pattern for a row's well-formed cells: a quote that opens a cell must be closed where the cell ends."""
        if not self.settings.quoting:
            return rb"[^\r\n]*+"
        ends = self._cell_ends
        return rb'(?:[^"\r\n]++|(?<![^%b])%b(?=[%b])|(?<=[^%b])")*+' % (ends, _QUOTED, ends, ends)

    def after_last_record(self, block: bytes) -> int:
        end = _matched(rb"(?:%b[\r\n])*+" % self._cells, block)
        if _matched(rb"%b%b[^%b]" % (self._cells, _QUOTED, self._cell_ends), block, end) > end:
            raise self.unfinished(block[end:])
        return end

    def unfinished(self, record: bytes) -> BadFileError:
        return self.bad(
            "has a row with a quote that is never closed, or with text after a closing one. Double the quotes inside "
            "quoted cells, or check --delimiter; if no cell is quoted, set input.quoting=false.",
            f"The row starts {record[:60].decode(errors='replace')!r}.",
        )

    def _header_then_rows(self, size: int) -> Iterator[bytes]:
        blocks = self.blocks(size)
        for block in blocks:
            start = _matched(rb"[%b \t]*[\r\n]" % self._cell_ends, block)
            if start < len(block):
                end = _matched(rb"%b[\r\n]" % self._cells, block, start)
                yield from filter(None, (block[start:end], block[end:]))
                yield from blocks

    def _parse(self, block: bytes, n_columns: int | None) -> pa.Table:
        """Rows of `n_columns` cells, or with None a header."""
        ragged = []

        def skip_if_blank(row: csv.InvalidRow) -> str:
            if not row.text.replace(self._delimiter, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        names = list(map(str, range(n_columns or 0)))
        quote = '"' if self.settings.quoting else False
        try:
            return csv.read_csv(
                arrow_copy(block),
                csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
                csv.ParseOptions(
                    delimiter=self._delimiter,
                    quote_char=quote,
                    newlines_in_values=True,
                    invalid_row_handler=skip_if_blank,
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid as error:
            if not ragged:
                raise
            row = ragged[0]
            raise self.bad(
                f"has {row.expected_columns} cells in its first row, but {row.actual_columns} in another. Put text "
                f"that holds {self._delimiter!r} or a line break in double quotes, or check --delimiter.",
                f"That row starts {row.text[:60]!r}.",
            ) from error

    def describe(self) -> tuple[pa.Schema, list[Group]]:
        for header in self._header_then_rows(HEAD_BYTES):
            return pa.schema((name, pa.string()) for name in self._parse(header, None).column_names), self.whole
        return pa.schema([]), []

    def batches(self, schema: pa.Schema, groups: range, batch_rows: int) -> Iterator[pa.RecordBatch]:
        blocks = self._header_then_rows(BATCH_BYTES)
        header = self._parse(next(blocks), None).column_names
        for block in blocks:
            table = self._parse(block, len(header))
            chosen = table.select([header.index(name) for name in schema.names]).rename_columns(schema.names)
            # Spreadsheets save a blank row as a row of empty cells.
            if len(header) > 1 and all(column.null_count for column in table.columns):
                chosen = chosen.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))
            yield from chosen.to_batches()
