"""Window counts, a row at a time: find a term's positions, then add up their neighbours in one dense row.

Weights are whole multiples of 1 / UNIT, so sums are exact in any order.
"""

import numpy as np

from distmodels.kernels.bits import prefetch, trailing_zeros
from distmodels.kernels.jit import inlined, kernel

UNIT = 232_792_560  # divisible by every distance up to 22; a cell can reach 3.9e10 before int64 overflows
_LOOK_AHEAD = 12
_U = np.uint64
Csr = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr (int64), indices (uint32) and sums (int64)


@kernel
def window_totals(
    stream: np.ndarray, offsets: np.ndarray, weights: np.ndarray, n_terms: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each term's occurrences, and the sum of its row: its whole windows, less what lies outside a document or is
    unknown (the id `n_terms`). weights[d] is for distance d.
    """
    window = len(weights) - 1
    beyond = weights.sum() - np.cumsum(weights)
    occurrences, lost = np.zeros(n_terms + 1, np.int64), np.zeros(n_terms + 1, np.int64)
    for doc in range(len(offsets) - 1):
        text = stream[offsets[doc] : offsets[doc + 1]]
        for inside in range(min(window, len(text))):
            lost[text[inside]] += beyond[inside]
            lost[text[len(text) - 1 - inside]] += beyond[inside]
        for at in range(len(text)):
            occurrences[text[_U(at)]] += 1
            if text[_U(at)] == n_terms:
                for other in range(max(0, at - window), min(len(text), at + window + 1)):
                    lost[text[_U(other)]] += weights[_U(abs(other - at))]
    return occurrences[:-1], (2 * beyond[0] * occurrences - lost)[:-1] / UNIT


@kernel
def index_positions(
    stream: np.ndarray, offsets: np.ndarray, occurrences: np.ndarray, block: int, n_blocks: int, window: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where terms block, block + n_blocks, ... occur, of those that `occurrences` counts. `n_blocks` is a power of two.

    Row r owns places[starts[r]:starts[r + 1]]. A place packs the position (32 bits) with how far the window
    reaches to the left and to the right inside the document (16 bits each).
    """
    shift, mask = _U(trailing_zeros(_U(n_blocks))), _U(n_blocks - 1)
    n_wanted = _U(len(occurrences))
    starts = np.zeros(len(occurrences[block::n_blocks]) + 1, np.int64)
    starts[1:] = np.cumsum(occurrences[block::n_blocks])
    free = starts.copy()
    places = np.empty(starts[-1], np.uint64)
    hits = np.empty(1025, np.uint64)
    for doc in range(len(offsets) - 1):
        first, end = offsets[doc], offsets[doc + 1]
        for part in range(first, end, len(hits) - 1):
            n_hits = 0
            for at in range(_U(part), _U(min(part + len(hits) - 1, end))):
                hits[_U(n_hits)] = at
                n_hits += ((stream[at] & mask) == _U(block)) & (stream[at] < n_wanted)
            for at in hits[:n_hits]:
                left, right = min(window, np.int64(at) - first), min(window, end - 1 - np.int64(at))
                row = _U(stream[at]) >> shift
                places[_U(free[row])] = (at << _U(32)) | _U(left << 16 | right)
                free[row] += 1
    return starts, places


@inlined
def _add(sums: np.ndarray, touched: np.ndarray, column: np.uint32, weight: np.int64) -> None:
    sums[column] += weight
    touched[column] = 1


@inlined
def _drain(sums: np.ndarray, touched: np.ndarray, indices: np.ndarray, values: np.ndarray, n_cells: int) -> int:
    """Append the touched sums in column order, and clear them. The last sum, of unknown terms, is dropped."""
    sums[-1], touched[len(sums) - 1] = 0, 0
    words = touched.view(np.uint64)
    for group in range(0, len(words), 8):
        bits = _U(0)
        for k in range(8):  # the product gathers eight flag bytes into eight bits
            bits |= ((words[_U(group + k)] * _U(0x0102040810204080)) >> _U(56)) << _U(8 * k)
        while bits:
            column = _U(8 * group + trailing_zeros(bits))
            indices[_U(n_cells)], values[_U(n_cells)] = column, sums[column]
            sums[column], touched[column] = 0, 0
            n_cells += 1
            bits &= bits - _U(1)
    return n_cells


@inlined
def _dense_row(n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(n_terms + 1, np.int64), np.zeros((n_terms // 64 + 1) * 64, np.uint8)


@kernel
def count_windows(
    stream: np.ndarray, starts: np.ndarray, places: np.ndarray, weights: np.ndarray, n_terms: int, result: Csr
) -> None:
    """Fill `result` with the rows that `index_positions` found. weights[d] is for distance d."""
    indptr, indices, values = result
    sums, touched = _dense_row(n_terms)
    for row in range(len(starts) - 1):
        for k in range(starts[row], starts[row + 1]):
            ahead = np.int64(places[_U(min(k + _LOOK_AHEAD, len(places) - 1))] >> _U(32))
            prefetch(stream, ahead - 10)
            prefetch(stream, ahead + 10)
            place = places[_U(k)]
            at = place >> _U(32)
            for distance in range(_U(1), ((place >> _U(16)) & _U(0xFFFF)) + _U(1)):
                _add(sums, touched, stream[at - distance], weights[distance])
            for distance in range(_U(1), (place & _U(0xFFFF)) + _U(1)):
                _add(sums, touched, stream[at + distance], weights[distance])
        indptr[row + 1] = _drain(sums, touched, indices, values, indptr[row])


@kernel
def add_matrices(left: Csr, right: Csr, n_terms: int, result: Csr) -> None:
    """Fill `result` with the sum of two results of `count_windows` that have the same rows."""
    indptr, indices, values = result
    sums, touched = _dense_row(n_terms)
    for row in range(len(indptr) - 1):
        for bounds, columns, weights in (left, right):
            for cell in range(_U(bounds[row]), _U(bounds[row + 1])):
                _add(sums, touched, columns[cell], weights[cell])
        indptr[row + 1] = _drain(sums, touched, indices, values, indptr[row])
