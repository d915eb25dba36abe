"""Training row and column vectors on the co-occurrence matrix's tiles, as Swivel and GloVe do.

Tiles are grouped into a P × P grid; strip p holds the tiles p, p + P, .... Task (r, c) takes row strip r and column
strip c and returns both, so the P tasks of a diagonal share nothing and need no averaging.

Where only some terms' rows were counted, only those terms move. The matrix is symmetric, so the same cells train
their row vectors against all column vectors, and then their column vectors against all row vectors.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Any, NamedTuple, Protocol

import numpy as np

from distmodels.cluster.graph import Call, Handle
from distmodels.cluster.iterate import iterate
from distmodels.errors import DistmodelsError
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.tiles import Side
from distmodels.matrices.cooccurrence import Cooccurrence
from distmodels.matrices.tiles import USUAL_TILES, Tiling, open_block, power_of_two, tile_cells
from distmodels.models.refitting import turn_reached
from distmodels.models.settings import warm_effort
from distmodels.models.strips import Start, copy_of, first_strips, joined
from distmodels.models.training import Fitted, Training, word_vectors
from distmodels.storage.arrays import Arrays

_TASK_SECONDS = 0.1
_REFIT_SHARE = 0.2  # of a cold training's epochs; against partners that stay still, a vector settles sooner


class Step(NamedTuple):
    rate: float
    decay: float
    moves_columns: bool
    seed: int


class Trainer(Protocol):
    """One task's work space."""

    def train_tile(self, cells: Csr, rows: Side, columns: Side, step: Step) -> float:
        """Update the sides, each (vectors, scalars, facts). Returns the loss."""


@dataclass(frozen=True)
class Method:
    trainer: type  # a Trainer, made from (settings, tile size)
    facts: np.ndarray  # (n_terms, n) float32 that training does not change
    start: Start
    usual_updates: int  # how many tiles a term should meet in all
    epoch_seconds: float  # nominal, from the sizes alone: it shapes the work, so it must not come from a clock
    lone_decay: float = 1  # multiplies the weight decay of a side that moves alone


def chance_offsets(totals: np.ndarray) -> np.ndarray:
    """ln R - ½ ln D for each term. Two of them add up to the log of the count that chance alone would give a pair."""
    return np.log(np.where(totals > 0, totals, 1)) - np.log(totals.sum()) / 2


@dataclass(frozen=True)
class _Grid:
    size: int
    tiling: Tiling
    trainer: type
    settings: Any
    decay: float

    def step(self, pace: float, seed: int) -> Step:
        return Step(pace * self.settings.learning_rate, pace * self.decay, self.tiling.is_whole, seed)

    def blocks_of(self, at: tuple[int, int]) -> list[int]:
        """The files that hold the rows which a task trains."""
        step, strips = min(self.size, self.tiling.n_blocks), at[:1] if self.tiling.is_whole else at
        return sorted({block for strip in strips for block in range(strip % step, self.tiling.n_blocks, step)})


def _train_square(
    grid: _Grid,
    at: tuple[int, int],
    sources: Sequence[Any],
    rows: Arrays,
    columns: Arrays,
    facts: np.ndarray,
    paces: np.ndarray,
    seed: int,
) -> tuple[Arrays, Arrays]:
    """The row strip carries the losses that it has met. As a third result, they would keep each task's strips alive."""
    losses = rows.get("losses", np.zeros(0))
    tiling, random = grid.tiling, np.random.default_rng(seed)
    strips = copy_of(rows), copy_of(columns)
    trainer: Trainer = grid.trainer(grid.settings, tiling.tile_size)
    blocks = dict(zip(grid.blocks_of(at), map(open_block, sources), strict=True))
    tiles = [np.arange(number, tiling.n_tiles, grid.size) for number in at]

    def side(which: int, tile: int, length: int) -> Side:
        strip, place = strips[which], tile // grid.size
        return strip["vectors"][place, :length], strip["scalars"][place, :length], facts[tile, :length]

    def train_against(moving: int, column_tile: int, pace: float) -> Iterator[float]:
        numbers = {int(tile) % tiling.n_blocks for tile in tiles[moving]}
        sections = {number: tile_cells(blocks[number], column_tile) for number in numbers}
        partners = side(1 - moving, column_tile, tiling.tile_size)
        for row_tile in random.permutation(tiles[moving]):
            indptr, *cells = sections[row_tile % tiling.n_blocks]
            first, n_rows = row_tile // tiling.n_blocks * tiling.tile_rows, tiling.rows_in(row_tile)
            tile = (indptr[first : first + n_rows + 1], cells[0], cells[1])
            step = grid.step(pace, int(random.integers(1 << 62)))
            yield trainer.train_tile(tile, side(moving, row_tile, n_rows), partners, step)

    movers = (0,) if tiling.is_whole else (0, 1)
    orders = [random.permutation(tiles[1 - moving]) for moving in movers]
    # The sides take turns tile by tile, so that new terms which meet only each other can settle.
    loss = sum(
        sum(train_against(moving, orders[moving][turn], pace)) for turn, pace in enumerate(paces) for moving in movers
    )
    return strips[0] | {"losses": np.append(losses, loss / len(movers))[-grid.size :]}, strips[1]


def _total_loss(losses: list[np.ndarray]) -> float | None:
    return total if math.isfinite(total := float(np.sum(losses))) else None


def _schedule(training: Training[Any], tiling: Tiling, method: Method) -> tuple[int, float]:
    """The number of epochs, and the pace to start at. A small vocabulary has few tiles, so it needs more epochs."""
    cold = training.settings.epochs or math.ceil(method.usual_updates / min(tiling.n_tiles, USUAL_TILES))
    if not tiling.is_whole:
        return math.ceil(cold * _REFIT_SHARE), 1.0
    n_epochs = max(1, round(cold * warm_effort(training.changed_share))) if training.is_warm else cold
    return n_epochs, math.sqrt(n_epochs / cold)


def grid_size(epoch_seconds: float) -> int:
    """Tasks long enough to outweigh their scheduling, but two at once as soon as that gains anything."""
    if epoch_seconds < _TASK_SECONDS / 2:
        return 1
    return max(2, power_of_two(math.sqrt(epoch_seconds / _TASK_SECONDS)) // 2)


def fit_tiled(training: Training[Any], matrix: Cooccurrence, method: Method) -> Fitted:
    cluster, settings = training.cluster, training.settings
    tiling, n_cells = matrix.tiling, sum(matrix.block_cells)
    wanted = settings.grid or grid_size(method.epoch_seconds)
    decay = settings.weight_decay if tiling.is_whole else min(1, method.lone_decay * settings.weight_decay)
    grid = _Grid(min(wanted, tiling.n_tiles), tiling, method.trainer, settings, decay)
    sources = cluster.resident(matrix.files, 6 * n_cells)
    facts = cluster.share(np.ascontiguousarray(tiling.deal(method.facts)))
    n_epochs, first_pace = _schedule(training, tiling, method)
    paces = np.linspace(first_pace, 0, n_epochs * tiling.n_tiles, endpoint=False).reshape(n_epochs, grid.size, -1)

    def epoch(number: int, strips: list[Handle]) -> tuple[list[Handle], Handle]:
        rows, columns = strips[: grid.size], strips[grid.size :]
        shifts = np.random.default_rng(training.seed("diagonals", number)).permutation(grid.size).tolist()
        for shift, pace in zip(shifts, paces[number], strict=True):
            for r in range(grid.size):
                c = (r + shift) % grid.size
                blocks, seed = [sources[block] for block in grid.blocks_of((r, c))], training.seed(number, r, c)
                result = Call(_train_square, grid, (r, c), blocks, rows[r], columns[c], facts, pace, seed)
                rows[r], columns[c] = result[0], result[1]
        return rows + columns, Call(_total_loss, [Call(getitem, strip, "losses") for strip in rows])

    first = first_strips(training, matrix, method.start, grid.size)
    strips, losses = iterate(cluster, training.scratch, first, epoch, n_epochs, stop=lambda losses: losses[-1] is None)
    if losses[-1] is None:
        raise DistmodelsError(
            f"{training.name} diverged to NaN or infinity, so nothing was published. Lower its learning_rate."
        )
    state = joined(cluster, strips, matrix, settings.dim)
    state["vectors"] = word_vectors(state["rows"], state["columns"], settings)
    # A term that never stood beside another still has its random start.
    state["vectors"][matrix.totals[np.argsort(matrix.positions)] == 0] = 0
    history = [{"step": step, "loss": loss / max(1, n_cells)} for step, loss in enumerate(losses, 1)]
    metrics = {"loss": history[-1]["loss"], "epochs": n_epochs, "grid": grid.size, "terms_trained": matrix.n_rows}
    return Fitted(state, {"history": history, "metrics": metrics, "turn": turn_reached(training)})
