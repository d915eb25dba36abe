"""A document's vector is the weighted mean of its words' vectors, less its part along the stored common directions.

Vectors from a file are in the state: "word_vectors", and for each of "spellings" its row in "spelling_rows".
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from distmodels.matrices.vocabulary import Vocabulary
from distmodels.models.base import DocumentModel
from distmodels.models.packing import unpacked

if TYPE_CHECKING:
    from distmodels.matrices.documents import Documents


class Sif(DocumentModel):
    @property
    def components(self) -> np.ndarray:
        """The directions that are removed, one a row."""
        return self.state["components"]

    @cached_property
    def _word_vectors(self) -> np.ndarray:
        return self.base.state["vectors"] if self.base else self.state["word_vectors"]

    @cached_property
    def _weighted_vectors(self) -> np.ndarray:
        from distmodels.kernels.lanes import aligned_copy

        table = aligned_copy(self._word_vectors)
        table *= self.state["weights"][:, None]
        return table

    @cached_property
    def _spellings(self) -> Vocabulary:
        return Vocabulary(pa.table({"term": unpacked(self.state["spellings"])}))

    def _counts(self, documents: "Documents") -> tuple[np.ndarray, ...]:
        """CSR counts by row of the word vectors. A file may know words that the vocabulary does not."""
        if self.base:
            rows = documents.counts(self.state["positions"])
            return rows["indptr"], rows["indices"], rows["counts"]
        from distmodels.kernels.counting import count_by_document

        words, n_rows = documents.words, len(self._word_vectors)
        row_of = np.append(self.state["spelling_rows"], n_rows).astype(np.uint32)
        return count_by_document(words.ids, words.offsets, row_of[self._spellings.positions_of(words.terms)], n_rows)

    def weighted_means(self, documents: "Documents") -> tuple[np.ndarray, np.ndarray]:
        """Each document's number of known words, and its padded vector before any direction is removed."""
        from distmodels.kernels.lanes import aligned_zeros
        from distmodels.kernels.sparse import add_product
        from distmodels.matrices.documents import row_sums

        indptr, indices, counts = self._counts(documents)
        n_tokens = row_sums(indptr, counts)
        means = aligned_zeros((len(documents), self._weighted_vectors.shape[1]))
        add_product(indptr, indices, counts.astype(np.float32), self._weighted_vectors, means)
        means /= np.maximum(1, n_tokens).astype(np.float32)[:, None]
        return n_tokens, means

    def infer(self, documents: "Documents") -> dict[str, Any]:
        from distmodels.kernels.directions import remove_directions
        from distmodels.kernels.lanes import aligned_copy

        n_tokens, vectors = self.weighted_means(documents)
        remove_directions(vectors, aligned_copy(self.components))
        return {"n_tokens": n_tokens, "vector": np.ascontiguousarray(vectors[:, : self.components.shape[1]])}

    def highlights(self) -> list[str]:
        source = f"{self.base.name}'s vectors" if self.base else f"{len(self.state['weights']):,} pretrained vectors"
        return [f"{self.metrics['dim']} dimensions from {source}, covering {self.metrics['coverage']:.1%} of the text"]


MODEL = Sif
