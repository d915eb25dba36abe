"""What every model's settings tell the plan."""

from typing import ClassVar, Literal

from pydantic import Field

from distmodels.settings import Settings

Need = Literal["topic_terms", "dtm", "streams", "cooccurrence", "labels"]
MATRIX_NEEDS: tuple[Need, ...] = ("dtm", "streams", "cooccurrence")  # those that a stage builds, in order


def warm_effort(changed_share: float, least: float = 0.0) -> float:
    """The share of a cold training that a warm start gets. Changing a quarter of the text is worth a whole one."""
    return min(1.0, max(least, 4 * changed_share))


class ModelSettings(Settings):
    needs: ClassVar[tuple[Need, ...]] = ()

    def stages_needed(self, is_warm: bool) -> tuple[Need, ...]:
        """The matrices to build before training starts."""
        return tuple(need for need in MATRIX_NEEDS if need in self.needs)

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


class TiledSettings(WordVectorSettings):
    """For the models that train on the co-occurrence matrix's tiles."""

    needs: ClassVar[tuple[Need, ...]] = ("cooccurrence",)

    epochs: int | None = Field(None, ge=1, description="Passes over the matrix. Default: chosen from its size.")
    grid: Literal[1, 2, 4, 8, 16, 32, 64, 128, 256] | None = Field(
        None,
        description="An epoch is grid × grid tasks, and `grid` of them run at once. Default: chosen from the size.",
    )

    def stages_needed(self, is_warm: bool) -> tuple[Need, ...]:
        # A warm start chooses for itself which rows to count.
        return () if is_warm else super().stages_needed(is_warm)

    def memory_needed(self, n_terms: int) -> int:
        # A task copies its two strips, and the worker holds those of the tasks before and after it.
        both_sides = 2 * 4 * n_terms * (self.dim + 16)
        return 8 * both_sides // max(self.grid or 4, 2)
