"""From a file's own columns to the few that we use: the text, the id, the label and those carried along."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.errors import BadFileError
from distmodels.storage.corpus import InputFile
from distmodels.storage.settings import InputSettings

ID, LABEL = "id", "_label"
TEXT_TYPE, TOKENS_TYPE = pa.large_string(), pa.large_list(pa.large_string())
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def _without_dictionary(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _is_text(kind: pa.DataType) -> bool:
    return _without_dictionary(kind) in (*_TEXT_TYPES, pa.null())


def _is_tokens(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return is_list and _is_text(kind.value_type)


def output_type(kind: pa.DataType) -> pa.DataType:
    """A column's type in the outputs: its own, without layouts that Arrow cannot yet sort or filter."""
    plain = _without_dictionary(kind)
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(plain, plain)


def as_text(column: pa.Array) -> pa.Array:
    """Checked UTF-8, as TEXT_TYPE or TOKENS_TYPE. Raises TypeError for other types, ArrowInvalid for other bytes."""
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices)
    if not _is_text(column.type) and not _is_tokens(column.type):
        raise TypeError(f"{column.type} is neither text nor a list of tokens")
    text = column.cast(TEXT_TYPE if _is_text(column.type) else TOKENS_TYPE)
    text.validate(full=True)  # Parquet readers trust the writer, and our kernels trust this
    return text


@dataclass(frozen=True)
class Columns:
    """The file's spelling of each column that the settings name."""

    texts: tuple[str, ...]
    kept: dict[str, str]  # by output name; without ID, rows are numbered
    schema: pa.Schema  # of the rows that `split` returns

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.texts, *self.kept.values()]))

    def split(self, file: InputFile, batch: pa.RecordBatch, row_numbers: np.ndarray) -> tuple[pa.Array, pa.Table]:
        """A batch's text, and the table of its ids, labels and carried columns."""
        texts = [self._text(file, batch, name, row_numbers) for name in self.texts]
        if len(texts) > 1:
            texts = [pc.binary_join_element_wise(*(t.fill_null("") for t in texts), pa.scalar("\n", TEXT_TYPE))]
        kept = {name: batch[source] for name, source in self.kept.items()}
        if ID not in kept:
            kept[ID] = pc.binary_join_element_wise(file.name, pa.array(row_numbers).cast(pa.string()), ":")
        rows = pa.table({field.name: kept[field.name].cast(field.type) for field in self.schema})
        rows.validate(full=True)
        return texts[0], rows

    @staticmethod
    def _text(file: InputFile, batch: pa.RecordBatch, name: str, row_numbers: np.ndarray) -> pa.Array:
        column = batch[name]
        try:
            return as_text(column)
        except pa.ArrowInvalid as error:
            row = next((n for at, n in enumerate(row_numbers) if not _is_utf8(column.slice(at, 1))), row_numbers[0])
            raise BadFileError(
                f'{file.location} has bytes that are not UTF-8 in column "{name}", row {row}. '
                "Decode the text with its real encoding and write the file again."
            ) from error


def _is_utf8(column: pa.Array) -> bool:
    try:
        as_text(column.dictionary_decode() if pa.types.is_dictionary(column.type) else column)
    except pa.ArrowInvalid:
        return False
    return True


def match_column(file: InputFile, names: Sequence[str], wanted: str, setting: str) -> str | None:
    """The column called `wanted`, or failing that the one that differs only in case or surrounding space."""
    matches = [name for name in names if name == wanted] or [
        name for name in names if name.strip().lower() == wanted.lower()
    ]
    if len(matches) > 1:
        raise BadFileError(
            f'{file.location} has several columns that could be "{wanted}" ({", ".join(matches)}). '
            f"Give {setting} exactly, or rename one."
        )
    return matches[0] if matches else None


def require_column(file: InputFile, names: Sequence[str], wanted: str, setting: str) -> str:
    found = match_column(file, names, wanted, setting)
    if found is None:
        listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
        raise BadFileError(f'{file.location} has no column "{wanted}" (found: {listed}). Set {setting} to one of them.')
    return found


def choose_columns(file: InputFile, schema: pa.Schema, settings: InputSettings) -> Columns:
    names = schema.names
    texts = tuple(require_column(file, names, name, "--text-column") for name in settings.text_columns)
    for name in texts:
        kind = schema.field(name).type
        if not (_is_text(kind) or (_is_tokens(kind) and len(texts) == 1)):
            raise BadFileError(
                f'Column "{name}" of {file.location} holds {kind}. Set --text-column to one or more columns '
                "of strings, or to one column of lists of tokens."
            )
    kept = {}
    if settings.id_column is None:
        if found := match_column(file, names, "id", "--id-column"):
            kept[ID] = found
    elif settings.id_column != "none":
        kept[ID] = require_column(file, names, settings.id_column, "--id-column")
    if settings.label_column:
        kept[LABEL] = require_column(file, names, settings.label_column, "--label-column")
    for source in kept.values():
        if pa.types.is_nested(kind := schema.field(source).type):
            raise BadFileError(f'Column "{source}" of {file.location} holds {kind}. Ids and labels are plain values.')
    kept |= {name: require_column(file, names, name, "input.carry") for name in settings.carry}
    fields = {ID: pa.string()} | {name: output_type(schema.field(source).type) for name, source in kept.items()}
    return Columns(texts, kept, pa.schema(fields))
