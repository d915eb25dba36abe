"""Positive pointwise mutual information."""

import numpy as np

from distmodels.kernels.jit import kernel

_U = np.uint64


@kernel
def keep_positive_pmi(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, row_factors: np.ndarray, column_factors: np.ndarray
) -> None:
    """Overwrite CSR counts with count × row factor × column factor, keeping only the cells where that exceeds 1."""
    n_kept, start = _U(0), indptr[0]
    for row in range(len(row_factors)):
        for cell in range(_U(start), _U(indptr[row + 1])):
            ratio = np.float32(values[cell] * row_factors[row] * column_factors[indices[cell]])
            indices[n_kept], values[n_kept] = indices[cell], ratio
            n_kept += _U(ratio > 1)
        start, indptr[row + 1] = indptr[row + 1], n_kept
