"""Truncated SVD of a sparse matrix held as blocks of rows. Only n_columns × 32 numbers travel in a pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmodels.cluster.graph import Call, Handle, tree_reduce
from distmodels.cluster.iterate import iterate
from distmodels.cluster.session import Cluster
from distmodels.errors import UserError
from distmodels.kernels.sparse import BLOCK
from distmodels.linalg import lanczos
from distmodels.linalg.sizes import basis_blocks
from distmodels.storage.arrays import Arrays
from distmodels.storage.location import Location

_MAX_PASSES = 400
_FLOAT32_REACH = 0.02  # AᵀA squares the spread of singular values, so smaller ratios to the largest need float64
_ZERO = 1e-6  # float32 entries cannot vouch for a smaller ratio


@dataclass(frozen=True)
class RowBlocks:
    """CSR `indptr`, `indices` (uint32) and `values` (float32). Their order of rows does not matter."""

    sources: Sequence[Any]  # for `load_arrays`
    block_cells: Sequence[int]
    n_columns: int


@dataclass(frozen=True)
class Decomposition:
    values: np.ndarray  # singular values, largest first; fewer than asked for if the rank is lower
    vectors: np.ndarray  # right singular vectors, (n_columns, len(values)), each with its largest entry positive
    history: list[dict[str, float]]


def _residual(newest: Arrays) -> float | None:
    return float(newest["residual"]) if np.isfinite(newest["residual"]) else None


def _even_groups(weights: Sequence[int], n_groups: int) -> list[list[int]]:
    """Heaviest first, each goes to the lightest group: a pass lasts as long as its longest task."""
    groups: list[list[int]] = [[] for _ in range(n_groups)]
    totals = np.zeros(n_groups)
    for number in np.argsort(-np.array(weights), kind="stable").tolist():
        groups[lightest := int(totals.argmin())].append(number)
        totals[lightest] += weights[number] + 1
    return groups


def _krylov(
    cluster: Cluster, groups: list[list[Any]], first: Handle, goal: lanczos.Goal, folder: Location
) -> tuple[Arrays, list[float | None]]:
    most, kept = basis_blocks(goal.rank)

    def step(number: int, parts: list[Handle]) -> tuple[list[Handle], Handle]:
        if number >= most and (number - most) % (most - kept) == 0:
            best = Call(lanczos.ritz_pairs, parts, kept * BLOCK)
            parts = [best, Call(lanczos.restarted, parts[-1], best)]
        products = tree_reduce(lanczos.add_products, [Call(lanczos.sweep, group, parts[-1]) for group in groups])
        newest = Call(lanczos.extend, parts, products, goal, number)
        return [*parts, newest], Call(_residual, newest)

    def has_converged(residuals: list[float | None]) -> bool:
        return residuals[-1] is not None and residuals[-1] <= 1

    parts, residuals = iterate(cluster, folder, [first], step, _MAX_PASSES, has_converged, likely_steps=most)
    if not has_converged(residuals):
        raise UserError(f"The SVD did not converge in {_MAX_PASSES} passes. Raise the model's tolerance.")
    return cluster.compute([Call(lanczos.ritz_pairs, parts, goal.rank)], report=False)[0], residuals


def truncated_svd(
    cluster: Cluster, matrix: RowBlocks, goal: lanczos.Goal, folder: Location, guess: np.ndarray | None = None
) -> Decomposition:
    """Runs until ‖AᵀAv - σ²v‖ ≤ tolerance × σ² for each vector, which puts σ within half the tolerance.

    `guess` has BLOCK mixtures of unit vectors near the answer. `folder` takes checkpoints.
    """
    blocks, n_columns, n_cells = matrix.sources, matrix.n_columns, sum(matrix.block_cells)
    # A task should outweigh the n_columns × BLOCK product that it returns.
    n_tasks = min(len(blocks), max(2, n_cells // (60 * n_columns + 1_000_000)))
    groups = [[blocks[number] for number in group] for group in _even_groups(matrix.block_cells, n_tasks)]
    residuals: list[float | None] = []
    if n_columns <= (basis_blocks(goal.rank)[0] + 2) * BLOCK:
        grams = tree_reduce(lanczos.add_products, [Call(lanczos.whole_gram, group, n_columns) for group in groups])
        pairs = cluster.compute([Call(lanczos.exact_pairs, grams, goal.rank)])[0]
    else:
        for dtype in ("float32", "float64"):
            first = Call(lanczos.first_part, n_columns, dtype, goal.seed, guess)
            pairs, residuals = _krylov(cluster, groups, first, goal, folder / dtype)
            if pairs["values"][-1] >= _FLOAT32_REACH**2 * pairs["values"][0]:
                break
    values = np.sqrt(pairs["values"].clip(0))
    rank = int((values > _ZERO * values[0]).sum())
    vectors = np.ascontiguousarray(pairs["basis"][:, :rank], np.float32)
    vectors *= np.where(vectors.max(axis=0) >= -vectors.min(axis=0), np.float32(1), np.float32(-1))
    history = [{"step": n, "residual": r * goal.tolerance} for n, r in enumerate(residuals, 1) if r is not None]
    return Decomposition(values[:rank], vectors, history)
