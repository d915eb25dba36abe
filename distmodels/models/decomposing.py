"""Running the SVD for a model: its guess from the previous version, its signs, and what the user is told."""

from typing import Any

import numpy as np

from distmodels.errors import UserError
from distmodels.kernels.sparse import BLOCK
from distmodels.linalg.alignment import match_signs
from distmodels.linalg.lanczos import Goal
from distmodels.linalg.svd import Decomposition, RowBlocks, truncated_svd
from distmodels.models.training import Training


def _guess(earlier: np.ndarray, n_columns: int, seed: int, here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Random mixtures of the previous version's singular vectors."""
    lengths = np.sqrt(np.einsum("ij,ij->j", earlier, earlier))
    mixing = np.random.default_rng(seed).standard_normal((len(lengths), BLOCK), np.float32)
    guess = np.zeros((n_columns, BLOCK), np.float32)
    guess[here] = (earlier @ (mixing / lengths[:, None]))[there]
    return guess


def decompose(
    training: Training[Any], matrix: RowBlocks, positions: np.ndarray, earlier: np.ndarray | None
) -> tuple[Decomposition, dict[str, Any]]:
    """The SVD, and its `info`. For a warm start, `earlier` has the previous right singular vectors, at any lengths."""
    name, dim = training.name, training.settings.dim
    guess = None
    if earlier is not None:
        shared = training.shared_terms(positions)
        guess = _guess(earlier, len(positions), training.seed("guess"), *shared)
    goal = Goal(dim, training.settings.tolerance, training.seed("start"))
    found = truncated_svd(training.cluster, matrix, goal, training.scratch / "svd", guess)
    rank = len(found.values)
    if not rank:
        raise UserError(
            f"{name} has nothing to decompose: every weight in its matrix is zero. "
            "Use more documents, or another weighting."
        )
    if earlier is not None:
        match_signs(found.vectors, earlier, *shared)
    notes = [f"{name}.dim was lowered from {dim} to {rank}, the rank of the matrix."] if rank < dim else []
    return found, {"history": found.history, "notes": notes, "metrics": {"dim": rank}}
