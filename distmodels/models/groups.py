"""Terms counted by group of documents, and those that set a group apart. A group is a class or a cluster."""

from typing import Any

import numpy as np


def counts_by_group(rows: dict[str, np.ndarray], groups: np.ndarray, n_groups: int, n_terms: int) -> Any:
    """The CSR rows summed by group, as a sparse (n_groups, n_terms) array. A row of group -1 is left out."""
    import scipy.sparse as sp

    from distmodels.kernels.groups import sum_by_group

    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(n_groups + 1))
    summed = sum_by_group(rows["indptr"], rows["indices"], rows["counts"], order, starts, n_terms)
    return sp.csr_array(summed, shape=(n_groups, n_terms))


def add_tallies(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    """The sum of each field, in order."""
    return tuple(sum(field[1:], field[0]) for field in zip(*parts, strict=True))


def telling_scores(counts: np.ndarray, totals: np.ndarray, power: float) -> np.ndarray:
    """How well each term tells one group from the rest, given its counts there and in all groups. -inf: not at all.

    The score is rate**power * ln(rate / rate elsewhere). A power of 0 favours rare terms, and 1 favours "the" unless
    stop words were left out.
    """
    rates = counts / max(1, counts.sum())
    n_elsewhere = totals.sum() - counts.sum()
    ratios = rates * n_elsewhere / (totals - counts + 1) if n_elsewhere else np.where(counts, np.e, 0)
    return np.where(ratios > 1, rates**power * np.log(np.maximum(ratios, 1)), -np.inf)
