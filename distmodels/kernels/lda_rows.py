"""Preparing and tallying LDA's documents, which are CSR rows (indptr, indices, float32 values)."""

import numpy as np

from distmodels.kernels.bits import mix, uniform
from distmodels.kernels.jit import kernel

_U = np.uint64


@kernel
def shuffle_keys(hashes: np.ndarray, order: np.ndarray, seed: int) -> np.ndarray:
    """A random key for each document, from its hash. Copies of a text get different keys. `order` sorts `hashes`."""
    keys = np.empty_like(hashes)
    copy = 0
    for rank in range(len(order)):
        copy = copy + 1 if rank and hashes[order[rank]] == hashes[order[rank - 1]] else 0
        keys[order[rank]] = mix(hashes[order[rank]] ^ mix(seed + copy))
    return keys


@kernel
def take_rows(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bounds = np.zeros(len(rows) + 1, np.int64)
    for number in range(len(rows)):
        bounds[number + 1] = bounds[number] + indptr[rows[number] + 1] - indptr[rows[number]]
    taken_indices, taken_values = np.empty(bounds[-1], np.uint32), np.empty(bounds[-1], np.float32)
    for number in range(len(rows)):
        source, target = _U(indptr[rows[number]]), _U(bounds[number])
        for cell in range(_U(bounds[number + 1] - bounds[number])):
            taken_indices[target + cell] = indices[source + cell]
            taken_values[target + cell] = values[source + cell]
    return bounds, taken_indices, taken_values


@kernel
def add_column_sums(indices: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for cell in range(len(indices)):
        sums[indices[cell]] += values[cell]


@kernel
def random_half(indptr: np.ndarray, values: np.ndarray, seed: int) -> np.ndarray:
    """Each cell's part in a random half of its document's tokens, rounded up. A value v is ceil(v) equal tokens."""
    half = np.zeros(len(values), np.float32)
    n_draws = 0
    for doc in range(len(indptr) - 1):
        n_left = 0
        for cell in range(indptr[doc], indptr[doc + 1]):
            n_left += int(np.ceil(values[cell]))
        n_wanted = (n_left + 1) // 2
        for cell in range(indptr[doc], indptr[doc + 1]):
            n_tokens, n_chosen = int(np.ceil(values[cell])), 0
            for _ in range(n_tokens):
                n_chosen += uniform(seed, n_draws) * np.float64(n_left) < n_wanted - n_chosen
                n_left -= 1
                n_draws += 1
            n_wanted -= n_chosen
            half[cell] = values[cell] if n_chosen == n_tokens else n_chosen * (np.float64(values[cell]) / n_tokens)
    return half


@kernel
def mark_documents(indptr: np.ndarray, indices: np.ndarray, slots: np.ndarray, marks: np.ndarray) -> None:
    """Set bit d of the uint64 row marks[slots[term]], for each term of each document d."""
    for doc in range(len(indptr) - 1):
        word, bit = _U(doc >> 6), _U(1) << _U(doc & 63)
        for cell in range(_U(indptr[doc]), _U(indptr[doc + 1])):
            if slots[indices[cell]] < len(marks):
                marks[slots[indices[cell]], word] |= bit
