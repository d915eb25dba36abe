"""Running the SVD for a model: its guess from the previous version, its signs, and what the user is told."""

from typing import Any

import numpy as np

from distmodels.errors import UserError
from distmodels.linalg.lanczos import Goal
from distmodels.linalg.svd import Decomposition, RowBlocks, truncated_svd
from distmodels.models.training import Training


def decompose(
    training: Training[Any], matrix: RowBlocks, positions: np.ndarray, earlier: np.ndarray | None
) -> tuple[Decomposition, dict[str, Any]]:
    """The SVD, and its `info`. `earlier` is the previous version's right singular vectors, for a warm start."""
    name, dim = training.name, training.settings.dim
    guess = None
    if earlier is not None:
        here, there = training.shared_terms(positions)
        guess = np.zeros((len(positions), earlier.shape[1]), np.float32)
        guess[here] = earlier[there]
    goal = Goal(dim, training.settings.tolerance, training.seed("start"))
    found = truncated_svd(training.cluster, matrix, goal, training.scratch / "svd", guess)
    rank = len(found.values)
    if not rank:
        raise UserError(
            f"{name} has nothing to decompose: every weight in its matrix is zero. "
            "Use more documents, or another weighting."
        )
    if guess is not None:
        shared = min(rank, guess.shape[1])
        found.vectors[:, :shared] *= np.where((found.vectors[:, :shared] * guess[:, :shared]).sum(axis=0) < 0, -1, 1)
    notes = [f"{name}.dim was lowered from {dim} to {rank}, the rank of the matrix."] if rank < dim else []
    return found, {"history": found.history, "notes": notes, "metrics": {"dim": rank}}
