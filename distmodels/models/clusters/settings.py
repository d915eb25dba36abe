from typing import ClassVar, Literal

from pydantic import Field

from distmodels.models.settings import ModelSettings, Need


class ClustersSettings(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ("dtm",)

    vectors: Literal["lsa", "lda", "sif"] = Field("lsa", description="The model whose document vectors are clustered.")
    k: int = Field(20, ge=1, le=2000, description="Clusters to find; lowered if there are fewer distinct documents.")
    max_iterations: int = Field(100, ge=1, description="The most passes of k-means over all documents.")

    def builds_on(self) -> str:
        return self.vectors

    def memory_needed(self, n_terms: int) -> int:
        return 32 * self.k * min(n_terms, 20_000)  # sparse counts: a cluster has few of a large vocabulary's terms
