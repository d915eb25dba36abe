from typing import Any

from pydantic import Field, field_validator

from distmodels.models.settings import ModelSettings
from distmodels.storage.location import refuse_credentials

WORD_MODELS = ("swivel", "glove", "ppmi", "word2vec", "lsa", "lda")


class SifSettings(ModelSettings):
    vectors: str = Field(
        "swivel", min_length=1, description="A word model, or the path or URL of a word2vec or GloVe file."
    )
    smoothing: float = Field(1e-3, gt=0, description="The a in a word's weight a / (a + its share of the corpus).")
    components: int = Field(1, ge=0, description="Directions common to all documents that are removed.")
    binary: bool | None = Field(
        None, description="Whether the file is in word2vec's binary format. Default: if it is named `.bin`, `.bin.gz`."
    )
    max_file_terms: int = Field(
        400_000, ge=0, description="The file's first so many words are kept for new text, besides the corpus's own."
    )

    @field_validator("vectors")
    @classmethod
    def _holds_no_secret(cls, given: str) -> str:
        refuse_credentials(given)
        return given

    def builds_on(self) -> str | None:
        return self.vectors if self.vectors in WORD_MODELS else None

    def identity(self) -> dict[str, Any]:
        if self.builds_on():
            return super().identity()
        from distmodels.models.sif.pretrained import VectorFile

        return super().identity() | VectorFile(self).identity()
