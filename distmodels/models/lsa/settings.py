from typing import ClassVar

from pydantic import Field

from distmodels.matrices.settings import Weighting
from distmodels.models.settings import ModelSettings, Need


class LsaSettings(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ("dtm",)

    dim: int = Field(100, ge=1, le=4096, description="Singular vectors to keep; lowered to the matrix's rank.")
    weighting: Weighting = Field("tfidf", description="How counts are weighted. `tfidf` is scikit-learn's default.")
    tolerance: float = Field(
        1e-2, ge=1e-8, le=0.5, description="Relative residual to reach. Singular values are within half of it."
    )

    def memory_needed(self, n_terms: int) -> int:
        from distmodels.linalg.sizes import memory_needed

        return memory_needed(n_terms, self.dim)
