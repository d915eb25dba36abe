"""Dense rows against a few directions, all padded to LANES. Unlike with BLAS, a row's bits depend on no other row."""

import numpy as np

from distmodels.kernels.jit import kernel
from distmodels.kernels.lanes import add_scaled_row, dot_rows


@kernel
def remove_directions(vectors: np.ndarray, directions: np.ndarray) -> None:
    """Overwrite each vector with its part at right angles to the orthonormal `directions`."""
    for row in range(len(vectors)):
        for k in range(len(directions)):
            add_scaled_row(vectors, row, -dot_rows(vectors, row, directions, k), directions, k)


@kernel
def nearest_centres(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each vector, the centre c nearest to it at unit length u: the highest u · c - |c|² / 2. -1 for zero."""
    halves = np.empty(len(centres))
    for k in range(len(centres)):
        halves[k] = dot_rows(centres, k, centres, k) / 2
    nearest = np.full(len(vectors), -1, np.int32)
    for row in range(len(vectors)):
        length, best = np.sqrt(dot_rows(vectors, row, vectors, row)), -np.inf
        for k in range(len(centres) if length > 0 else 0):
            score = dot_rows(vectors, row, centres, k) - length * halves[k]
            if score > best:
                nearest[row], best = k, score
    return nearest
