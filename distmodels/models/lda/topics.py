"""A topic model as one task holds it, and what the task can do with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distmodels.kernels import lda
from distmodels.kernels.lanes import aligned_copy, aligned_zeros
from distmodels.models.lda.rows import csr, n_rows
from distmodels.storage.arrays import Arrays

# How far a document's mixture is refined: the most rounds, and the share of its tokens that may still be moving.
ROUGHLY = (4, 0.05)
CLOSELY = (30, 0.005)


def padded_vector(values: np.ndarray) -> np.ndarray:
    return aligned_copy(np.asarray(values, np.float32)[None])[0]


def _workspace(rows: Arrays, width: int) -> np.ndarray:
    return aligned_zeros((int(np.diff(rows["indptr"]).max(initial=0)) + 2 * lda.GROUP + 1, width))


@dataclass
class Topics:
    """P(term | topic) is proportional to counts + term_prior. Every array is padded with zeros beyond the topics."""

    counts: np.ndarray
    totals: np.ndarray  # of the columns, in float64
    term_prior: float
    prior: np.ndarray  # on a document's mixture

    @classmethod
    def matching(cls, counts: np.ndarray, term_counts: np.ndarray, term_prior: float, prior: np.ndarray) -> Self:
        """Takes over the padded `counts`, and scales each row to the corpus's own count of the term."""
        totals = lda.match_term_counts(counts, term_counts, padded_vector(prior > 0))
        return cls(counts, totals, term_prior, padded_vector(prior))

    @property
    def n_topics(self) -> int:
        return int(np.count_nonzero(self.prior))

    @property
    def scales(self) -> np.ndarray:
        return padded_vector(1 / (self.totals[: self.n_topics] + self.term_prior * len(self.counts)))

    def mixtures(self, rows: Arrays, effort: tuple[int, float] = ROUGHLY) -> np.ndarray:
        """For each document, the prior plus its expected tokens in each topic."""
        mixtures, work = aligned_zeros((n_rows(rows), len(self.prior))), _workspace(rows, len(self.prior))
        lda.infer_mixtures(*csr(rows), self.counts, self.term_prior, self.scales, self.prior, *effort, mixtures, work)
        return mixtures

    def score(self, seen: Arrays, unseen: Arrays) -> np.ndarray:
        """The four sums of `score_mixtures`, for predicting one half of each document from the other."""
        mixtures = self.mixtures(seen)
        return np.array(
            lda.score_mixtures(*csr(unseen), self.counts, self.term_prior, self.scales, self.prior, mixtures)
        )

    def loss(self, seen: Arrays, unseen: Arrays) -> float:
        return loss_of(self.score(seen, unseen))

    def learn(self, rows: Arrays, horizon: float, n_passes: int) -> np.ndarray:
        """Update the counts online; they end on a larger scale. Returns the sum of the documents' topic shares."""
        usage, work = np.zeros(len(self.prior)), _workspace(rows, len(self.prior))
        lda.learn_online(
            *csr(rows),
            self.counts,
            self.totals,
            self.term_prior,
            self.prior,
            *ROUGHLY,
            float(horizon),
            n_passes,
            usage,
            work,
        )
        return usage


def loss_of(score: np.ndarray) -> float:
    """Nats a token: the logarithm of the perplexity."""
    return float(-score[0] / score[1]) if score[1] else 0.0
