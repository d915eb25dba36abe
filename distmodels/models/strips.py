"""One side's vectors cut into strips for the tasks of `models.tiled`, and joined again.

Of P strips, strip p holds the tiles p, p + P, .... It has `vectors` (tiles, terms, padded dim) and `scalars`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmodels.cluster.graph import Call, Handle
from distmodels.cluster.session import Cluster
from distmodels.kernels.lanes import aligned_empty, aligned_zeros, padded
from distmodels.matrices.cooccurrence import Cooccurrence
from distmodels.models.stored import stream_state
from distmodels.models.training import SIDES, Training
from distmodels.storage.arrays import Arrays
from distmodels.storage.location import Location


@dataclass(frozen=True)
class Start:
    """How a term's numbers begin."""

    spread: float  # the standard deviation of a new vector
    scalars: tuple[float, ...]
    kept_scalars: tuple[float, ...] = (1,)  # what a warm start multiplies them by, lest steps shrink for ever


def _strip(sources: np.ndarray, dim: int, start: Start, seed: int, parent: Location | None, side: str) -> Arrays:
    """`sources` has each term's row in the `parent` model, or -1 for a term that is new."""
    vectors = aligned_zeros((sources.size, padded(dim)))
    scalars = np.tile(np.array(start.scalars, np.float32), (sources.size, 1))
    is_new = sources.ravel() < 0
    noise = np.random.default_rng(seed).random((is_new.sum(), dim), np.float32)
    vectors[is_new, :dim] = (noise - np.float32(0.5)) * np.float32(start.spread * 12**0.5)
    if parent:
        places = np.argsort(sources, axis=None)
        rows = sources.ravel()[places]
        for target, name in ((vectors[:, :dim], side), (scalars, f"{side}_scalars")):
            for first, block in stream_state(parent, name):
                mine = slice(*np.searchsorted(rows, [first, first + len(block)]))
                target[places[mine]] = block[rows[mine] - first]
        scalars[~is_new] *= np.array(start.kept_scalars, np.float32)
    return {"vectors": vectors.reshape(*sources.shape, -1), "scalars": scalars.reshape(*sources.shape, -1)}


def first_strips(training: Training[Any], matrix: Cooccurrence, start: Start, n_strips: int) -> list[Handle]:
    """Those of the rows, then those of the columns."""
    sources, parent, dim = np.full(matrix.n_terms, -1), None, training.settings.dim
    if training.is_warm:
        here, there = training.shared_terms(matrix.positions)
        sources[here], parent = there, training.previous.folder
    by_tile = matrix.tiling.deal(sources, -1)
    return [
        Call(_strip, by_tile[number::n_strips].copy(), dim, start, training.seed(side, number), parent, side)
        for side in SIDES
        for number in range(n_strips)
    ]


def copy_of(strip: Arrays) -> Arrays:
    vectors = aligned_empty(strip["vectors"].shape)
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
