"""Products of a CSR matrix A (indptr, indices, values) with dense matrices whose rows are padded to LANES."""

import numpy as np

from distmodels.kernels.bits import prefetch
from distmodels.kernels.jit import kernel
from distmodels.kernels.lanes import LANES, add_scaled_row, load, store, zeros_for

BLOCK = 2 * LANES
_LOOK_AHEAD = 12
_U = np.uint64


@kernel
def add_gram_product(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, block: np.ndarray, result: np.ndarray
) -> None:
    """result += Aᵀ(A block), in one sweep over A. `block` and `result` are (n_columns, BLOCK)."""
    last = len(indices) - 1
    for row in range(len(indptr) - 1):
        low, high = zeros_for(block), zeros_for(block)
        for cell in range(indptr[row], indptr[row + 1]):
            ahead = indices[_U(min(cell + _LOOK_AHEAD, last))] * BLOCK
            prefetch(block, ahead)
            prefetch(block, ahead + LANES)
            at, value = indices[_U(cell)] * BLOCK, values[_U(cell)]
            prefetch(result, at)
            prefetch(result, at + LANES)
            low += value * load(block, at)
            high += value * load(block, at + LANES)
        for cell in range(indptr[row], indptr[row + 1]):
            at, value = indices[_U(cell)] * BLOCK, values[_U(cell)]
            store(result, at, load(result, at) + value * low)
            store(result, at + LANES, load(result, at + LANES) + value * high)


@kernel
def add_product(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, dense: np.ndarray, result: np.ndarray
) -> None:
    """result += A dense. A row of the result depends on that row of A alone, to the last bit."""
    last, width = len(indices) - 1, dense.shape[1]
    for row in range(len(indptr) - 1):
        for cell in range(indptr[row], indptr[row + 1]):
            ahead = indices[_U(min(cell + 4, last))] * width
            for lane in range(0, width, LANES):
                prefetch(dense, ahead + lane)
            add_scaled_row(result, row, values[_U(cell)], dense, indices[_U(cell)])


@kernel
def scale_rows(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, scales: np.ndarray, unit: bool) -> None:
    """Overwrite each value with value * scales[column], then give each row unit length if `unit` is set."""
    for row in range(len(indptr) - 1):
        cells = range(_U(indptr[row]), _U(indptr[row + 1]))
        squares = 0.0
        for cell in cells:
            values[cell] *= scales[indices[cell]]
            squares += np.float64(values[cell]) ** 2
        if unit and squares > 0:
            inverse = 1 / np.sqrt(squares)
            for cell in cells:
                values[cell] *= inverse


@kernel
def add_column_sums(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, is_counted: np.ndarray, sums: np.ndarray
) -> float:
    """Of the rows that are counted. Returns the sum of their squares."""
    squares = 0.0
    for row in np.flatnonzero(is_counted):
        for cell in range(_U(indptr[row]), _U(indptr[row + 1])):
            sums[indices[cell]] += values[cell]
            squares += np.float64(values[cell]) ** 2
    return squares
