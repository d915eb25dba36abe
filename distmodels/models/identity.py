"""Lasting ids for topics and clusters.

Matching the previous version is not enough, as a theme that arrives over many nights would take an id over unnoticed.
So each id also keeps its origin: the top terms of the group when it was given the id.
"""

from collections.abc import Mapping

import numpy as np

from distmodels.linalg.alignment import unit_rows
from distmodels.storage.arrays import Arrays

PROFILE_TERMS = 100
ORIGIN = ("origin_term_ids", "origin_weights")
_STILL_ALIKE = 0.5  # a cosine; where one theme displaces another, it is reached when the first is down to 37%


def lasting_ids(
    term_ids: np.ndarray,
    weights: np.ndarray,
    matches: np.ndarray,
    earlier: Mapping[str, np.ndarray],
    first_free_id: int,
    may_drift: np.ndarray | None = None,
) -> Arrays:
    """The "ids" and origins of groups whose top terms are the rows of `term_ids` and `weights`.

    `matches` has each group's place in `earlier`, the previous version's state, or -1.
    """
    padding = (0, 0), (0, PROFILE_TERMS - term_ids.shape[1])
    term_ids, weights = np.pad(term_ids, padding), np.pad(unit_rows(weights), padding)
    ids = np.full(len(matches), -1, np.int32)
    for group in np.flatnonzero(matches >= 0):
        if ORIGIN[0] in earlier:  # else the stored format has none, and the origin is now
            first_terms, first_weights = (earlier[name][matches[group]] for name in ORIGIN)
            cosine = weights[group] @ (term_ids[group, :, None] == first_terms) @ first_weights
            if cosine < _STILL_ALIKE and not (may_drift is not None and may_drift[group]):
                continue
            term_ids[group], weights[group] = first_terms, first_weights
        ids[group] = earlier["ids"][matches[group]]
    ids[ids < 0] = first_free_id + np.arange((ids < 0).sum())
    return {"ids": ids, ORIGIN[0]: term_ids, ORIGIN[1]: weights}
