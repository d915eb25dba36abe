"""Lining a new version's vectors and labels up with an earlier one's."""

import numpy as np

_ANCHORS = 10_000


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
    return matrix / np.where(lengths > 0, lengths, 1)


def rotation_onto(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The orthogonal R that brings new @ R closest to old (Schönemann 1966). Rows are paired, commonest first."""
    overlap = unit_rows(new[:_ANCHORS]).astype(np.float64).T @ unit_rows(old[:_ANCHORS])
    left, _, right = np.linalg.svd(overlap, full_matrices=False)
    return (left @ right).astype(np.float32)


def inherit_ids(similarity: np.ndarray, old_ids: np.ndarray, threshold: float, first_free_id: int) -> np.ndarray:
    """An id for each row: that of the column matched to it, if at least `threshold` alike, or else a new one."""
    rows = np.flatnonzero(similarity.max(axis=1) >= threshold)
    columns = similarity[rows].argmax(axis=1)
    if len(set(columns.tolist())) < len(columns):  # rare, and the import takes longer than a warm start's step
        from scipy.optimize import linear_sum_assignment

        rows, columns = linear_sum_assignment(np.where(similarity >= threshold, similarity, 0), maximize=True)
    is_alike = similarity[rows, columns] >= threshold
    ids = np.full(len(similarity), -1, np.int32)
    ids[rows[is_alike]] = old_ids[columns[is_alike]]
    ids[ids < 0] = first_free_id + np.arange((ids < 0).sum())
    return ids
