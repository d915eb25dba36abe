"""The arithmetic of block Lanczos on M = AᵀA, with full reorthogonalisation and thick restarts.

The basis is a list of parts. Each has orthonormal columns `basis`, and the newest also carries what is known so
far: `projection` (QᵀMQ for the parts before it), the leading Ritz `values`, and the `residual` in units of the goal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh

from distmodels.cluster.slices import for_slices
from distmodels.kernels.lanes import aligned_copy, aligned_empty, aligned_zeros
from distmodels.kernels.sparse import BLOCK, add_gram_product
from distmodels.kernels.tall import subtract_product, transposed_product
from distmodels.storage.arrays import Arrays, load_arrays

_NOISE = {"float32": 1e-6, "float64": 1e-14}  # of a product with M, relative to M's norm
_STEPS_TO_SETTLE = 3
_STACKED_ROWS = 512


@dataclass(frozen=True)
class Goal:
    rank: int
    tolerance: float
    seed: int


def first_part(n_columns: int, dtype: str, seed: int, guess: np.ndarray | None) -> Arrays:
    random = np.random.default_rng([seed, 0])
    block = random.random((n_columns, BLOCK), np.float32) - np.float32(0.5)
    if guess is not None:  # the noise stays, or a direction that the guess lacks could never be found
        block = block / np.float32(np.sqrt(n_columns)) + guess
    block = block.astype(dtype, copy=False)
    known = {"projection": np.zeros((0, 0)), "values": np.zeros(0), "residual": np.array(np.inf), "wait": np.array(0)}
    return known | {"basis": _orthonormal(block, _project(block, [block]), [], 0.0, random)[0]}


def sweep(blocks: Sequence[Any], newest: Arrays) -> np.ndarray | None:
    """These row blocks' share of M times the newest part. Steps sent ahead of a finished run do nothing."""
    if newest["residual"] <= 1:
        return None
    basis = newest["basis"] if newest["basis"].ctypes.data % 64 == 0 else aligned_copy(newest["basis"])
    product = aligned_zeros(basis.shape, basis.dtype)
    for rows in map(load_arrays, blocks):
        add_gram_product(rows["indptr"], rows["indices"], rows["values"], basis, product)
    return product


def add_products(products: Sequence[np.ndarray | None]) -> np.ndarray | None:
    return None if products[0] is None else _added(products, [])[0]


def _components(part: np.ndarray, onto: Sequence[np.ndarray], rows: slice) -> np.ndarray:
    return np.concatenate([np.zeros((0, BLOCK)), *(transposed_product(basis[rows], part) for basis in onto)])


def _added(products: Sequence[Any], onto: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Their sum, and its components along `onto`, taken from each slice of rows while it is in the cache."""
    total = aligned_empty(products[0].shape, products[0].dtype)

    def in_rows(rows: slice) -> np.ndarray:
        total[rows] = products[0][rows]
        for product in products[1:]:
            total[rows] += product[rows]
        return _components(total[rows], onto, rows)

    return total, np.sum(for_slices(in_rows, len(total)), axis=0)


def _project(
    block: np.ndarray, onto: Sequence[np.ndarray], removed: Sequence[np.ndarray] = (), amounts: Any = None
) -> np.ndarray:
    """Subtract from `block`, in place, `amounts` of the `removed` bases. Returns its components along `onto`, stacked.

    Both happen to a slice of rows while it is in the cache.
    """
    bounds = np.cumsum([basis.shape[1] for basis in removed])[:-1]
    factors = np.split(amounts.astype(block.dtype), bounds) if removed else []

    def in_rows(rows: slice) -> np.ndarray:
        part = block[rows]
        for basis, factor in zip(removed, factors, strict=True):
            subtract_product(part, basis[rows], factor)
        return _components(part, onto, rows)

    return np.sum(for_slices(in_rows, len(block)), axis=0)


def _mix(bases: Sequence[np.ndarray], mixture: np.ndarray, result: np.ndarray) -> np.ndarray:
    """Fill `result`, which may be one of the bases, with the bases side by side times the mixture."""

    def in_rows(rows: slice) -> None:
        for start in range(rows.start, rows.stop, _STACKED_ROWS):
            some = slice(start, start + _STACKED_ROWS)
            np.matmul(np.hstack([basis[some] for basis in bases]), mixture, out=result[some])

    for_slices(in_rows, len(result))
    return result


def _orthonormal(
    block: np.ndarray, gram: np.ndarray, bases: Sequence[np.ndarray], noise: float, random: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Make the block orthonormal, with random directions for any that hold only noise. Also says whether any did."""
    ran_out = False
    for _ in range(8):
        squares, directions = np.linalg.eigh(gram)
        is_noise = squares <= max(noise**2, squares[-1] * _NOISE[block.dtype.name])
        scaled = directions / np.sqrt(np.where(is_noise, 1, squares))
        _mix([block], scaled.astype(block.dtype), block)
        if squares[0] > max((1e3 * noise) ** 2, squares[-1] * 1e-2):
            break
        ran_out |= bool(is_noise.any())
        block[:, is_noise] = random.standard_normal((len(block), is_noise.sum())) / np.sqrt(len(block))
        gram, noise = _project(block, [block], bases, _project(block, bases)), 0.0
    return block, ran_out


def _leading(projection: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = eigh(projection, driver="evd", check_finite=False)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def extend(parts: Sequence[Arrays], products: Sequence[np.ndarray | None], goal: Goal, step: int) -> Arrays:
    """The next part, from the shares of M times the newest."""
    newest, bases = parts[-1], [part["basis"] for part in parts]
    if products[0] is None:
        return newest
    # In exact arithmetic only the last two parts are present in the block; a pass over all removes the rounding.
    block, recent = _added(products, bases[-2:])
    column = _project(block, bases, bases[-2:], recent)
    gram = _project(block, [block], bases, column)
    column[-len(recent) :] += recent
    size = len(column)
    projection = np.zeros((size, size))
    projection[:-BLOCK, :-BLOCK] = newest["projection"]
    projection[:, -BLOCK:], projection[-BLOCK:, :] = column, column.T
    noise = _NOISE[block.dtype.name] * np.abs(projection).max()
    basis, ran_out = _orthonormal(block, gram, bases, noise, np.random.default_rng([goal.seed, step + 1]))
    values, residual, wait = np.zeros(0), np.inf, _STEPS_TO_SETTLE if ran_out and not newest["wait"] else newest["wait"]
    if size >= 2 * goal.rank:
        values, vectors = _leading(projection, goal.rank)
        errors = np.sqrt(np.einsum("ij,ij->j", vectors[-BLOCK:], gram @ vectors[-BLOCK:]).clip(0))
        allowed = goal.tolerance * values.clip(0) + 10 * noise + np.finfo(float).tiny
        residual = (errors / allowed).max()
        # Once the space has run out, a repeated value may have further copies that only fresh directions reveal.
        if wait:
            is_steady = len(newest["values"]) and (np.abs(values - newest["values"]) <= allowed).all()
            wait = max(1, wait - 1) if is_steady else _STEPS_TO_SETTLE + 1
            residual = residual if wait == 1 else max(residual, 2.0)
    known = {"projection": projection, "values": values, "residual": np.array(residual), "wait": np.array(wait)}
    return known | {"basis": basis}


def ritz_pairs(parts: Sequence[Arrays], count: int) -> Arrays:
    """The best `count` eigenvalues and eigenvectors within the parts before the newest."""
    values, mixture = _leading(parts[-1]["projection"], count)
    bases = [part["basis"] for part in parts[:-1]]
    vectors = aligned_empty((len(bases[0]), mixture.shape[1]), bases[0].dtype)
    return {"values": values, "basis": _mix(bases, mixture.astype(vectors.dtype), vectors)}


def restarted(newest: Arrays, kept: Arrays) -> Arrays:
    """The newest part, once `kept` from `ritz_pairs` stands for all before it."""
    return newest if newest["residual"] <= 1 else newest | {"projection": np.diag(kept["values"])}


def whole_gram(blocks: Sequence[Any], n_columns: int) -> np.ndarray:
    """These row blocks' share of M itself, in float64, for matrices too narrow for a Krylov space."""
    loaded = list(map(load_arrays, blocks))
    columns = (np.eye(n_columns, BLOCK, -start) for start in range(0, n_columns, BLOCK))
    return np.hstack([sweep(loaded, {"basis": part, "residual": np.inf}) for part in columns])[:, :n_columns]  # type: ignore[misc]


def exact_pairs(grams: Sequence[np.ndarray], count: int) -> Arrays:
    values, vectors = _leading(sum(grams[1:], grams[0]), count)
    return {"values": values, "basis": vectors}
