"""JSON Lines: an object a line, whose keys are the columns."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json

from distmodels.errors import BadFileError
from distmodels.storage.formats.base import Group
from distmodels.storage.formats.text import HEAD_BYTES, TextReader


class JsonLinesReader(TextReader):
    """Types come from the first records, as Arrow's own inference would turn text that looks like a date into one."""

    def _malformed(self, reason: Any) -> BadFileError:
        return self.bad(
            f"cannot be read as JSON Lines: {reason}. Each line must be one whole JSON object, and each key that is "
            "read must keep one type."
        )

    def _records(self, block: bytes) -> Iterator[dict[str, Any]]:
        for line in filter(bytes.strip, block.splitlines()):
            try:
                record = json.loads(line.decode())
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise self._malformed(f"a line starts {line[:60].decode(errors='replace')!r}")
            yield record

    def _type_of(self, name: str, values: list[Any]) -> pa.DataType:
        try:
            return pa.array(values).type
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise self._malformed(f'"{name}" has values that do not go together ({error})') from error

    def describe(self) -> tuple[pa.Schema, list[Group]]:
        wanted = self.settings.column_names
        optional = {"none", "id"} - {self.settings.id_column} | {"none"}
        awaited = wanted - optional - {key.lower() for key in self.file.partitions}
        found: dict[str, list[Any]] = {}
        for n_blocks, block in enumerate(self.blocks(HEAD_BYTES), 1):
            for record in self._records(block):
                for name, value in record.items():
                    values, key = found.setdefault(name, []), name.strip().lower()
                    is_telling = value is not None and value != []
                    if key in wanted and (is_telling or not values) and (n_blocks == 1 or key in awaited):
                        values.append(value)
            # A key may be missing or null for a long time, as a label often is.
            awaited -= {
                name.strip().lower() for name, values in found.items() if values and values[-1] not in (None, [])
            }
            if found and not awaited:
                break
        schema = pa.schema((name, self._type_of(name, values)) for name, values in found.items())
        return schema, self.whole if found else []

    def batches(self, schema: pa.Schema, groups: range, batch_rows: int) -> Iterator[pa.RecordBatch]:
        parsing = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        for block in filter(lambda block: not block.isspace(), self.blocks()):
            reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
            try:
                table = pyarrow.json.read_json(pa.BufferReader(block), reading, parsing)
            except pa.ArrowInvalid as error:
                list(self._records(block))  # names the line, if one is not JSON at all
                raise self._malformed(str(error).rpartition(" in row ")[0] or error) from error
            yield from table.to_batches()
