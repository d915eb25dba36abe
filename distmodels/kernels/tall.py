"""Products of tall, narrow matrices, a shape on which BLAS spends most of its time packing."""

from typing import Any

import numpy as np
from numba.core.codegen import get_host_cpu_features

from distmodels.kernels.bits import prefetch
from distmodels.kernels.jit import inlined, kernel
from distmodels.kernels.lanes import LANES, load, store, zeros_for
from distmodels.kernels.sparse import BLOCK

_ROWS = 128  # of both matrices stay in the nearest cache
_U = np.uint64
_WIDE, _HALF = _U(BLOCK), _U(LANES)
# Four whole rows of sums fit only in AVX-512's registers. Elsewhere the halves of a row take turns, and the compiler
# drops the work for a second half that is never stored. The sums are the same either way.
_SPAN = BLOCK if "+avx512f" in get_host_cpu_features() else LANES


@inlined
def _span(block: np.ndarray, row: Any, lane: int) -> tuple[Any, Any]:
    at = _U(row) * _WIDE + _U(lane)
    return load(block, at), load(block, at + _U(_SPAN - LANES))


@inlined
def _store_span(block: np.ndarray, row: Any, lane: int, low: Any, high: Any) -> None:
    at = _U(row) * _WIDE + _U(lane)
    store(block, at, low)
    if _SPAN > LANES:
        store(block, at + _HALF, high)


@kernel
def transposed_product(basis: np.ndarray, block: np.ndarray) -> np.ndarray:
    """basisᵀ block in float64, from short sums in their own type. `block` has BLOCK columns, `basis` a multiple."""
    n_rows, width = basis.shape
    result, part = np.zeros((width, BLOCK)), np.empty((width, BLOCK), block.dtype)
    for first in range(0, n_rows, _ROWS):
        for column in range(0, width, 4):
            ahead, by = (first + _ROWS) * width + column * _ROWS, _U(column)
            for lane in range(0, BLOCK, _SPAN):
                low0 = low1 = low2 = low3 = high0 = high1 = high2 = high3 = zeros_for(block)
                for row in range(first, min(first + _ROWS, n_rows)):
                    prefetch(basis, ahead + 4 * (row - first))
                    (low, high), at = _span(block, row, lane), _U(row)
                    x0, x1 = basis[at, by], basis[at, by + _U(1)]
                    x2, x3 = basis[at, by + _U(2)], basis[at, by + _U(3)]
                    low0, high0, low1, high1 = low0 + x0 * low, high0 + x0 * high, low1 + x1 * low, high1 + x1 * high
                    low2, high2, low3, high3 = low2 + x2 * low, high2 + x2 * high, low3 + x3 * low, high3 + x3 * high
                _store_span(part, column, lane, low0, high0)
                _store_span(part, column + 1, lane, low1, high1)
                _store_span(part, column + 2, lane, low2, high2)
                _store_span(part, column + 3, lane, low3, high3)
        result += part
    return result


@kernel
def subtract_product(block: np.ndarray, basis: np.ndarray, factors: np.ndarray) -> None:
    """block -= basis factors, where `block` and `factors` have BLOCK columns."""
    last, width = len(basis) - 1, basis.shape[1]
    for first in range(0, len(basis), 4):
        # Past the end the last row is repeated, and gets the same result each time.
        r0, r1, r2, r3 = _U(first), _U(min(first + 1, last)), _U(min(first + 2, last)), _U(min(first + 3, last))
        for ahead in range((first + 32) * width, (first + 36) * width, LANES):
            prefetch(basis, ahead)
        for lane in range(0, BLOCK, _SPAN):
            (low0, high0), (low1, high1) = _span(block, r0, lane), _span(block, r1, lane)
            (low2, high2), (low3, high3) = _span(block, r2, lane), _span(block, r3, lane)
            for k in range(_U(width)):
                low, high = _span(factors, k, lane)
                x0, x1, x2, x3 = basis[r0, k], basis[r1, k], basis[r2, k], basis[r3, k]
                low0, high0, low1, high1 = low0 - x0 * low, high0 - x0 * high, low1 - x1 * low, high1 - x1 * high
                low2, high2, low3, high3 = low2 - x2 * low, high2 - x2 * high, low3 - x3 * low, high3 - x3 * high
            _store_span(block, r0, lane, low0, high0)
            _store_span(block, r1, lane, low1, high1)
            _store_span(block, r2, lane, low2, high2)
            _store_span(block, r3, lane, low3, high3)
