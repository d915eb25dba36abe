"""Adagrad steps on GloVe's loss, ½ f(x)(w·c + b + b' - ln x)² with f(x) = min(1, x / x_max)^¾, a cell at a time.

A side is (vectors, scalars) for one tile: vectors padded to LANES, and for each term the scalars named below.
"""

import math

import numpy as np

from distmodels.kernels.bits import mix, prefetch
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.functions import log
from distmodels.kernels.jit import inlined, kernel
from distmodels.kernels.lanes import LANES, load, store, total, zeros_for

VECTOR_SUM, BIAS, BIAS_SUM = 0, 1, 2
_F, _U = np.float32, np.uint64
_BATCH = 16
_LARGEST_SLOPE = _F(100)


@inlined
def _stride(n_cells: int) -> int:
    """A step that reaches every cell once, and spreads consecutive visits evenly over the tile."""
    stride = int(n_cells * 0.6180339887) + 1
    while math.gcd(stride, n_cells) != 1:
        stride += 1
    return stride % n_cells


@inlined
def _advance(scalars: np.ndarray, term: int, slope: float, mean_square: float, rate: float) -> float:
    """Step the term's bias, and return the factor by which its partner's vector is subtracted from its own."""
    scalars[term, VECTOR_SUM] += slope * slope * mean_square
    scalars[term, BIAS_SUM] += slope * slope
    scalars[term, BIAS] -= rate * slope / np.sqrt(scalars[term, BIAS_SUM])
    return rate * slope / np.sqrt(scalars[term, VECTOR_SUM])


@kernel
def train_tile(
    cells: Csr,
    rows: tuple[np.ndarray, np.ndarray],
    columns: tuple[np.ndarray, np.ndarray],
    dim: int,
    rate: float,
    x_max: float,
    seed: int,
) -> float:
    """Update both sides in place, and return the loss met on the way."""
    indptr, cell_columns, counts = cells
    (left, left_scalars), (right, right_scalars) = rows, columns
    first, n_cells, width = np.int64(indptr[0]), np.int64(indptr[-1]) - np.int64(indptr[0]), left.shape[1]
    if not n_cells:
        return 0.0
    cell_rows = np.empty(n_cells, np.uint16)
    for row in range(len(indptr) - 1):
        cell_rows[indptr[row] - first : indptr[row + 1] - first] = row
    cell_columns, counts = cell_columns[first : first + n_cells], counts[first : first + n_cells]
    at, stride = np.int64(mix(seed) % _U(n_cells)), _stride(n_cells)
    i, j = np.zeros(_BATCH, np.uint32), np.zeros(_BATCH, np.uint32)
    x, slopes = np.ones(_BATCH, _F), np.zeros(_BATCH, _F)
    left_squares, right_squares = np.zeros(_BATCH, _F), np.zeros(_BATCH, _F)
    loss, per_axis = 0.0, _F(1 / dim)
    # A few cells go through each phase together, so that one's square roots overlap another's loads.
    for done in range(0, n_cells, _BATCH):
        n = min(_BATCH, n_cells - done)
        for k in range(n):
            i[k], j[k], x[k] = cell_rows[_U(at)], cell_columns[_U(at)], counts[_U(at)]
            at += stride - n_cells * (at + stride >= n_cells)
            prefetch(left, i[k] * width)
            prefetch(right, j[k] * width)
        for k in range(n):
            product, left_square, right_square = zeros_for(left), zeros_for(left), zeros_for(left)
            for lane in range(0, width, LANES):
                w, c = load(left, i[k] * width + lane), load(right, j[k] * width + lane)
                product += w * c
                left_square += w * w
                right_square += c * c
            slopes[k] = total(product) + left_scalars[i[k], BIAS] + right_scalars[j[k], BIAS]
            left_squares[k], right_squares[k] = total(left_square) * per_axis, total(right_square) * per_axis
        batch_loss = _F(0)
        for k in range(n):
            root = np.sqrt(min(_F(1), x[k] / _F(x_max)))
            error, weight = slopes[k] - log(x[k]), root * np.sqrt(root)
            batch_loss += weight * error * error
            slopes[k] = weight * min(max(error, -_LARGEST_SLOPE), _LARGEST_SLOPE)
        loss += 0.5 * batch_loss
        for k in range(n):
            left_step = _advance(left_scalars, i[k], slopes[k], right_squares[k], _F(rate))
            right_step = _advance(right_scalars, j[k], slopes[k], left_squares[k], _F(rate))
            for lane in range(0, width, LANES):
                w, c = load(left, i[k] * width + lane), load(right, j[k] * width + lane)
                store(left, i[k] * width + lane, w - left_step * c)
                store(right, j[k] * width + lane, c - right_step * w)
    return loss
