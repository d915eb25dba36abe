"""Lining a new version's vectors and labels up with an earlier one's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_ANCHORS = 10_000
_ROWS_AT_ONCE = 1024  # they stay in the cache, and no copy of a whole model is made


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
    return matrix / np.where(lengths > 0, lengths, 1)


def _paired(new: np.ndarray, old: np.ndarray, here: np.ndarray, there: np.ndarray) -> Iterator[tuple[Any, Any]]:
    for start in range(0, len(here), _ROWS_AT_ONCE):
        yield new[here[start : start + _ROWS_AT_ONCE]], old[there[start : start + _ROWS_AT_ONCE]]


def rotation_onto(new: np.ndarray, old: np.ndarray, here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """The orthogonal R that brings new[here] @ R closest to old[there] (Schönemann 1966). Commonest terms first."""
    overlap = np.zeros((new.shape[1], old.shape[1]))
    for now, before in _paired(new, old, here[:_ANCHORS], there[:_ANCHORS]):
        overlap += unit_rows(now).T @ unit_rows(before)
    left, _, right = np.linalg.svd(overlap, full_matrices=False)
    return (left @ right).astype(np.float32)


def rotate(vectors: np.ndarray, rotation: np.ndarray) -> None:
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        vectors[start : start + _ROWS_AT_ONCE] @= rotation


def match_signs(new: np.ndarray, old: np.ndarray, here: np.ndarray, there: np.ndarray) -> None:
    """Turn round, in place, each axis of `new` that points away from the same axis of `old`."""
    n_shared = min(new.shape[1], old.shape[1])
    agreement = np.zeros(new.shape[1])
    for now, before in _paired(new[:, :n_shared], old[:, :n_shared], here, there):
        agreement[:n_shared] += np.einsum("ij,ij->j", now, before)
    new *= np.where(agreement < 0, -1, 1).astype(new.dtype)


def match_rows(similarity: np.ndarray, threshold: float) -> np.ndarray:
    """For each row a column of its own that is at least `threshold` alike, or -1."""
    rows = np.flatnonzero(similarity.max(axis=1) >= threshold)
    columns = similarity[rows].argmax(axis=1)
    if len(set(columns.tolist())) < len(columns):  # rare, and the import takes longer than a warm start's step
        from scipy.optimize import linear_sum_assignment

        rows, columns = linear_sum_assignment(np.where(similarity >= threshold, similarity, 0), maximize=True)
    is_alike = similarity[rows, columns] >= threshold
    matches = np.full(len(similarity), -1)
    matches[rows[is_alike]] = columns[is_alike]
    return matches
