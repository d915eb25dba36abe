"""Making one model of the changes that several shards made to the same one.

Adding the changes overshoots for a common word, which every shard has already moved all the way. Averaging them starves
a rare one. Near its optimum a vector closes a share 1 - exp(-h) of its gap along each axis of the loss's curvature,
where h is that curvature times the learning rate times its visits. S shards one after another would have closed
1 - exp(-Sh), so the sum of their changes is weighted by (1 - exp(-Sh)) / (S (1 - exp(-h))): 1 for a rare word, and
1 / S for a common one. The curvature is that of the vectors on the other side, and so is the same for all words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distmodels.kernels.word2vec import add_to_rows

_ROWS_AT_ONCE = 1024
# A word that keeps to a few neighbours has a far steeper loss than the average, and would overshoot without end.
_LONGEST_MOVE = 1.5


class Update(NamedTuple):
    """What some shards did to the rows, or to the columns. All but `terms` add up."""

    terms: np.ndarray
    changes: np.ndarray
    visits: np.ndarray  # (len(terms), 2): each shard's number of them, and its square
    curvature: np.ndarray  # (width, width), times the learning rate, for one visit
    n_shards: int


Result = tuple[Update, Update, np.ndarray]  # for the rows and the columns; and the loss as a sum and a count


def _add_updates(n_terms: int, updates: Sequence[Update]) -> Update:
    changes = np.zeros((n_terms, updates[0].changes.shape[1]), np.float32)
    visits = np.zeros((n_terms, 2), np.float32)
    for update in updates:
        add_to_rows(changes, update.terms, update.changes)
        add_to_rows(visits, update.terms, update.visits)
    curvature = np.sum([update.curvature for update in updates], axis=0)
    return Update(np.arange(n_terms), changes, visits, curvature, sum(update.n_shards for update in updates))


def add_results(n_terms: int, results: list[Result]) -> Result:
    rows, columns, losses = zip(*results, strict=True)
    return _add_updates(n_terms, rows), _add_updates(n_terms, columns), np.sum(losses, axis=0)


def merge(before: dict[str, np.ndarray], updates: list[Update]) -> dict[str, np.ndarray]:
    total = _add_updates(len(before["vectors"]), updates)
    changes = total.changes
    if total.n_shards > 1 and np.isfinite(total.curvature).all():  # a model that diverged is refused later
        strengths, axes = (part.astype(np.float32) for part in np.linalg.eigh(total.curvature / total.n_shards))
        for start in range(0, len(changes), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            visits, squares = total.visits[block].T[:, :, None]
            n_shards = np.maximum(1, visits**2 / np.maximum(1, squares))  # fewer, where visits were uneven
            exponents = -np.maximum(visits * strengths, 1e-6)
            weights = np.expm1(exponents) / (n_shards * np.expm1(exponents / n_shards))
            moves = changes[block] @ axes * weights
            moves *= _LONGEST_MOVE / np.maximum(_LONGEST_MOVE, np.linalg.norm(moves, axis=1, keepdims=True))
            changes[block] = moves @ axes.T
    changes += before["vectors"]
    return {"vectors": changes}
