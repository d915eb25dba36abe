"""From a file's own columns to the few that we use: the text, the id, the label and those carried along."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.errors import BadFileError, UserError
from distmodels.storage.bundles import Bundle
from distmodels.storage.conditions import Condition, comparisons
from distmodels.storage.corpus import InputFile
from distmodels.storage.filtering import IncomparableError, holds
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
    kind = _without_dictionary(kind)
    return pa.string() if kind == pa.string_view() else pa.binary() if kind == pa.binary_view() else kind


def as_text(column: pa.Array) -> pa.Array:
    """Checked UTF-8, as TEXT_TYPE or TOKENS_TYPE. Raises TypeError for other types, ArrowInvalid for other bytes."""
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices)
    if not _is_text(column.type) and not _is_tokens(column.type):
        raise TypeError(f"{column.type} is neither text nor a list of tokens")
    text = column.cast(TEXT_TYPE if _is_text(column.type) else TOKENS_TYPE)
    text.validate(full=True)  # Parquet readers trust the writer, and our kernels trust this
    return text


def plain(column: pa.Array) -> pa.Array:
    """As its `output_type`."""
    if pa.types.is_dictionary(column.type):
        return plain(column.dictionary).take(column.indices)
    return column.cast(output_type(column.type))


@dataclass(frozen=True)
class Columns:
    """The file's spelling of each column that the settings name."""

    texts: tuple[str, ...]
    kept: dict[str, str]  # by output name; without ID, rows are numbered
    schema: pa.Schema  # of the rows that `split` returns
    condition: Condition | None = None
    tested: dict[str, str] = field(default_factory=dict)  # by their names in the condition

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.texts, *self.kept.values(), *self.tested.values()]))

    def operands(self, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        return {name: plain(batch[source]) for name, source in self.tested.items()}

    def chosen(self, file: InputFile, batch: pa.RecordBatch) -> np.ndarray:
        """The positions of the batch's rows that meet the condition."""
        if self.condition is None:
            return np.arange(len(batch))
        try:
            mask = holds(self.condition, self.operands(batch))
        except IncomparableError as error:
            raise UserError(f"{file.location}: {error}. Change the filter, or rewrite the column.") from error
        return np.flatnonzero(mask.fill_null(False).to_numpy(zero_copy_only=False))

    def split(self, file: InputFile, batch: pa.RecordBatch, row_numbers: np.ndarray) -> tuple[pa.Array, pa.Table]:
        """A batch's text, and the table of its ids, labels and carried columns."""
        texts = [_checked(file, name, batch[name], row_numbers, as_text) for name in self.texts]
        if len(texts) > 1:
            texts = [pc.binary_join_element_wise(*(t.fill_null("") for t in texts), pa.scalar("\n", TEXT_TYPE))]
        kept = {name: _checked(file, source, batch[source], row_numbers, _valid) for name, source in self.kept.items()}
        if ID not in kept:
            kept[ID] = _numbered(file, row_numbers)
        rows = pa.table({name: kept[name] for name in self.schema.names}).cast(self.schema)
        return texts[0] if texts else pa.nulls(len(batch), TEXT_TYPE), rows


def _numbered(file: InputFile, row_numbers: np.ndarray) -> pa.Array:
    if isinstance(file, Bundle):
        return pa.array([f"{file.members[row].name}:0" for row in row_numbers])
    return pc.binary_join_element_wise(file.name, pa.array(row_numbers).cast(pa.string()), ":")


def _valid(column: pa.Array) -> pa.Array:
    column = plain(column)
    column.validate(full=True)
    return column


def _checked(
    file: InputFile, name: str, column: pa.Array, row_numbers: np.ndarray, convert: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    try:
        return convert(column)
    except pa.ArrowInvalid as error:
        for row, number in enumerate(row_numbers):
            try:
                convert(plain(column.slice(row, 1)))
            except pa.ArrowInvalid:
                raise BadFileError(
                    f'{file.location} has bytes that are not UTF-8 in column "{name}", row {number}. '
                    "Decode the text with its real encoding and write the file again."
                ) from error
    return convert(plain(column))  # the bad bytes were in a dictionary entry that these rows do not use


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


def _require_column(file: InputFile, format: str, names: Sequence[str], wanted: str, setting: str) -> str:
    found = match_column(file, names, wanted, setting)
    if found is None:
        listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
        if format in ("csv", "tsv"):  # without a header, the names are a document
            raise BadFileError(
                f'{file.location} has no column "{wanted}". Set {setting} to one that it has. The first row must name '
                "the columns, and --delimiter what lies between them.",
                f"Found: {listed}.",
            )
        raise BadFileError(f'{file.location} has no column "{wanted}" (found: {listed}). Set {setting} to one of them.')
    return found


def choose_columns(file: InputFile, schema: pa.Schema, settings: InputSettings) -> Columns:
    names = schema.names
    require = partial(_require_column, file, settings.format_of(file), names)
    texts = tuple(require(name, "--text-column") for name in settings.text_columns)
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
        kept[ID] = require(settings.id_column, "--id-column")
    if settings.label_column:
        kept[LABEL] = require(settings.label_column, "--label-column")
    for source in kept.values():
        if pa.types.is_nested(kind := schema.field(source).type):
            raise BadFileError(f'Column "{source}" of {file.location} holds {kind}. Ids and labels are plain values.')
    kept |= {name: require(name, "input.carry") for name in settings.carry}
    fields = {ID: pa.string()} | {name: output_type(schema.field(source).type) for name, source in kept.items()}
    condition = settings.condition
    tested = {part.column: require(part.column, "input.where") for part in comparisons(condition)}
    return Columns(texts, kept, pa.schema(fields), condition, tested)


def common_schema(schemas: dict[str, pa.Schema]) -> pa.Schema:
    """One that holds the rows of all the named files."""
    (first, common), *others = schemas.items()
    for name, schema in others:
        try:
            merged = pa.unify_schemas([common, schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise UserError(f"{name} and {first} disagree on a column's type ({error}). Rewrite one.") from error
        kinds = (common.field(ID).type, schema.field(ID).type)
        if any(map(pa.types.is_integer, kinds)) and any(map(pa.types.is_floating, kinds)):
            raise UserError(
                f"Ids are {kinds[0]} in {first} but {kinds[1]} in {name}, and large ones would be rounded. "
                "Rewrite one, or number the rows with --id-column none."
            )
        common = merged
    return common
