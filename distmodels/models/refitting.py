"""Which terms a warm start of Swivel or GloVe trains again, while the other vectors stay as they are.

A little more text says little about most terms. So a warm start counts and fits only the rows of terms that are new,
of those whose use has changed far more than the corpus, and of those whose turn it is. The turns go round with the
amount of changed text, so that no vector falls far behind.
"""

from typing import Any

import numpy as np

from distmodels.matrices.cooccurrence import Cooccurrence
from distmodels.matrices.streams import word_positions
from distmodels.models.settings import warm_effort
from distmodels.models.training import Training

LEAST_TOKENS = 1_000_000  # with fewer, training every term costs next to nothing
# The few terms that make up this much of the text cost the most to count, and have the least left to learn.
_COMMON_SHARE, _COMMON_SPEED = 0.6, 0.25
_OWN_CHANGE = 0.1  # of a term's count, beyond the corpus's
_MOST_TERMS = 0.6  # past this share, moving both sides at once is cheaper
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread consecutive ids evenly round the circle


def turn_reached(training: Training[Any]) -> float:
    """How many times the warm starts so far have gone round the circle of terms."""
    if not training.is_warm:
        return 0.0
    return training.previous.info.get("turn", 0.0) + warm_effort(training.changed_share)


def _due(training: Training[Any], positions: np.ndarray) -> np.ndarray:
    vocabulary, previous, share = training.version.vocabulary, training.previous, training.changed_share
    here, there = training.shared_terms(positions)
    counts, earlier = vocabulary.counts[positions], np.zeros(len(positions), np.int64)
    # A term that had no neighbour was never trained, and counts as new.
    earlier[here] = (previous.own_vocabulary.counts * previous.vectors.any(axis=1))[there]
    speeds = np.where(np.cumsum(counts) < _COMMON_SHARE * counts.sum(), _COMMON_SPEED, 1)
    behind = (speeds * turn_reached(training) - vocabulary.term_ids[positions] * _GOLDEN) % 1
    has_turn = behind < speeds * warm_effort(share)
    # One occurrence more or less is not yet a change, however rare the term.
    has_changed = np.abs(counts - earlier) > np.maximum((share + _OWN_CHANGE) * counts, earlier > 0)
    return has_turn | has_changed


def matrix_to_fit(training: Training[Any]) -> Cooccurrence:
    corpus, rows = training.corpus, None
    if training.is_warm and corpus.statistics["tokens"] >= LEAST_TOKENS:
        is_due = _due(training, word_positions(corpus.vocabulary))
        if is_due.mean() <= _MOST_TERMS:
            rows = np.flatnonzero(is_due)
    matrix = corpus.cooccurrence if rows is None else corpus.cooccurrence_rows(rows)
    matrix.require_pairs(training.name)
    return matrix
