"""Giving rows and columns an equal part in their products, so that each is a fair word vector and they can be added."""

import numpy as np

_ROUNDING = 1e-7


def _root_of_gram(vectors: np.ndarray) -> np.ndarray:
    exact = vectors.astype(np.float64)
    values, axes = np.linalg.eigh(exact.T @ exact)
    return axes * np.sqrt(values.clip(0)) @ axes.T


def balanced(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """U√Σ and V√Σ, where UΣVᵀ is the product of the centred rows and columns.

    The loss sees only that product. It lets rows stretch along any axis on which columns shrink, which they do when
    many shards are merged. The means only make most scores negative, and say nothing about any word.
    """
    if not (np.isfinite(rows).all() and np.isfinite(columns).all()):  # to be refused later, with advice
        return rows, columns
    rows, columns = rows - rows.mean(axis=0), columns - columns.mean(axis=0)
    row_root, column_root = _root_of_gram(rows), _root_of_gram(columns)
    left, values, right = np.linalg.svd(row_root @ column_root)
    scales = np.where(values > _ROUNDING * values[0], values, np.inf) ** -0.5
    to_rows, to_columns = column_root @ right.T * scales, row_root @ left * scales
    return rows @ to_rows.astype(np.float32), columns @ to_columns.astype(np.float32)
