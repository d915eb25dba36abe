"""Counts over token ids. Document d is ids[offsets[d]:offsets[d + 1]] throughout."""

import numpy as np

from distmodels.kernels.bits import mix
from distmodels.kernels.jit import kernel


@kernel
def count_terms(ids: np.ndarray, offsets: np.ndarray, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Each term's number of tokens, and of documents."""
    tally = np.zeros((n_terms, 3), np.int64)  # side by side, so that a token costs one cache line
    for doc in range(1, len(offsets)):
        for term in ids[offsets[doc - 1] : offsets[doc]]:
            tally[term, 0] += 1
            tally[term, 1] += tally[term, 2] != doc
            tally[term, 2] = doc
    return tally[:, 0].copy(), tally[:, 1].copy()


@kernel
def count_by_document(
    ids: np.ndarray, offsets: np.ndarray, columns: np.ndarray, n_columns: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """CSR (indptr, indices, counts) of columns[ids], leaving out the column `n_columns`.

    A row lists its terms by first appearance, so it depends on its own document alone.
    """
    indptr = np.zeros(len(offsets), np.int64)
    indices = np.empty(len(ids) + 1, np.uint32)
    counts = np.empty(len(ids), np.int32)
    tally = np.zeros(n_columns + 1, np.int32)
    n_cells = 0
    for doc in range(len(offsets) - 1):
        tally[n_columns] = 1  # never new, so never listed
        for term in ids[offsets[doc] : offsets[doc + 1]]:
            column = columns[term]
            indices[np.uint64(n_cells)] = column
            n_cells += tally[column] == 0
            tally[column] += 1
        for cell in range(np.uint64(indptr[doc]), np.uint64(n_cells)):
            counts[cell] = tally[indices[cell]]
            tally[indices[cell]] = 0
        indptr[doc + 1] = n_cells
    return indptr, indices[:n_cells], counts[:n_cells]


@kernel
def hash_documents(ids: np.ndarray, offsets: np.ndarray, term_hashes: np.ndarray) -> np.ndarray:
    """A hash of each document's terms in order."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for doc in range(len(hashes)):
        value = np.uint64(0)
        for term in ids[offsets[doc] : offsets[doc + 1]]:
            value = ((value << np.uint64(5)) | (value >> np.uint64(59))) * np.uint64(0x2545F4914F6CDD1D)
            value += term_hashes[term]
        hashes[doc] = mix(value)
    return hashes


@kernel
def look_up(table: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """table[ids], without NumPy's widened copy of the ids."""
    found = np.empty(len(ids), table.dtype)
    for i in range(len(ids)):
        found[i] = table[ids[i]]
    return found
