"""A product of two tall, narrow matrices, a shape on which BLAS spends most of its time packing."""

import numpy as np

from distmodels.kernels.bits import prefetch
from distmodels.kernels.jit import kernel
from distmodels.kernels.lanes import LANES, load, store, zeros_for
from distmodels.kernels.sparse import BLOCK

_ROWS = 128  # of both matrices stay in the nearest cache


@kernel
def transposed_product(basis: np.ndarray, block: np.ndarray) -> np.ndarray:
    """basisᵀ block in float64, from short sums in their own type. `block` has BLOCK columns, `basis` a multiple."""
    n_rows, width = basis.shape
    result, part = np.zeros((width, BLOCK)), np.empty((width, BLOCK), block.dtype)
    for first in range(0, n_rows, _ROWS):
        for column in range(0, width, 4):
            low0 = low1 = low2 = low3 = high0 = high1 = high2 = high3 = zeros_for(block)
            ahead = (first + _ROWS) * width + column * _ROWS
            for row in range(first, min(first + _ROWS, n_rows)):
                prefetch(basis, ahead + 4 * (row - first))
                low, high = load(block, row * BLOCK), load(block, row * BLOCK + LANES)
                at, by = np.uint64(row), np.uint64(column)
                x0, x1 = basis[at, by], basis[at, by + np.uint64(1)]
                x2, x3 = basis[at, by + np.uint64(2)], basis[at, by + np.uint64(3)]
                low0, high0, low1, high1 = low0 + x0 * low, high0 + x0 * high, low1 + x1 * low, high1 + x1 * high
                low2, high2, low3, high3 = low2 + x2 * low, high2 + x2 * high, low3 + x3 * low, high3 + x3 * high
            for k, sums in enumerate((low0, high0, low1, high1, low2, high2, low3, high3)):
                store(part, column * BLOCK + k * LANES, sums)
        result += part
    return result
