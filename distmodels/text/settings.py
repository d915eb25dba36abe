"""How text becomes tokens."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from distmodels.settings import Settings
from distmodels.text import korean, patterns
from distmodels.text.lists import read_lines
from distmodels.text.stop_words import STOP_WORDS


class TextSettings(Settings):
    language: Literal["en", "ko", "none"] | None = Field(
        None, description="Picks the tokenizer and stop words. Default: `en`, but a mostly Korean corpus must choose."
    )
    tokenizer: Literal["words", "whitespace", "kiwi"] | None = Field(
        None, description="Default: `kiwi` for Korean, otherwise `words`."
    )
    lowercase: bool = Field(True, description="Lower the case of every token.")
    user_dictionary: str | None = Field(
        None, description="A file of words for Kiwi to keep whole, one a line. It is stored with the model."
    )
    strip: tuple[str, ...] = Field((), description="Patterns (RE2 syntax) of boilerplate to take out of each text.")
    redact: tuple[patterns.Kind, ...] = Field(
        (), description="Any of `email`, `phone`, `card` and `url` to take out before anything is stored; `true`: all."
    )
    redact_patterns: tuple[str, ...] = Field(
        (), description="Further shapes to redact (RE2 syntax, either case), such as `ACME-\\d{6}`. They are stored."
    )
    redact_file: str | None = Field(
        None, description="A file of patterns that are themselves secret, such as names. It is never copied."
    )
    fold_numbers: bool = Field(False, description="Replace every number with the one term `<number>`.")
    phrases: bool = Field(False, description="Join neighbours that belong together, as in `new_york`.")
    phrase_threshold: float = Field(0.5, ge=-1, le=1, description="The lowest normalised PMI of a phrase.")
    phrase_min_count: int = Field(10, ge=1, description="The fewest times that a phrase occurs in the corpus.")
    phrase_passes: int = Field(1, ge=1, le=4, description="A further pass can join phrases, as in `new_york_city`.")
    max_phrases: int = Field(100_000, ge=1, description="Keep the commonest phrases of each pass.")
    ngrams: int = Field(1, ge=1, le=5, description="Also count runs of up to this many words, as in `not good`.")

    @field_validator("redact", mode="before")
    @classmethod
    def _all_kinds_or_some(cls, given: Any) -> Any:
        if isinstance(given, bool):
            return tuple(patterns.PERSONAL) if given else ()
        kinds = [kind.strip() for kind in given.split(",")] if isinstance(given, str) else given
        if isinstance(kinds, list | tuple) and any(kind not in tuple(patterns.PERSONAL) for kind in kinds):
            raise ValueError(f"the kinds are {', '.join(patterns.PERSONAL)}; give your own in text.redact_patterns")
        return kinds

    @field_validator("strip", "redact_patterns", mode="before")
    @classmethod
    def _one_pattern_or_several(cls, given: Any) -> Any:
        return (given,) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _dictionary_is_used(self) -> Self:
        if self.user_dictionary and self.chosen_tokenizer != "kiwi":
            raise ValueError("text.user_dictionary is for Kiwi, so it needs --language ko")
        return self

    @property
    def chosen_tokenizer(self) -> str:
        return self.tokenizer or ("kiwi" if self.language == "ko" else "words")

    @property
    def function_words(self) -> tuple[str, ...]:
        return STOP_WORDS[self.language or "en"]

    def dictionary_entries(self) -> tuple[str, ...]:
        if not self.user_dictionary:
            return ()
        return tuple(map(korean.dictionary_entry, read_lines(self.user_dictionary, "text.user_dictionary")))

    def secret_patterns(self) -> tuple[str, ...]:
        return patterns.read_secret_patterns(self.redact_file) if self.redact_file else ()

    def identity(self) -> dict[str, Any]:
        """The first thing that a run asks for, so a missing file or package and a bad pattern are found here."""
        patterns.check(self.strip, "text.strip")
        patterns.check(self.redact_patterns, "text.redact_patterns")
        patterns.refuse_spelled_secrets(self.redact_patterns)
        return super().identity() | {
            "language": self.language or "en",
            "tokenizer": korean.installed_version() if self.chosen_tokenizer == "kiwi" else self.chosen_tokenizer,
            "user_dictionary": self.dictionary_entries(),
            "redact_file": patterns.fingerprint(self.secret_patterns()),
        }
