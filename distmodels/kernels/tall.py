"""Products of tall, narrow matrices, a shape on which BLAS spends most of its time packing."""

from typing import Any

import numpy as np

from distmodels.kernels.bits import prefetch
from distmodels.kernels.jit import inlined, kernel
from distmodels.kernels.lanes import LANES, load, store, zeros_for
from distmodels.kernels.sparse import BLOCK

_ROWS = 128  # of both matrices stay in the nearest cache
_U = np.uint64
_WIDE, _HALF = _U(BLOCK), _U(LANES)


@inlined
def _row(block: np.ndarray, row: Any) -> tuple[Any, Any]:
    return load(block, row * _WIDE), load(block, row * _WIDE + _HALF)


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
                low, high = _row(block, _U(row))
                at, by = _U(row), _U(column)
                x0, x1 = basis[at, by], basis[at, by + _U(1)]
                x2, x3 = basis[at, by + _U(2)], basis[at, by + _U(3)]
                low0, high0, low1, high1 = low0 + x0 * low, high0 + x0 * high, low1 + x1 * low, high1 + x1 * high
                low2, high2, low3, high3 = low2 + x2 * low, high2 + x2 * high, low3 + x3 * low, high3 + x3 * high
            for k, sums in enumerate((low0, high0, low1, high1, low2, high2, low3, high3)):
                store(part, column * BLOCK + k * LANES, sums)
        result += part
    return result


@kernel
def subtract_product(block: np.ndarray, basis: np.ndarray, factors: np.ndarray) -> None:
    """block -= basis factors, where `block` and `factors` have BLOCK columns."""
    last, width = len(basis) - 1, basis.shape[1]
    for first in range(0, len(basis), 4):
        # Past the end the last row is repeated, and gets the same result each time.
        r0, r1, r2, r3 = _U(first), _U(min(first + 1, last)), _U(min(first + 2, last)), _U(min(first + 3, last))
        (low0, high0), (low1, high1) = _row(block, r0), _row(block, r1)
        (low2, high2), (low3, high3) = _row(block, r2), _row(block, r3)
        for ahead in range((first + 32) * width, (first + 36) * width, LANES):
            prefetch(basis, ahead)
        for k in range(_U(width)):
            low, high = _row(factors, k)
            x0, x1, x2, x3 = basis[r0, k], basis[r1, k], basis[r2, k], basis[r3, k]
            low0, high0, low1, high1 = low0 - x0 * low, high0 - x0 * high, low1 - x1 * low, high1 - x1 * high
            low2, high2, low3, high3 = low2 - x2 * low, high2 - x2 * high, low3 - x3 * low, high3 - x3 * high
        for row, low, high in ((r0, low0, high0), (r1, low1, high1), (r2, low2, high2), (r3, low3, high3)):
            store(block, row * _WIDE, low)
            store(block, row * _WIDE + _HALF, high)
