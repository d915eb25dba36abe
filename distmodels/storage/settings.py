"""Which columns and rows of the corpus are read."""

from typing import Literal

from pydantic import Field, field_validator

from distmodels.settings import Settings

_OUTPUT_COLUMNS = {"id", "n_tokens", "vector", "probability", "cluster", "term_ids", "counts"}


class InputSettings(Settings):
    text_column: str | tuple[str, ...] = Field(
        "text", min_length=1, description="The text. Several columns are joined with a line break."
    )
    id_column: str | None = Field(
        None, description="By default `id`, if the corpus has it. `none` numbers the rows as `file:row`."
    )
    label_column: str | None = Field(None, description="Class labels, for `bayes`. Null means unlabelled.")
    carry: tuple[str, ...] = Field((), description="Columns to copy into the document outputs.")
    duplicate_ids: Literal["error", "keep", "first", "last"] = Field(
        "error", description="What to do with repeated ids. `keep` also allows null ids."
    )
    duplicate_texts: Literal["keep", "once"] = Field(
        "keep", description="`once` trains on one copy of texts with the same tokens. Every copy still gets its row."
    )
    max_bad_files: int = Field(0, ge=0, description="Unreadable files to skip, and report, before the run fails.")
    piece_bytes: int = Field(16 << 20, ge=1, description="The most text that one task tokenises at a time.")

    @field_validator("carry")
    @classmethod
    def _leave_output_columns_alone(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if taken := [name for name in names if name in _OUTPUT_COLUMNS]:
            raise ValueError(f'the outputs have a column "{taken[0]}" of their own; rename it in the corpus')
        return names

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (self.text_column,) if isinstance(self.text_column, str) else self.text_column

    @property
    def column_names(self) -> set[str]:
        """Every column that may be read, in lower case."""
        named = (*self.text_columns, self.id_column or "id", self.label_column, *self.carry)
        return {name.lower() for name in named if name}
