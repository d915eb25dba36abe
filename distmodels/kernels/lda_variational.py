"""LDA's uncollapsed E-steps: variational Bayes (Hoffman et al. 2010), and the plain EM that scores any topic model.

Documents are CSR rows (indptr, indices, float32 values). Matrices have a column for each topic, padded to LANES.
"""

from typing import Any

import numpy as np

from distmodels.kernels.functions import exp
from distmodels.kernels.jit import inlined, kernel
from distmodels.kernels.lanes import LANES, add_scaled_row, dot_rows, load, store

_F, _U = np.float32, np.uint64


@inlined
def _exp_digamma(x: Any) -> Any:
    """exp ψ(x), from ψ(x) = ψ(x + 3) - 1/x - 1/(x + 1) - 1/(x + 2). Held above 1e-10, so that products stay normal."""
    y = x + _F(2.5)
    steps = _F(1) / x + _F(1) / (x + _F(1)) + _F(1) / (x + _F(2))
    return max((y + _F(1 / 24) / y) * exp(-steps), _F(1e-10))


@inlined
def _pull(
    indices: np.ndarray, values: np.ndarray, start: int, end: int, table: np.ndarray, weights: Any, pulls: Any
) -> None:
    """pulls[0] = Σ value * table[term] / (table[term] · weights[0]), over a document's cells."""
    for topic in range(table.shape[1]):
        pulls[0, topic] = 0
    for cell in range(_U(start), _U(end)):
        add_scaled_row(pulls, 0, values[cell] / dot_rows(table, indices[cell], weights, 0), table, indices[cell])


@kernel
def expected_topics(counts: np.ndarray, totals: np.ndarray, term_prior: float, table: np.ndarray) -> None:
    """Overwrite `table` with exp E[log P(term | topic)] under Dirichlet(counts + term_prior), for the given topics."""
    scales = np.zeros(table.shape[1], _F)
    for topic in range(len(totals)):
        scales[topic] = 1 / _exp_digamma(_F(totals[topic] + term_prior * len(counts)))
    for term in range(len(counts)):
        for topic in range(table.shape[1]):
            table[term, topic] = _exp_digamma(counts[term, topic] + _F(term_prior)) * scales[topic]


@kernel
def add_variational_counts(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
    max_rounds: int,
    tolerance: float,
    scale: float,
    counts: np.ndarray,
    usage: np.ndarray,
) -> None:
    """Add `scale` times the documents' expected term-topic counts to `counts`, and their topic shares to `usage`."""
    width = table.shape[1]
    weights, pulls, tokens = np.empty((1, width), _F), np.empty((1, width), _F), np.empty(width, _F)
    for doc in range(len(indptr) - 1):
        start, end = indptr[doc], indptr[doc + 1]
        length = values[start:end].sum()
        for topic in range(width):
            tokens[topic] = length / width
        for number in range(max_rounds):
            for topic in range(width):
                weights[0, topic] = _exp_digamma(tokens[topic] + prior[topic] + _F(1e-6)) if number else _F(1)
            _pull(indices, values, start, end, table, weights, pulls)
            moved = _F(0)
            for topic in range(width):
                moved += abs(weights[0, topic] * pulls[0, topic] - tokens[topic])
                tokens[topic] = weights[0, topic] * pulls[0, topic]
            if number and moved <= tolerance * length:
                break
        for cell in range(_U(start), _U(end)):
            share = _F(scale) * values[cell] / dot_rows(table, indices[cell], weights, 0)
            for lane in range(0, width, LANES):
                at = np.int64(indices[cell]) * width + lane
                store(counts, at, load(counts, at) + load(table, at) * (share * load(weights, lane)))
        for topic in range(width):
            usage[topic] += tokens[topic] / (length + 1e-30)


@kernel
def fit_mixtures(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    term_topic: np.ndarray,
    prior: np.ndarray,
    n_rounds: int,
    mixtures: np.ndarray,
) -> None:
    """From the given `mixtures`, repeat: mixture = prior + the tokens that it assigns to each topic."""
    pulls = np.empty((1, term_topic.shape[1]), _F)
    for doc in range(len(indptr) - 1):
        mixture = mixtures[doc : doc + 1]
        for _ in range(n_rounds):
            _pull(indices, values, indptr[doc], indptr[doc + 1], term_topic, mixture, pulls)
            for topic in range(len(prior)):
                mixture[0, topic] = prior[topic] + mixture[0, topic] * pulls[0, topic]
