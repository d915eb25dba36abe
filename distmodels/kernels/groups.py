"""Sums over groups of documents."""

import numpy as np

from distmodels.kernels.jit import kernel


@kernel
def sum_by_group(
    indptr: np.ndarray, indices: np.ndarray, counts: np.ndarray, order: np.ndarray, starts: np.ndarray, n_terms: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """CSR (sums, columns, bounds) whose row g adds up the CSR rows order[starts[g]:starts[g + 1]]."""
    bounds = np.zeros(len(starts), np.int64)
    columns = np.empty(len(indices) + 1, np.int64)
    sums = np.empty(len(indices), np.int64)
    tally = np.zeros(n_terms, np.int64)
    n_cells = 0
    for group in range(len(starts) - 1):
        for row in order[starts[group] : starts[group + 1]]:
            for cell in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                term = indices[cell]
                columns[np.uint64(n_cells)] = term
                n_cells += tally[term] == 0
                tally[term] += counts[cell]
        for cell in range(np.uint64(bounds[group]), np.uint64(n_cells)):
            sums[cell] = tally[columns[cell]]
            tally[columns[cell]] = 0
        bounds[group + 1] = n_cells
    return sums[:n_cells].copy(), columns[:n_cells].copy(), bounds
