"""Weights for document-term counts. A scheme is a function of the count, a factor for each term, and a norm.

| scheme     | count c becomes                   | term factor                        | rows        |
| count      | c                                 | 1                                  |             |
| tfidf      | c                                 | 1 + ln((1 + N) / (1 + df))         | unit length |
| sublinear  | 1 + ln c                          | the same                           | unit length |
| bm25       | c(k + 1) / (c + k(1 - b + b L/L̄)) | ln(1 + (N - df + ½) / (df + ½))    |             |
| logentropy | ln(1 + c)                         | 1 + Σ p ln p / ln N, p = c / Σ c   | unit length |
| textbook   | c / L                             | ln(N / df)                         |             |
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distmodels.kernels.sparse import scale_rows
from distmodels.matrices.documents import row_sums
from distmodels.matrices.settings import Weighting
from distmodels.storage.arrays import Arrays

_BM25_K, _BM25_B = 1.2, 0.75


def entropy_sums(rows: Arrays, n_terms: int) -> np.ndarray:
    """Σ c ln c for each term, which only log-entropy needs. Blocks add up."""
    return np.bincount(rows["indices"], rows["counts"] * np.log(rows["counts"]), n_terms)


def term_weights(
    scheme: Weighting, n_docs: int, counts: np.ndarray, doc_counts: np.ndarray, entropy: np.ndarray | None = None
) -> Arrays:
    """All that `weigh` needs to know of the corpus. A model stores it, so that new documents are weighed alike."""
    if scheme == "count":
        factors = np.ones(len(counts))
    elif scheme == "bm25":
        factors = np.log1p((n_docs - doc_counts + 0.5) / (doc_counts + 0.5))
    elif scheme == "logentropy":
        assert entropy is not None
        factors = np.maximum(0, 1 + (entropy / counts - np.log(counts)) / np.log(max(n_docs, 2)))
    elif scheme == "textbook":
        factors = np.log(n_docs / doc_counts)
    else:
        factors = 1 + np.log((1 + n_docs) / (1 + doc_counts))
    return {"term_factors": factors, "mean_length": np.array(counts.sum() / n_docs)}


def weigh(rows: Arrays, scheme: Weighting, weights: Mapping[str, Any]) -> Arrays:
    """The CSR rows with float32 `values` in place of their counts."""
    indptr, values = rows["indptr"], rows["counts"].astype(np.float32)
    if scheme == "sublinear":
        values = 1 + np.log(values)
    elif scheme == "logentropy":
        values = np.log1p(values)
    elif scheme in ("bm25", "textbook"):
        lengths = np.repeat(row_sums(indptr, rows["counts"]), np.diff(indptr))
        if scheme == "bm25":
            values *= (_BM25_K + 1) / (values + _BM25_K * (1 - _BM25_B + _BM25_B * lengths / weights["mean_length"]))
        else:
            values /= lengths
    scale_rows(indptr, rows["indices"], values, weights["term_factors"], scheme in ("tfidf", "sublinear", "logentropy"))
    return {"indptr": indptr, "indices": rows["indices"], "values": values}
