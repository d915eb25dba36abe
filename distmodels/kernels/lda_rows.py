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
def gather_cells(starts: np.ndarray, indptr: np.ndarray, cells: np.ndarray, gathered: np.ndarray) -> None:
    """Fill each row of the CSR array `gathered` with the `cells` from its start on."""
    for row in range(len(starts)):
        source, target = _U(starts[row]), _U(indptr[row])
        for cell in range(_U(indptr[row + 1] - indptr[row])):
            gathered[target + cell] = cells[source + cell]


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
                n_chosen += int(uniform(seed, n_draws) * np.float64(n_left) < n_wanted - n_chosen)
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
