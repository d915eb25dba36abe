"""Scores for any topic model. `counts` is `Documents.counts` over the model's terms; `term_topic` is (n_terms, K).

Kernels are imported where they are used, so that listing topics starts quickly.
"""

from typing import Any

import numpy as np

COHERENCE_TERMS = 10
_EM_ROUNDS = 50


def pair_counts(counts: dict[str, Any], top: np.ndarray, n_terms: int) -> np.ndarray:
    """(K, n, n): the documents that hold both of two `top` terms of a topic. Parts of a corpus add up."""
    from distmodels.kernels.lda_rows import mark_documents

    terms = np.unique(top)
    slots = np.full(n_terms, len(terms), np.uint32)
    slots[terms] = np.arange(len(terms))
    marks = np.zeros((len(terms), len(counts["indptr"]) // 64 + 1), np.uint64)
    mark_documents(counts["indptr"], counts["indices"], slots, marks)
    pairs = np.empty((*top.shape, top.shape[1]), np.int64)
    for topic, rows in enumerate(slots[top]):
        pairs[topic] = np.bitwise_count(marks[rows, None] & marks[rows]).sum(axis=2)
    return pairs


def npmi_of(pairs: np.ndarray, n_docs: int) -> np.ndarray:
    """Each topic's mean NPMI over its `pair_counts`. A pair that shares no document scores -1."""
    first, second = np.triu_indices(pairs.shape[1], 1)
    chances = pairs / (n_docs + 1)
    joint = chances[:, first, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(joint / (chances[:, first, first] * chances[:, second, second])) / -np.log(joint)
    return np.where(joint > 0, scores, -1).sum(axis=1) / max(len(first), 1)


def completion_log_likelihood(
    seen: dict[str, Any], unseen: dict[str, Any], term_topic: np.ndarray, prior: float = 0.1
) -> float:
    """Of each document's `unseen` tokens, under the mixture that fits its `seen` ones.

    Every model is given the same `prior`, and its columns are scaled to sum to 1, so that any two can be compared.
    """
    from distmodels.kernels.lanes import aligned_copy
    from distmodels.kernels.lda import score_mixtures
    from distmodels.kernels.lda_variational import fit_mixtures
    from distmodels.models.lda.rows import csr, from_counts, n_rows

    chances = term_topic.astype(np.float32) + np.float32(1e-12)
    chances = aligned_copy(chances / chances.sum(axis=0, dtype=np.float64).astype(np.float32))
    is_topic = (np.arange(chances.shape[1]) < term_topic.shape[1]).astype(np.float32)
    priors, mixtures = is_topic * np.float32(prior), np.tile(is_topic, (n_rows(seen), 1))
    fit_mixtures(*csr(from_counts(seen)), chances, priors, _EM_ROUNDS, mixtures)
    return score_mixtures(*csr(from_counts(unseen)), chances, 0.0, is_topic, priors, mixtures)[0]
