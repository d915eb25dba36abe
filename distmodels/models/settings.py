"""What every model's settings tell the plan."""

from typing import ClassVar, Literal

from pydantic import Field

from distmodels.settings import Settings

Need = Literal["topic_terms", "dtm", "streams", "cooccurrence", "labels"]


class ModelSettings(Settings):
    needs: ClassVar[tuple[Need, ...]] = ()

    def builds_on(self) -> str | None:
        """The model that this one is computed from, and that it needs beside it to `transform`."""
        return None

    def memory_needed(self, n_terms: int) -> int:
        """Bytes in one worker, for a vocabulary of this size. A run that cannot fit is refused before it trains."""
        return 0


class WordVectorSettings(ModelSettings):
    dim: int = Field(100, ge=1, le=4096, description="The length of a vector.")
    vectors: Literal["sum", "row", "concat"] = Field(
        "sum", description="Publish row + column vectors, the row vectors alone, or the two side by side."
    )
