"""A word's vector is P(term | topic) for each topic, and a document's is its mixture of topics."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from distmodels.errors import UserError
from distmodels.models.base import DocumentModel, WordModel, top_rows

if TYPE_CHECKING:
    from distmodels.matrices.documents import Documents
    from distmodels.models.lda.topics import Topics

_HIGHLIGHTS = 4


class Lda(WordModel, DocumentModel):
    rotates: ClassVar[bool] = False

    @property
    def topic_ids(self) -> np.ndarray:
        """The lasting label of each column of the vectors."""
        return self.state["ids"]

    @property
    def shares(self) -> np.ndarray:
        """Each topic's share of the corpus's tokens."""
        return self.state["totals"] / self.state["totals"].sum()

    @property
    def prior(self) -> np.ndarray:
        """The Dirichlet prior on a document's mixture."""
        return self.state["prior"]

    @cached_property
    def _topics(self) -> "Topics":
        from distmodels.kernels.lanes import aligned_copy
        from distmodels.models.lda.topics import Topics, padded_vector

        return Topics(aligned_copy(self.vectors), np.ones(len(self.prior)), 0.0, padded_vector(self.prior))

    def infer(self, documents: "Documents") -> dict[str, Any]:
        from distmodels.matrices.documents import row_sums
        from distmodels.models.lda.rows import from_counts
        from distmodels.models.lda.topics import CLOSELY

        counts = documents.counts(self.state["positions"], content_only=True)
        rows = from_counts(counts, self.settings.weighting, self.state)
        mixtures = self._topics.mixtures(rows, CLOSELY)[:, : len(self.prior)]
        vectors = mixtures / mixtures.sum(axis=1, keepdims=True)
        return {"n_tokens": row_sums(counts["indptr"], counts["counts"]), "vector": vectors}

    def topics(self, n_terms: int = 10, relevance: float = 1.0) -> list[dict[str, Any]]:
        """Each topic's id, share, coherence, top terms and their probabilities, in the order of the vectors.

        Terms rank by P(term | topic) at `relevance` 1, and by its ratio to P(term) at 0 (Sievert and Shirley 2014).
        """
        if not 0 <= relevance <= 1:
            raise UserError(f"relevance must be between 0 and 1, not {relevance}. Try 0.6.")
        if n_terms < 1:
            raise UserError(f"A topic is shown with at least 1 term, not {n_terms}.")
        scores = self.vectors
        if relevance < 1:
            scores = scores / (scores @ self.shares.astype(np.float32))[:, None] ** (1 - relevance)
        return [
            {
                "topic_id": int(self.topic_ids[topic]),
                "share": float(share),
                "coherence": float(self.state["coherence"][topic]),
                "top_terms": self.terms_at(rows),
                "top_weights": self.vectors[rows, topic].tolist(),
            }
            for topic, (share, rows) in enumerate(zip(self.shares, top_rows(scores, n_terms), strict=True))
        ]

    def tables(self) -> dict[str, pa.Table]:
        return {"topics": pa.Table.from_pylist(self.topics(20))}

    def highlights(self) -> list[str]:
        # The largest topics tend to be the vaguest, and the most coherent ones tiny.
        telling = sorted(self.topics(7), key=lambda topic: -topic["coherence"] * topic["share"] ** 0.5)[:_HIGHLIGHTS]
        return [f"topic {t['topic_id']} ({t['share']:.0%}): {', '.join(t['top_terms'])}" for t in telling]


MODEL = Lda
