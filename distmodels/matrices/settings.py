"""Settings of the vocabulary and the matrices."""

from typing import Any, Literal

from pydantic import Field

from distmodels.settings import Settings
from distmodels.storage.settings import InputSettings
from distmodels.text.lists import read_words
from distmodels.text.settings import TextSettings

Weighting = Literal["tfidf", "count", "sublinear", "bm25", "logentropy", "textbook"]


class VocabularySettings(Settings):
    min_count: int = Field(5, ge=1, description="The fewest times that a term occurs in the whole corpus.")
    min_docs: int = Field(1, ge=1, description="The fewest documents that a term occurs in.")
    max_terms: int = Field(
        100_000, ge=1, le=50_000_000, description="Keep the commonest terms; ties break by the term's code points."
    )


class DtmSettings(Settings):
    stop_words: tuple[str, ...] | str | None = Field(
        None,
        description="A list, or a file, of terms that LSA, LDA and the published `dtm` leave out. "
        "Default: the language's list.",
    )
    max_df: float = Field(
        0.5, gt=0, le=1, description="They also leave out terms in more than this share of documents."
    )


class CooccurrenceSettings(Settings):
    window: int = Field(10, ge=1, le=1000, description="Tokens on each side, never crossing a document.")
    weighting: Literal["harmonic", "flat"] = Field("harmonic", description="A pair d apart counts 1/d, or 1.")


class MatrixSettings(Settings):
    """The sections of the configuration that decide the matrices."""

    input: InputSettings = Field(default_factory=lambda: InputSettings())
    text: TextSettings = Field(default_factory=lambda: TextSettings())
    vocabulary: VocabularySettings = Field(default_factory=lambda: VocabularySettings())
    dtm: DtmSettings = Field(default_factory=lambda: DtmSettings())
    cooccurrence: CooccurrenceSettings = Field(default_factory=lambda: CooccurrenceSettings())

    def stop_words(self) -> tuple[str, ...]:
        """As they were typed."""
        given = self.dtm.stop_words
        if isinstance(given, str):
            return read_words(given, "dtm.stop_words")
        return self.text.function_words if given is None else given

    def vocabulary_identity(self) -> list[Any]:
        reading = self.input.model_dump(mode="json", exclude={"label_column", "carry", "max_bad_files"})
        return [reading, self.text.identity(), self.vocabulary.identity()]

    def identity_of(self, need: str) -> Any:
        """What decides one of the things that a model may need, beyond the vocabulary."""
        if need in ("topic_terms", "dtm"):
            return [sorted(set(self.stop_words())), self.dtm.max_df]
        return {"cooccurrence": self.cooccurrence.identity(), "labels": self.input.label_column}.get(need)
