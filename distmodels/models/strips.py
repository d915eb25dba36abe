"""One side's vectors cut into strips for the tasks of `models.tiled`, and joined again.

Of P strips, strip p holds the tiles p, p + P, .... It has `vectors` (tiles, terms, padded dim) and `scalars`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmodels.cluster.graph import Call, Handle
from distmodels.cluster.session import Cluster
from distmodels.kernels.lanes import aligned_zeros, padded
from distmodels.matrices.cooccurrence import Cooccurrence
from distmodels.models.training import Training
from distmodels.storage.arrays import Arrays

SIDES = ("rows", "columns")


@dataclass(frozen=True)
class Start:
    """How a term's numbers begin."""

    spread: float  # the standard deviation of a new vector
    scalars: tuple[float, ...]
    kept_scalars: tuple[float, ...] = (1,)  # what a warm start multiplies them by, lest steps shrink for ever


def _strip(is_new: np.ndarray, dim: int, start: Start, seed: int, earlier: Sequence[np.ndarray] = ()) -> Arrays:
    """`earlier` has the vectors and the scalars of the terms that are not new."""
    vectors = aligned_zeros((*is_new.shape, padded(dim)))
    scalars = np.tile(np.array(start.scalars, np.float32), (*is_new.shape, 1))
    noise = np.random.default_rng(seed).random((is_new.sum(), dim), np.float32)
    vectors[is_new, :dim] = (noise - np.float32(0.5)) * np.float32(start.spread * 12**0.5)
    if earlier:
        vectors[~is_new, :dim], scalars[~is_new] = earlier[0], earlier[1] * np.array(start.kept_scalars, np.float32)
    return {"vectors": vectors, "scalars": scalars}


def first_strips(training: Training[Any], matrix: Cooccurrence, start: Start, n_strips: int) -> list[Handle]:
    """Those of the rows, then those of the columns."""
    sources = np.full(matrix.n_terms, -1)
    if training.is_warm:
        here, there = training.shared_terms(matrix.positions)
        sources[here] = there
    by_tile, strips = matrix.tiling.deal(sources, -1), list[Handle]()
    for side in SIDES:
        for number in range(n_strips):
            rows = by_tile[number::n_strips]
            names = (side, f"{side}_scalars") if training.is_warm else ()
            earlier = tuple(training.previous.state[name][rows[rows >= 0]] for name in names)
            strips.append(Call(_strip, rows < 0, training.settings.dim, start, training.seed(side, number), earlier))
    return strips


def copy_of(strip: Arrays) -> Arrays:
    vectors = aligned_zeros(strip["vectors"].shape)
    vectors[:] = strip["vectors"]
    return {"vectors": vectors, "scalars": strip["scalars"].copy()}


def joined(cluster: Cluster, strips: Sequence[Handle], matrix: Cooccurrence, dim: int) -> Arrays:
    """A model's state, in the vocabulary's order. Strips come one at a time, so that no worker holds them all."""
    order, n_strips = np.argsort(matrix.positions), len(strips) // len(SIDES)
    places = matrix.tiling.deal(np.argsort(order), matrix.n_terms)  # the padding goes to a spare row
    state: Arrays = {}
    for number, handle in enumerate(strips):
        side, strip = SIDES[number // n_strips], cluster.compute([handle], report=False)[0]
        for name, part in ((side, strip["vectors"][..., :dim]), (f"{side}_scalars", strip["scalars"])):
            if name not in state:
                state[name] = np.empty((matrix.n_terms + 1, part.shape[-1]), np.float32)
            state[name][places[number % n_strips :: n_strips]] = part
    return {"positions": matrix.positions[order]} | {name: array[:-1] for name, array in state.items()}
