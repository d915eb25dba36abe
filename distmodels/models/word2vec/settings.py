from typing import ClassVar, Literal

from pydantic import Field

from distmodels.models.settings import Need, WordVectorSettings


class Word2vecSettings(WordVectorSettings):
    needs: ClassVar[tuple[Need, ...]] = ("streams",)

    method: Literal["skipgram", "cbow"] = Field(
        "skipgram", description="Predict a word from each of its neighbours, or from their mean."
    )
    window: int = Field(10, ge=1, le=100, description="The most words on each side, counted after subsampling.")
    epochs: int | None = Field(
        None, ge=1, le=10_000, description="Passes over the text. Default: 5, and more below 25 million tokens."
    )
    learning_rate: float = Field(0.04, gt=0, le=1, description="At the start. It falls to zero in a straight line.")
    sample: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Words commoner than this are subsampled; 1 keeps all. Default: 1e-4, or 1 / terms if larger.",
    )
    shards: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="Slices of text trained at once and then merged; it caps the useful workers. Default: by size.",
    )

    def memory_needed(self, n_terms: int) -> int:
        # Rows and columns before and after a merge, a shard's copies, and the changes that wait to be added.
        n_tables, slice_bytes = 12, 150 << 20
        return n_tables * n_terms * (self.dim + 15) * 4 + slice_bytes
