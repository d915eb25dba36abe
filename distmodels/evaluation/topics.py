"""A topic model on held-out text: document-completion perplexity, NPMI and diversity."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from distmodels.evaluation.scores import Score
from distmodels.matrices.documents import Documents
from distmodels.models.base import top_rows
from distmodels.models.lda import scoring
from distmodels.storage.arrays import Arrays


def _as_rows(documents: list[np.ndarray]) -> Arrays:
    """With a cell for each token."""
    indices = np.concatenate(documents)
    return {"indptr": np.cumsum([0, *map(len, documents)]), "indices": indices, "counts": np.ones(len(indices), "i4")}


def _known_tokens(lda: Any, documents: Documents) -> list[np.ndarray]:
    """Each document's terms in their order, as the model's rows."""
    tokens = lda.analyzer.features(documents.words).content_only()
    rows = lda.own_vocabulary.positions_of(tokens.terms)[tokens.ids]
    known = np.flatnonzero(rows < len(lda.own_vocabulary))
    return np.split(rows[known], np.searchsorted(known, tokens.offsets[1:-1]))


def topic_scores(lda: Any, test: str, batches: Iterable[tuple[Documents, Any]]) -> list[Score]:
    """A document is covered if it has two known tokens: one to fit its mixture on, and one to predict."""
    # One generator deals every document in turn, so the halves do not depend on how the corpus is cut into files.
    random = np.random.default_rng(0)
    top = top_rows(lda.vectors, scoring.COHERENCE_TERMS)
    pairs = np.zeros((*top.shape, top.shape[1]), np.int64)
    log_likelihood, n_tokens, n_covered, n_docs = 0.0, 0, 0, 0
    for documents, _ in batches:
        shuffled = [random.permutation(tokens) for tokens in _known_tokens(lda, documents) if len(tokens) > 1]
        n_covered, n_docs = n_covered + len(shuffled), n_docs + len(documents)
        if shuffled:
            seen = _as_rows([tokens[: -(len(tokens) // 2)] for tokens in shuffled])
            unseen = _as_rows([tokens[-(len(tokens) // 2) :] for tokens in shuffled])
            log_likelihood += scoring.completion_log_likelihood(seen, unseen, lda.vectors)
            n_tokens += len(unseen["indices"])
            pairs += scoring.pair_counts(_as_rows(shuffled), top, len(lda.vectors))
    figures = {
        "perplexity": float(np.exp(-log_likelihood / n_tokens)) if n_covered else None,
        "npmi": float(scoring.npmi_of(pairs, n_covered).mean()) if n_covered else None,
        "diversity": len(np.unique(top)) / top.size,
    }
    return [Score(test, measure, lda.name, figure, n_covered, n_docs) for measure, figure in figures.items()]
