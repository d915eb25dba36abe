"""Adagrad steps on GloVe's loss, ½ f(x)(w·c + b + b' - ln x)² with f(x) = min(1, x / x_max)^¾.

A side is (vectors, scalars, facts) for one tile: vectors padded to LANES, and for each term the scalars named below.
A term's bias is facts[:, 0], which is fixed, plus its BIAS.
"""

import numpy as np

from distmodels.kernels.bits import mix
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.functions import log
from distmodels.kernels.jit import kernel
from distmodels.kernels.lanes import LANES, add_scaled_row, dot_rows, load, store, zeros_for
from distmodels.kernels.tiles import Side

VECTOR_SUM, BIAS, BIAS_SUM = 0, 1, 2
_F, _U = np.float32, np.uint64
_BATCH = 32


@kernel
def train_tile(
    cells: Csr,
    rows: Side,
    columns: Side,
    dim: int,
    x_max: float,
    rate: float,
    decay: float,
    moves_columns: bool,
    seed: int,
) -> float:
    """Update the rows in place, and the columns unless they are held still. Returns the loss met on the way.

    Rows go in random order. A column steps after each cell, and a row after each few, which are then independent.
    """
    indptr, cell_columns, counts = cells
    (left, left_scalars, left_facts), (right, right_scalars, right_facts) = rows, columns
    size, width = left.shape
    left *= _F(1 - decay)
    if moves_columns:
        right *= _F(1 - decay)
    order = np.arange(size)
    for k in range(size):
        other = mix(seed + k) % _U(k + 1)
        order[k], order[other] = order[other], order[k]
    slopes, steps, bias_steps = np.zeros(_BATCH, _F), np.zeros(_BATCH, _F), np.zeros(_BATCH, _F)
    row_slope = np.zeros((1, width), _F)
    loss, per_axis, full_step = 0.0, _F(1 / dim), _F(rate)
    for place in range(size):
        row = order[place]
        for first in range(np.int64(indptr[row]), np.int64(indptr[row + 1]), _BATCH):
            end = min(first + _BATCH, np.int64(indptr[row + 1]))
            seen, x = cell_columns[first:end], counts[first:end]
            own_bias = left_facts[row, 0] + left_scalars[row, BIAS]
            own_square = dot_rows(left, row, left, row) * per_axis
            for k in range(len(seen)):
                column = seen[k]
                slopes[k] = dot_rows(left, row, right, column) + right_facts[column, 0] + right_scalars[column, BIAS]
                steps[k], bias_steps[k] = right_scalars[column, VECTOR_SUM], right_scalars[column, BIAS_SUM]
            squares, bias_slope = _F(0), _F(0)
            for k in range(len(seen)):
                root = np.sqrt(min(_F(1), x[k] / _F(x_max)))
                error = slopes[k] + own_bias - log(x[k])
                slope = root * np.sqrt(root) * error
                squares += slope * error
                bias_slope += slope
                slopes[k] = slope
                steps[k] = full_step * slope / np.sqrt(steps[k] + slope * slope * own_square)
                bias_steps[k] = full_step * slope / np.sqrt(bias_steps[k] + slope * slope)
            loss += 0.5 * float(squares)
            for k in range(len(seen) if moves_columns else 0):
                right_scalars[seen[k], VECTOR_SUM] += slopes[k] * slopes[k] * own_square
                right_scalars[seen[k], BIAS_SUM] += slopes[k] * slopes[k]
                right_scalars[seen[k], BIAS] -= bias_steps[k]
            for lane in range(0, width, LANES):
                own, summed = load(left, row * width + lane), zeros_for(left)
                for k in range(len(seen)):
                    at = seen[k] * width + lane
                    partner = load(right, at)
                    summed += slopes[k] * partner
                    if moves_columns:
                        store(right, at, partner - steps[k] * own)
                store(row_slope, lane, summed)
            left_scalars[row, VECTOR_SUM] += dot_rows(row_slope, 0, row_slope, 0) * per_axis
            left_scalars[row, BIAS_SUM] += bias_slope * bias_slope
            left_scalars[row, BIAS] -= full_step * bias_slope / np.sqrt(left_scalars[row, BIAS_SUM])
            add_scaled_row(left, row, -full_step / np.sqrt(left_scalars[row, VECTOR_SUM]), row_slope, 0)
    return loss
