"""How text becomes tokens."""

from typing import Any, Literal

from pydantic import Field

from distmodels.settings import Settings


class TextSettings(Settings):
    language: Literal["en", "ko", "none"] | None = Field(
        None, description="Picks the tokenizer and stop words. Default: `en`, but a mostly Korean corpus must choose."
    )
    tokenizer: Literal["words", "whitespace"] | None = Field(None, description="Default: the language's.")
    lowercase: bool = Field(True, description="Lower the case of every token.")

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"language": self.language or "en"}
