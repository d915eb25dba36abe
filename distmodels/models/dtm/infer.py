from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from distmodels.matrices.settings import Weighting
from distmodels.models.base import DocumentModel
from distmodels.models.matrix import LabelledMatrix, read_rows
from distmodels.models.settings import ModelSettings, Need
from distmodels.storage.tables import list_column

if TYPE_CHECKING:
    from distmodels.matrices.documents import Documents


class Published(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ("topic_terms",)


class PublishedDtm(DocumentModel):
    documents_path: ClassVar[str] = ""

    def infer(self, documents: "Documents") -> dict[str, Any]:
        from distmodels.kernels.counting import look_up

        rows = documents.counts(self.state["positions"], content_only=True)
        term_ids = look_up(self.own_vocabulary.term_ids.copy(), rows["indices"])
        return {
            "term_ids": list_column(rows["indptr"], term_ids),
            "counts": list_column(rows["indptr"], rows["counts"]),
        }

    def transform(self, texts: Any) -> Any:
        """The texts' counts, as a sparse array with a column for each of `terms`."""
        from distmodels.matrices.documents import as_scipy

        return as_scipy(self.read(texts).counts(self.state["positions"], content_only=True), len(self.terms))

    def matrix(self, weighting: Weighting = "count") -> LabelledMatrix:
        from distmodels.matrices.documents import as_scipy
        from distmodels.matrices.weighting import entropy_sums, term_weights, weigh

        table, rows = read_rows(self.folder, "term_ids", "counts", self.own_vocabulary)
        n_terms, values = len(self.terms), "counts"
        if weighting != "count":
            counts, doc_counts = (np.bincount(rows["indices"], by, n_terms) for by in (rows["counts"], None))
            weights = term_weights(weighting, len(table), counts, doc_counts, entropy_sums(rows, n_terms))
            rows, values = weigh(rows, weighting, weights), "values"
        ids: pa.ChunkedArray = table["id"]
        return LabelledMatrix(as_scipy(rows, n_terms, values).sorted_indices(), ids.to_pylist(), self.terms)


MODEL = PublishedDtm
