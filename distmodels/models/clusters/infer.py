"""A document belongs to the centre nearest to its vector at unit length."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from distmodels.models.base import DocumentModel, highest

if TYPE_CHECKING:
    from distmodels.matrices.documents import Documents


def assign(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each vector's row in `centres`, or -1 for a zero vector."""
    from distmodels.kernels.directions import nearest_centres
    from distmodels.kernels.lanes import aligned_copy

    return nearest_centres(aligned_copy(vectors), aligned_copy(centres))


def document_vectors(base: Any, documents: "Documents") -> tuple[np.ndarray, np.ndarray]:
    """Each document's number of known terms, and its vector. With no term it is zero, and not LDA's prior."""
    columns = base.infer(documents)
    return columns["n_tokens"], columns["vector"] * (columns["n_tokens"] > 0)[:, None]


class Clusters(DocumentModel):
    """state["top_rows"] lists each cluster's most telling terms, and "top_scores" is 0 where they run out."""

    answer_column: ClassVar[str] = "cluster"

    @property
    def centres(self) -> np.ndarray:
        """A row for each of `clusters()`, in the space of the base model's document vectors."""
        return self.state["centres"]

    def infer(self, documents: "Documents") -> dict[str, Any]:
        n_tokens, vectors = document_vectors(self.base, documents)
        nearest = assign(vectors, self.centres)
        return {"n_tokens": n_tokens, "cluster": pa.array(self.state["ids"][nearest], mask=nearest < 0)}

    def transform(self, texts: Iterable[Any]) -> np.ndarray:
        """Each text's cluster id, or None if it has no known term. The array holds objects, so that ids stay whole."""
        return np.array(self.infer(self.read(texts))["cluster"].to_pylist(), object)

    def clusters(self, n_terms: int = 10) -> list[dict[str, Any]]:
        """In order of id: each cluster's share of the clustered documents, and up to 100 terms that set it apart."""
        state = self.state
        return [
            {
                "cluster_id": int(cluster_id),
                "share": float(size / state["sizes"].sum()),
                "top_terms": [self.terms[rows[at]] for at in highest(scores, n_terms) if scores[at] > 0],
            }
            for cluster_id, size, rows, scores in zip(
                state["ids"], state["sizes"], state["top_rows"], state["top_scores"], strict=True
            )
        ]

    def tables(self) -> dict[str, pa.Table]:
        schema = pa.schema({"cluster_id": pa.int32(), "share": pa.float64(), "top_terms": pa.list_(pa.string())})
        return {"clusters": pa.Table.from_pylist(self.clusters(20), schema)}

    def highlights(self) -> list[str]:
        largest = sorted(self.clusters(6), key=lambda entry: -entry["share"])[:3]
        return [f"{entry['cluster_id']} ({entry['share']:.0%}): {', '.join(entry['top_terms'])}" for entry in largest]


MODEL = Clusters
