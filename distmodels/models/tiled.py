"""Training row and column vectors on the co-occurrence matrix's tiles, as Swivel and GloVe do.

Tiles are grouped into a P × P grid; strip p holds the tiles p, p + P, .... Task (r, c) takes row strip r and column
strip c and returns both, so the P tasks of a diagonal share nothing and need no averaging.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Any, Protocol

import numpy as np

from distmodels.cluster.graph import Call, Handle
from distmodels.cluster.iterate import iterate
from distmodels.cluster.session import Cluster
from distmodels.errors import DistmodelsError
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.lanes import aligned_zeros, padded
from distmodels.kernels.tiles import Side
from distmodels.matrices.tiles import USUAL_TILES, Tiling, open_block, power_of_two, tile_cells
from distmodels.models.settings import warm_effort
from distmodels.models.training import Fitted, Training, word_vectors
from distmodels.storage.arrays import Arrays

_SIDES = ("rows", "columns")
_TASK_SECONDS = 0.1


class Trainer(Protocol):
    """One task's work space."""

    def train_tile(self, cells: Csr, rows: Side, columns: Side, pace: float, seed: int) -> float:
        """Update the two sides, each (vectors, scalars, facts), at `pace` times the full step. Returns the loss."""


@dataclass(frozen=True)
class Method:
    trainer: type  # a Trainer, made from (settings, tile size)
    facts: np.ndarray  # (n_terms, n) float32 that training does not change
    first_scalars: tuple[float, ...]
    spread: float  # the standard deviation of new vectors
    usual_updates: int  # how many tiles a term should meet in all
    epoch_seconds: float  # nominal, from the sizes alone: it shapes the work, so it must not come from a clock
    kept_scalars: tuple[float, ...] = (1,)  # what a warm start multiplies them by, lest steps shrink for ever


def chance_offsets(totals: np.ndarray) -> np.ndarray:
    """ln R - ½ ln D for each term. Two of them add up to the log of the count that chance alone would give a pair."""
    return np.log(np.where(totals > 0, totals, 1)) - np.log(totals.sum()) / 2


def _fresh_strip(shape: tuple[int, int, int], scalars: tuple[float, ...], spread: float, seed: int) -> Arrays:
    n_tiles, size, dim = shape
    vectors = aligned_zeros((n_tiles, size, padded(dim)))
    noise = np.random.default_rng(seed).random(shape, np.float32)
    vectors[..., :dim] = (noise - np.float32(0.5)) * np.float32(spread * 12**0.5)
    return {"vectors": vectors, "scalars": np.tile(np.array(scalars, np.float32), (n_tiles, size, 1))}


def _resumed_strip(fresh: Arrays, places: tuple[np.ndarray, ...], vectors: np.ndarray, scalars: np.ndarray) -> Arrays:
    strip = _copy(fresh)
    strip["vectors"][..., : vectors.shape[1]][places], strip["scalars"][places] = vectors, scalars
    return strip


def _copy(strip: Arrays) -> Arrays:
    vectors = aligned_zeros(strip["vectors"].shape)
    vectors[:] = strip["vectors"]
    return {"vectors": vectors, "scalars": strip["scalars"].copy()}


def _first_strips(training: Training[Any], method: Method, grid: int) -> list[Handle]:
    matrix = training.corpus.cooccurrence
    n_tiles = matrix.tiling.n_tiles
    shape = (n_tiles // grid, matrix.tiling.tile_size, training.settings.dim)
    if training.is_warm:
        here, there = training.shared_terms(matrix.positions)
    strips: list[Handle] = []
    for side in _SIDES:
        for number in range(grid):
            strip = Call(_fresh_strip, shape, method.first_scalars, method.spread, training.seed(side, number))
            if training.is_warm:
                earlier, is_mine = training.previous.state, here % grid == number
                places = (here[is_mine] % n_tiles // grid, here[is_mine] // n_tiles)
                scalars = earlier[f"{side}_scalars"][there[is_mine]] * np.array(method.kept_scalars, np.float32)
                strip = Call(_resumed_strip, strip, places, earlier[side][there[is_mine]], scalars)
            strips.append(strip)
    return strips


@dataclass(frozen=True)
class _Grid:
    size: int
    tiling: Tiling
    trainer: type
    settings: Any

    def blocks_of(self, row_strip: int) -> range:
        """The files that hold a strip's rows."""
        step = min(self.size, self.tiling.n_blocks)
        return range(row_strip % step, self.tiling.n_blocks, step)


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
    rows, columns = _copy(rows), _copy(columns)
    trainer: Trainer = grid.trainer(grid.settings, tiling.tile_size)
    blocks = dict(zip(grid.blocks_of(at[0]), map(open_block, sources), strict=True))

    def side(strip: Arrays, tile: int) -> Side:
        return strip["vectors"][tile // grid.size], strip["scalars"][tile // grid.size], facts[tile]

    loss = 0.0
    for column_tile, pace in zip(random.permutation(np.arange(at[1], tiling.n_tiles, grid.size)), paces, strict=True):
        sections = {number: tile_cells(block, column_tile) for number, block in blocks.items()}
        for row_tile in random.permutation(np.arange(at[0], tiling.n_tiles, grid.size)):
            indptr, *cells = sections[row_tile % tiling.n_blocks]
            first = row_tile // tiling.n_blocks * tiling.tile_size
            tile = (indptr[first : first + tiling.tile_size + 1], cells[0], cells[1])
            loss += trainer.train_tile(
                tile, side(rows, row_tile), side(columns, column_tile), pace, int(random.integers(1 << 62))
            )
    return rows | {"losses": np.append(losses, loss)[-grid.size :]}, columns


def _total_loss(losses: list[np.ndarray]) -> float | None:
    return total if math.isfinite(total := float(np.sum(losses))) else None


def _by_term(cluster: Cluster, strips: Sequence[Handle], n_terms: int, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """One side's vectors and scalars. Strips come one at a time, so that no worker holds them all."""
    joined: dict[str, np.ndarray] = {}
    for number, handle in enumerate(strips):
        strip = cluster.compute([handle], report=False)[0]
        for name, part in (("vectors", strip["vectors"][..., :dim]), ("scalars", strip["scalars"])):
            n_tiles, size, width = part.shape
            if name not in joined:
                joined[name] = np.empty((size, n_tiles, len(strips), width), np.float32)
            joined[name][:, :, number] = part.swapaxes(0, 1)
    vectors, scalars = (array.reshape(-1, array.shape[-1])[:n_terms] for array in joined.values())
    return vectors, scalars


def _schedule(training: Training[Any], method: Method) -> tuple[int, float]:
    """The number of epochs, and the pace to start at. A small vocabulary has few tiles, so it needs more epochs."""
    n_tiles = training.corpus.cooccurrence.tiling.n_tiles
    cold = training.settings.epochs or math.ceil(method.usual_updates / min(n_tiles, USUAL_TILES))
    n_epochs = max(1, round(cold * warm_effort(training.changed_share))) if training.is_warm else cold
    return n_epochs, math.sqrt(n_epochs / cold)


def _grid_size(epoch_seconds: float) -> int:
    """Tasks long enough to outweigh their scheduling, but two at once as soon as that gains anything."""
    if epoch_seconds < _TASK_SECONDS / 2:
        return 1
    return max(2, power_of_two(math.sqrt(epoch_seconds / _TASK_SECONDS)) // 2)


def fit_tiled(training: Training[Any], method: Method) -> Fitted:
    cluster, settings, matrix = training.cluster, training.settings, training.corpus.cooccurrence
    tiling, n_cells = matrix.tiling, sum(matrix.block_cells)
    wanted = settings.grid or _grid_size(method.epoch_seconds)
    grid = _Grid(min(wanted, tiling.n_tiles), tiling, method.trainer, settings)
    sources = cluster.resident(matrix.files, 6 * n_cells)
    facts = cluster.share(np.ascontiguousarray(tiling.deal(method.facts)))
    n_epochs, first_pace = _schedule(training, method)
    paces = np.linspace(first_pace, 0, n_epochs * tiling.n_tiles, endpoint=False).reshape(n_epochs, grid.size, -1)

    def epoch(number: int, strips: list[Handle]) -> tuple[list[Handle], Handle]:
        rows, columns = strips[: grid.size], strips[grid.size :]
        shifts = np.random.default_rng(training.seed("diagonals", number)).permutation(grid.size).tolist()
        for shift, pace in zip(shifts, paces[number], strict=True):
            for r in range(grid.size):
                c, blocks = (r + shift) % grid.size, [sources[block] for block in grid.blocks_of(r)]
                seed = training.seed(number, r, c)
                result = Call(_train_square, grid, (r, c), blocks, rows[r], columns[c], facts, pace, seed)
                rows[r], columns[c] = result[0], result[1]
        return rows + columns, Call(_total_loss, [Call(getitem, strip, "losses") for strip in rows])

    first = _first_strips(training, method, grid.size)
    strips, losses = iterate(cluster, training.scratch, first, epoch, n_epochs, stop=lambda losses: losses[-1] is None)
    if losses[-1] is None:
        raise DistmodelsError(
            f"{training.name} diverged to NaN or infinity, so nothing was published. Lower its learning_rate."
        )
    state = {"positions": matrix.positions}
    for side, handles in zip(_SIDES, (strips[: grid.size], strips[grid.size :]), strict=True):
        state[side], state[f"{side}_scalars"] = _by_term(cluster, handles, matrix.n_terms, settings.dim)
    state["vectors"] = word_vectors(state["rows"], state["columns"], settings)
    state["vectors"][matrix.totals == 0] = 0  # never beside another term, so still the random start
    history = [{"step": step, "loss": loss / n_cells} for step, loss in enumerate(losses, 1)]
    metrics = {"loss": history[-1]["loss"], "epochs": n_epochs, "grid": grid.size}
    return Fitted(state, {"history": history, "metrics": metrics})
