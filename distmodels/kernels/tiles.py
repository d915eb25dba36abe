"""Moving a block of co-occurrence rows into tiles and back. `matrices.tiles` describes the layout."""

import numpy as np

from distmodels.kernels.bits import trailing_zeros
from distmodels.kernels.cooccurrence import UNIT, Csr
from distmodels.kernels.jit import kernel

Side = tuple[np.ndarray, np.ndarray, np.ndarray]  # one tile's vectors, learned scalars and fixed facts
_U = np.uint64


@kernel
def cut_tiles(counted: Csr, slots: np.ndarray, bounds: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
    """Fill `columns` and `weights` by column tile, then by slot; each weight is rounded once.

    Row r goes to slots[r]. `bounds` is (n_tiles, n_slots + 1) and zero; it becomes each column tile's indptr.
    """
    indptr, indices, sums = counted
    n_tiles = len(bounds)
    shift, mask = _U(trailing_zeros(_U(n_tiles))), _U(n_tiles - 1)
    free = np.zeros(n_tiles, np.int64)
    for row in range(len(slots)):
        free[:] = 0
        for cell in range(_U(indptr[row]), _U(indptr[row + 1])):
            free[indices[cell] & mask] += 1
        bounds[:, slots[row] + 1] = free
    for tile in range(n_tiles):
        bounds[tile] = np.cumsum(bounds[tile]) + (bounds[tile - 1, -1] if tile else 0)
    for row in range(len(slots)):
        free[:] = bounds[:, slots[row]]
        for cell in range(_U(indptr[row]), _U(indptr[row + 1])):
            tile = indices[cell] & mask
            at = _U(free[tile])
            free[tile] += 1
            columns[at], weights[at] = indices[cell] >> shift, sums[cell] / UNIT


@kernel
def append_tile(
    cells: Csr, tile: int, n_tiles: int, slots: np.ndarray, free: np.ndarray, indices: np.ndarray, values: np.ndarray
) -> None:
    """Copy one column tile's cells into CSR rows, where row r goes on at free[r]."""
    indptr, columns, weights = cells
    for row in range(len(slots)):
        at = _U(free[row])
        for cell in range(_U(indptr[slots[row]]), _U(indptr[slots[row] + 1])):
            indices[at], values[at] = columns[cell] * n_tiles + tile, weights[cell]
            at += _U(1)
        free[row] = at
