"""With A ≈ UΣVᵀ, a word's vector is its row of VΣ and a document's is its weighted counts times V, which is UΣ."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from distmodels.errors import UserError
from distmodels.models.base import DocumentModel, WordModel, top_rows

if TYPE_CHECKING:
    from distmodels.matrices.documents import Documents


class Lsa(WordModel, DocumentModel):
    rotates: ClassVar[bool] = False

    @property
    def singular_values(self) -> np.ndarray:
        return self.state["singular_values"]

    @property
    def explained_variance_ratio(self) -> np.ndarray:
        """Each component's share of the documents' total variance, as in scikit-learn's TruncatedSVD."""
        return self.state["explained_variance_ratio"]

    @cached_property
    def components(self) -> np.ndarray:
        """V, with a row for each term."""
        return self.vectors / self.singular_values.astype(np.float32)

    @property
    def rotation(self) -> np.ndarray:
        """R such that vectors @ R, for words or documents, lie closest to the parent version's."""
        if "rotation" not in self.state:
            raise UserError(f"lsa in version {self.version} was trained cold, so it has no parent to rotate onto.")
        return self.state["rotation"]

    @cached_property
    def _padded_components(self) -> np.ndarray:
        from distmodels.kernels.lanes import aligned_copy

        return aligned_copy(self.components)

    def infer(self, documents: "Documents") -> dict[str, Any]:
        from distmodels.kernels.lanes import aligned_zeros
        from distmodels.kernels.sparse import add_product
        from distmodels.matrices.documents import row_sums
        from distmodels.matrices.weighting import weigh

        rows = documents.counts(self.state["positions"], content_only=True)
        weighted = weigh(rows, self.settings.weighting, self.state)
        vectors = aligned_zeros((len(documents), self._padded_components.shape[1]))
        add_product(rows["indptr"], rows["indices"], weighted["values"], self._padded_components, vectors)
        n_tokens = row_sums(rows["indptr"], rows["counts"])
        return {"n_tokens": n_tokens, "vector": np.ascontiguousarray(vectors[:, : len(self.singular_values)])}

    def reconstruct(self, texts: Iterable[Any], rank: int | None = None) -> np.ndarray:
        """The texts' weighted term rows as the first `rank` components see them: (n_texts, len(terms))."""
        return self.transform(texts)[:, :rank] @ self.components[:, :rank].T

    def concepts(self, n_terms: int = 10) -> list[dict[str, Any]]:
        """For each component, its singular value and the terms that load on it most, in either direction."""
        top = top_rows(np.abs(self.vectors), n_terms)
        return [
            {
                "component": number,
                "singular_value": float(value),
                "explained_variance_ratio": float(self.explained_variance_ratio[number]),
                "top_terms": self.terms_at(rows),
                "top_weights": (self.vectors[rows, number] / np.float32(value)).tolist(),
            }
            for number, (value, rows) in enumerate(zip(self.singular_values, top, strict=True))
        ]

    def tables(self) -> dict[str, pa.Table]:
        return {"components": pa.Table.from_pylist(self.concepts(20))}

    def highlights(self) -> list[str]:
        return [f"{self.metrics['dim']} components explain {self.metrics['explained_variance']:.1%} of the variance"]


MODEL = Lsa
