from typing import ClassVar

from pydantic import Field

from distmodels.models.settings import Need, WordVectorSettings


class PpmiSettings(WordVectorSettings):
    needs: ClassVar[tuple[Need, ...]] = ("cooccurrence",)

    smoothing: float = Field(0.75, gt=0, le=1, description="Context counts are raised to this power; 1 is plain PMI.")
    power: float = Field(0.5, ge=0, le=1, description="Singular vectors are scaled by their value to this power.")
    tolerance: float = Field(
        1e-2, ge=1e-8, le=0.5, description="Relative residual to reach. Singular values are within half of it."
    )

    def memory_needed(self, n_terms: int) -> int:
        from distmodels.linalg.sizes import memory_needed

        return memory_needed(n_terms, self.dim)
