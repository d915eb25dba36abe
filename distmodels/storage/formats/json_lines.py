"""JSON Lines: an object a line, whose keys are the columns."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json

from distmodels.errors import BadFileError
from distmodels.storage.arrow import arrow_copy
from distmodels.storage.formats.base import Group
from distmodels.storage.formats.text import HEAD_BYTES, TextReader

_N_EXAMPLES = 1000
_MOST_BLOCKS_WITHOUT_TEXT = 512
_DECODER = json.JSONDecoder(parse_constant=lambda name: None)  # Python writes a missing value as NaN


class JsonLinesReader(TextReader):
    """Types come from the first records, as Arrow's own inference would turn text that looks like a date into one."""

    label = "JSON Lines"

    def _malformed(self, reason: str, quotation: str) -> BadFileError:
        return self.bad(
            f"cannot be read as JSON Lines: {reason}. Each line must be one whole JSON object, and each key that is "
            "read must keep one type.",
            quotation,
        )

    def _records(self, block: bytes) -> Iterator[dict[str, Any]]:
        for line in filter(bytes.strip, block.splitlines()):
            try:
                record = _DECODER.decode(line.decode())
            except ValueError, RecursionError:
                record = None
            if not isinstance(record, dict):
                raise self._malformed("a line is malformed", f"The line starts {line[:60].decode(errors='replace')!r}.")
            yield record

    def _column(self, name: str, values: list[Any], kind: pa.DataType | None = None) -> pa.Array:
        try:
            column = pa.array(values)  # given a type, Arrow would cut 4.5 down to 4
            if kind is None:
                return column
            pa.unify_schemas([pa.schema({name: t}) for t in (column.type, kind)], promote_options="permissive")
            return column.cast(kind)
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise self._malformed(f'"{name}" has values that do not go together', f"{error}.") from error

    def describe(self) -> tuple[pa.Schema, list[Group]]:
        wanted = self.settings.column_names
        # A key may be missing or null for a long time, as a label often is. An id that is there is there at once.
        awaited = wanted - {"id", "none", *map(str.lower, self.file.partitions)}
        found: dict[str, list[Any]] = {}
        for n_blocks, block in enumerate(self.blocks(HEAD_BYTES)):
            for record in self._records(block):
                for name, value in record.items():
                    values, key = found.setdefault(name, []), name.strip().lower()
                    if key in wanted and value not in (None, []) and len(values) < _N_EXAMPLES:
                        values.append(value)
                        awaited.discard(key)
            is_misnamed = n_blocks >= _MOST_BLOCKS_WITHOUT_TEXT and self.settings.text_columns[-1].lower() in awaited
            if (found and not awaited) or is_misnamed:
                break
        schema = pa.schema((name, self._column(name, values).type) for name, values in found.items())
        return schema, self.whole if found else []

    def batches(self, schema: pa.Schema, groups: range, batch_rows: int) -> Iterator[pa.RecordBatch]:
        parsing = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        for block in filter(lambda block: not block.isspace(), self.blocks()):
            reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
            try:
                table = pyarrow.json.read_json(arrow_copy(block), reading, parsing)
            except pa.ArrowInvalid:  # Arrow refuses NaN, and does not say which line or key is at fault
                records = list(self._records(block))
                columns = [self._column(f.name, [record.get(f.name) for record in records], f.type) for f in schema]
                table = pa.table(columns, schema=schema)
            yield from table.to_batches()
