"""Gradient steps on Swivel's loss, a tile at a time.

With z = w·c + ln R + ln C - ln D, a cell with count x costs ½(0.1 + 0.25√x)(z - ln x)², and an empty one softplus(z).
Every observed cell is visited. Rows go in chunks, and a chunk meets the empty cells of a sample of the columns, each
weighted by the inverse of its chance, so the expected gradient is the paper's. With all chances at 1 it is exact.

A side is (vectors, scalars, facts) for one tile: vectors padded to LANES, the optimiser's sum in scalars[:, 0], and in
facts each term's OFFSET (ln R - ½ ln D) and IMPORTANCE, which is 0 for a term that takes no part.
"""

import numpy as np

from distmodels.kernels.bits import uniform
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.functions import exp, log
from distmodels.kernels.jit import inlined, kernel
from distmodels.kernels.lanes import LANES, add_scaled_row, dot_rows, load, store, zeros_for
from distmodels.kernels.tiles import Side

CHUNK = 128
OFFSET, IMPORTANCE = 0, 1
_F, _U = np.float32, np.uint64
_NOT_SAMPLED = np.uint32(0xFFFFFFFF)
_ONE = _U(1 << 32)
_NO_COST = _F(-60)
_MEMORY, _LEAST_SQUARE = _F(0.9), _F(1e-6)


@inlined
def _sample(facts: np.ndarray, scale: float, start: float, slots: np.ndarray, chosen: np.ndarray) -> int:
    """Systematic sampling, where column j has the chance min(1, scale × its importance). Returns the sample's size."""
    # In fixed point, so that a column waits for one addition of the last and not for a comparison too.
    n_chosen, credit = _U(0), _U(start * _ONE)
    for column in range(_U(len(slots))):
        credit += _U(np.int64(min(1.0, scale * facts[column, IMPORTANCE]) * _ONE))
        chosen[n_chosen] = column
        slots[column] = n_chosen if credit // _ONE > n_chosen else _NOT_SAMPLED
        n_chosen = credit // _ONE
    return int(np.int64(n_chosen))


@inlined
def _step(side: Side, term: int, slopes: np.ndarray, row: int, rate: float, decay: float) -> None:
    """RMSprop with one running sum for the whole vector, and decoupled weight decay. Clears the gradient."""
    vectors, scalars, _ = side
    width = vectors.shape[1]
    scalars[term, 0] = _MEMORY * scalars[term, 0] + dot_rows(slopes, row, slopes, row) + _LEAST_SQUARE
    step, kept = _F(rate) / np.sqrt(scalars[term, 0]), _F(1 - decay)
    for lane in range(0, width, LANES):
        at = term * width + lane
        store(vectors, at, kept * load(vectors, at) - step * load(slopes, row * width + lane))
        store(slopes, row * width + lane, zeros_for(slopes))


@inlined
def _empty_cells(scores: np.ndarray, weights: np.ndarray) -> np.float32:
    """Overwrite each z with the slope of its weighted softplus. Returns their sum."""
    loss = _F(0)
    for k in range(len(scores)):
        odds = exp(scores[k])
        loss += weights[k] * log(_F(1) + odds)
        scores[k] = weights[k] * odds / (_F(1) + odds)
    return loss


@kernel
def train_tile(
    cells: Csr,
    rows: Side,
    columns: Side,
    row_slopes: np.ndarray,
    column_slopes: np.ndarray,
    dim: int,
    rate: float,
    decay: float,
    moves_columns: bool,
    seed: int,
) -> float:
    """Update the rows in place, and the columns unless they are held still. Returns the loss before the update.

    `row_slopes` (CHUNK, width) and `column_slopes` (tile size, width) are work space, zero before and after.
    """
    indptr, cell_columns, counts = cells
    row_vectors, _, row_facts = rows
    column_vectors, _, column_facts = columns
    size = len(column_vectors)
    slots, chosen = np.empty(size, np.uint32), np.empty(size + 1, np.uint32)
    hits, misses = np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)
    offsets, weights, errors = np.empty(size, _F), np.empty(size, _F), np.empty(size, _F)
    targets, confidences = np.empty(size, _F), np.empty(size, _F)
    # BLAS gets rows without padding.
    left, left_slopes = np.empty((CHUNK, dim), _F), np.empty((CHUNK, dim), _F)
    right, right_slopes = np.empty((size, dim), _F), np.empty((size, dim), _F)
    space = np.empty(CHUNK * size, _F)
    loss = 0.0
    for first in range(0, len(row_vectors), CHUNK):
        n_rows = min(CHUNK, len(row_vectors) - first)
        scale = np.float64(row_facts[first : first + n_rows, IMPORTANCE].mean())
        n_chosen = _sample(column_facts, scale, np.float64(uniform(seed, first)), slots, chosen)
        for k in range(n_chosen):
            offsets[k] = column_facts[chosen[k], OFFSET]
            weights[k] = 1 / min(1.0, scale * column_facts[chosen[k], IMPORTANCE])
            for axis in range(_U(dim)):
                right[k, axis] = column_vectors[chosen[k], axis]
        for i in range(n_rows):
            for axis in range(_U(dim)):
                left[i, axis] = row_vectors[first + i, axis]
        scores = space[: n_rows * n_chosen].reshape(n_rows, n_chosen)
        if n_chosen:
            np.dot(left[:n_rows], right[:n_chosen].T, scores)

        for i in range(n_rows):
            row, line = first + i, scores[i]
            if row_facts[row, IMPORTANCE] == 0:
                line[:] = 0
                continue
            own_offset = row_facts[row, OFFSET]
            for k in range(n_chosen):
                line[k] += own_offset + offsets[k]
            seen, seen_counts = cell_columns[indptr[row] : indptr[row + 1]], counts[indptr[row] : indptr[row + 1]]
            for cell in range(len(seen)):
                targets[cell] = log(seen_counts[cell])
                confidences[cell] = _F(0.1) + _F(0.25) * np.sqrt(seen_counts[cell])
            n_hits, n_misses = _U(0), _U(0)
            for cell in range(_U(len(seen))):
                is_hit = slots[seen[cell]] != _NOT_SAMPLED
                hits[n_hits], misses[n_misses] = cell, cell
                n_hits += _U(is_hit)
                n_misses += _U(not is_hit)
            for cell in hits[:n_hits]:
                slot = slots[seen[cell]]
                errors[cell] = line[slot] - targets[cell]
                line[slot] = _NO_COST
            for cell in misses[:n_misses]:
                column = seen[cell]
                score = dot_rows(row_vectors, row, column_vectors, column) + own_offset + column_facts[column, OFFSET]
                errors[cell] = score - targets[cell]
            squares = _F(0)
            for cell in range(len(seen)):
                squares += confidences[cell] * errors[cell] * errors[cell]
                errors[cell] *= confidences[cell]
            loss += float(_F(0.5) * squares + _empty_cells(line, weights))
            for cell in hits[:n_hits]:
                line[slots[seen[cell]]] = errors[cell]
            for cell in misses[:n_misses]:
                add_scaled_row(row_slopes, i, errors[cell], column_vectors, seen[cell])
                if moves_columns:
                    add_scaled_row(column_slopes, seen[cell], errors[cell], row_vectors, row)

        if n_chosen and moves_columns:
            np.dot(scores.T, left[:n_rows], right_slopes[:n_chosen])
            for k in range(n_chosen):
                for axis in range(_U(dim)):
                    column_slopes[chosen[k], axis] += right_slopes[k, axis]
        if n_chosen:
            np.dot(scores, right[:n_chosen], left_slopes[:n_rows])
            for i in range(n_rows):
                for axis in range(_U(dim)):
                    row_slopes[i, axis] += left_slopes[i, axis]
        for i in range(n_rows):
            _step(rows, first + i, row_slopes, i, rate, decay)
    for column in range(size if moves_columns else 0):
        _step(columns, column, column_slopes, column, rate, decay)
    return loss
