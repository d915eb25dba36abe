"""Documents as LDA's kernels take them: a dict of CSR `indptr`, `indices` and float32 `values`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from distmodels.kernels.lda_rows import gather_cells, random_half
from distmodels.matrices.documents import row_sums
from distmodels.matrices.settings import Weighting
from distmodels.matrices.weighting import weigh
from distmodels.storage.arrays import Arrays

_CELLS = ("indices", "values")


def csr(rows: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return rows["indptr"], rows["indices"], rows["values"]


def n_rows(rows: Arrays) -> int:
    return len(rows["indptr"]) - 1


def from_counts(counts: Arrays, scheme: Weighting = "count", weights: Mapping[str, Any] | None = None) -> Arrays:
    """Weights are scaled to sum to each document's length, so that the priors mean the same under every scheme."""
    indptr = counts["indptr"]
    if scheme == "count":
        return {"indptr": indptr, "indices": counts["indices"], "values": counts["counts"].astype(np.float32)}
    assert weights is not None
    rows = weigh(counts, scheme, weights)
    owners = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    sums = np.bincount(owners, rows["values"], len(indptr) - 1)
    rows["values"] *= (row_sums(indptr, counts["counts"]) / np.where(sums > 0, sums, 1))[owners]
    return rows


def take(rows: Arrays, numbers: np.ndarray) -> Arrays:
    starts = rows["indptr"][numbers]
    taken = {"indptr": np.append(0, np.cumsum(rows["indptr"][numbers + 1] - starts))}
    for name in _CELLS:
        taken[name] = np.empty(taken["indptr"][-1], rows[name].dtype)
        gather_cells(starts, taken["indptr"], rows[name].view(np.uint32), taken[name].view(np.uint32))
    return taken


def between(rows: Arrays, start: int, end: int) -> Arrays:
    """Consecutive documents, without copying their cells."""
    indptr = rows["indptr"][start : end + 1]
    cells = slice(indptr[0], indptr[-1])
    return {"indptr": indptr - indptr[0], "indices": rows["indices"][cells], "values": rows["values"][cells]}


def head(rows: Arrays, n_cells: float) -> Arrays:
    """The fewest leading documents that have this many cells, or all of them."""
    return between(rows, 0, int(np.searchsorted(rows["indptr"], n_cells)))


def concatenate(parts: Sequence[Arrays]) -> Arrays:
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(part["indptr"]) for part in parts)]))
    return {"indptr": indptr} | {name: np.concatenate([part[name] for part in parts]) for name in _CELLS}


def halves(rows: Arrays, seed: int) -> tuple[Arrays, Arrays]:
    """Each document's tokens, dealt at random into a half to fit its mixture on and a half to predict."""

    def keeping(values: np.ndarray) -> Arrays:
        cells = np.flatnonzero(values > 0)
        indptr = np.searchsorted(cells, rows["indptr"])
        return {"indptr": indptr, "indices": rows["indices"][cells], "values": values[cells]}

    seen = random_half(rows["indptr"], rows["values"], seed)
    return keeping(seen), keeping(rows["values"] - seen)
