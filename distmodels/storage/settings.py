"""Which columns and rows of the corpus are read."""

import io
from typing import Any, Literal

from pydantic import Field, field_validator

from distmodels.settings import Settings
from distmodels.storage import conditions
from distmodels.storage.corpus import Format, InputFile

_OUTPUT_COLUMNS = {"id", "_label", "n_tokens", "vector", "probability", "cluster", "term_ids", "counts"}


class InputSettings(Settings):
    text_column: str | tuple[str, ...] = Field(
        "text", min_length=1, description="The text. Several columns are joined with a line break."
    )
    id_column: str | None = Field(
        None, description="By default `id`, if the corpus has it. `none` numbers the rows as `file:row`."
    )
    label_column: str | None = Field(None, description="Class labels, for `bayes`. Null means unlabelled.")
    carry: tuple[str, ...] = Field((), description="Columns to copy into the document outputs.")
    where: str | None = Field(
        None, description='Keep only some rows, as in `split == "train"` or `date > today - days(365)`.'
    )
    format: Format | None = Field(
        None, description="Default: from each file's name. `text` is a document a file, `lines` a document a line."
    )
    encoding: str = Field("utf-8", description="Of CSV, TSV, JSON Lines and text files, by any name that Python knows.")
    delimiter: str | None = Field(None, description="Between cells. Default: a comma in CSV, a tab in TSV.")
    quoting: bool = Field(True, description="Whether a cell that starts with a double quote is a quoted one.")
    duplicate_ids: Literal["error", "keep", "first", "last"] = Field(
        "error", description="What to do with repeated ids. `keep` also allows null ids."
    )
    duplicate_texts: Literal["keep", "once"] = Field(
        "keep", description="`once` trains on one copy of texts with the same tokens. Every copy still gets its row."
    )
    max_bad_files: int = Field(0, ge=0, description="Unreadable files to skip, and report, before the run fails.")
    piece_bytes: int = Field(16 << 20, ge=1, le=1 << 30, description="The most text that one task tokenises at a time.")

    @field_validator("where")
    @classmethod
    def _readable_filter(cls, text: str | None) -> str | None:
        if text is not None:
            conditions.parse_condition(text, conditions.today())
        return text

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError("there is no such text encoding. Some are utf-8, utf-16, cp1252 and cp949") from None
        return name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        delimiter = "\t" if given in ("tab", "\\t") else given
        if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n'):
            raise ValueError("it should be `tab` or one ASCII character other than a quote or a line break")
        return delimiter

    @field_validator("carry", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return (given,) if isinstance(given, str) else given

    @field_validator("carry")
    @classmethod
    def _leave_output_columns_alone(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if taken := [name for name in names if name in _OUTPUT_COLUMNS]:
            raise ValueError(f'the outputs have a column "{taken[0]}" of their own; rename it in the corpus')
        return names

    def format_of(self, file: InputFile) -> Format:
        return file.format if file.content is not None else self.format or file.format

    def identity(self) -> dict[str, Any]:
        """A filter that counts from today means other rows tomorrow."""
        return super().identity() | ({"today": conditions.today().isoformat()} if self.is_relative else {})

    @property
    def is_relative(self) -> bool:
        return any(comparison.moves for comparison in conditions.comparisons(self.condition))

    @property
    def condition(self) -> conditions.Condition | None:
        return None if self.where is None else conditions.parse_condition(self.where, conditions.today())

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (self.text_column,) if isinstance(self.text_column, str) else self.text_column

    @property
    def column_names(self) -> set[str]:
        """Every column that may be read, in lower case."""
        tested = (comparison.column for comparison in conditions.comparisons(self.condition))
        named = (*self.text_columns, self.id_column or "id", self.label_column, *self.carry, *tested)
        return {name.lower() for name in named if name}
