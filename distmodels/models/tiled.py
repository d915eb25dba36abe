"""Training row and column vectors on the co-occurrence matrix's tiles, as Swivel and GloVe do.

Tiles are grouped into a P × P grid; strip p holds the tiles p, p + P, .... Task (r, c) takes row strip r and column
strip c and returns both, so the P tasks of a diagonal share nothing and need no averaging.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from distmodels.cluster.graph import Call, Handle
from distmodels.cluster.iterate import iterate
from distmodels.errors import DistmodelsError
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.lanes import aligned_zeros, padded
from distmodels.matrices.tiles import Tiling, open_block, power_of_two, tile_cells
from distmodels.models.training import Fitted, Training, word_vectors
from distmodels.storage.arrays import Arrays

_SIDES = ("rows", "columns")
_TASK_SECONDS = 0.1
_SECONDS_WORTH_SPENDING = 1.5  # a small matrix gets more epochs, up to this much work
_MOST_EXTRA_EPOCHS = 4  # as a multiple of the usual number
_WARM_EFFORT = 4  # new text that is a quarter of the corpus is worth a whole training


class Trainer(Protocol):
    """One task's work space."""

    def train_tile(self, cells: Csr, rows: tuple[np.ndarray, ...], columns: tuple[np.ndarray, ...], seed: int) -> float:
        """Update the two sides, each (vectors, scalars, facts), and return the loss."""


@dataclass(frozen=True)
class Method:
    trainer: type  # a Trainer, made from (settings, tile size)
    facts: np.ndarray  # (n_terms, n) float32 that training does not change
    first_scalars: tuple[float, ...]
    kept_scalars: tuple[float, ...]  # what a warm start multiplies them by, lest Adagrad's steps shrink for ever
    spread: float  # the standard deviation of new vectors
    usual_updates: int  # how many tiles a term should meet in all
    epoch_seconds: float  # nominal, from the sizes alone: it shapes the work, so it must not come from a clock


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
                scalars = np.where(np.array(method.first_scalars) > 0, scalars.clip(method.first_scalars), scalars)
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
    seed: int,
) -> tuple[Arrays, Arrays, float]:
    tiling, random = grid.tiling, np.random.default_rng(seed)
    rows, columns = _copy(rows), _copy(columns)
    trainer: Trainer = grid.trainer(grid.settings, tiling.tile_size)
    blocks = dict(zip(grid.blocks_of(at[0]), map(open_block, sources), strict=True))

    def side(strip: Arrays, tile: int) -> tuple[np.ndarray, ...]:
        return strip["vectors"][tile // grid.size], strip["scalars"][tile // grid.size], facts[tile]

    loss = 0.0
    for column_tile in random.permutation(np.arange(at[1], tiling.n_tiles, grid.size)):
        sections = {number: tile_cells(block, column_tile) for number, block in blocks.items()}
        for row_tile in random.permutation(np.arange(at[0], tiling.n_tiles, grid.size)):
            indptr, *cells = sections[row_tile % tiling.n_blocks]
            first = row_tile // tiling.n_blocks * tiling.tile_size
            tile = (indptr[first : first + tiling.tile_size + 1], cells[0], cells[1])
            loss += trainer.train_tile(tile, side(rows, row_tile), side(columns, column_tile), random.integers(1 << 62))
    return rows, columns, loss


def _total_loss(results: list[float]) -> float | None:
    return sum(results) if math.isfinite(sum(results)) else None


def _by_term(strips: Sequence[Arrays], n_terms: int, dim: int) -> tuple[np.ndarray, np.ndarray]:
    def gathered(name: str, width: int | None) -> np.ndarray:
        joined = np.stack([strip[name][..., :width].swapaxes(0, 1) for strip in strips], axis=2)
        return joined.reshape(-1, joined.shape[-1])[:n_terms]

    return gathered("vectors", dim), gathered("scalars", None)


def _count_epochs(training: Training[Any], method: Method) -> int:
    n_tiles = training.corpus.cooccurrence.tiling.n_tiles
    usual = math.ceil(method.usual_updates / min(n_tiles, 32))
    affordable = int(_SECONDS_WORTH_SPENDING / method.epoch_seconds)
    epochs = training.settings.epochs or max(usual, min(affordable, _MOST_EXTRA_EPOCHS * method.usual_updates // 32))
    if training.is_warm:
        return max(1, round(epochs * min(1, _WARM_EFFORT * training.changed_share)))
    return epochs


def fit_tiled(training: Training[Any], method: Method) -> Fitted:
    cluster, settings, matrix = training.cluster, training.settings, training.corpus.cooccurrence
    tiling, n_cells = matrix.tiling, sum(matrix.block_cells)
    wanted = settings.grid or max(power_of_two((method.epoch_seconds / _TASK_SECONDS) ** 0.5) // 2, 1)
    wanted = max(wanted, 2) if not settings.grid and method.epoch_seconds > _TASK_SECONDS / 2 else wanted
    grid = _Grid(min(wanted, tiling.n_tiles), tiling, method.trainer, settings)
    sources = cluster.resident(matrix.files, 6 * n_cells)
    facts = cluster.share(np.ascontiguousarray(tiling.deal(method.facts)))

    def epoch(number: int, strips: list[Handle]) -> tuple[list[Handle], Handle]:
        rows, columns, losses = strips[: grid.size], strips[grid.size :], []
        for shift in np.random.default_rng(training.seed("diagonals", number)).permutation(grid.size).tolist():
            for r in range(grid.size):
                c, blocks = (r + shift) % grid.size, [sources[block] for block in grid.blocks_of(r)]
                seed = training.seed(number, r, c)
                result = Call(_train_square, grid, (r, c), blocks, rows[r], columns[c], facts, seed)
                rows[r], columns[c] = result[0], result[1]
                losses.append(result[2])
        return rows + columns, Call(_total_loss, losses)

    n_epochs, first = _count_epochs(training, method), _first_strips(training, method, grid.size)
    strips, losses = iterate(cluster, training.scratch, first, epoch, n_epochs, stop=lambda losses: losses[-1] is None)
    if losses[-1] is None:
        raise DistmodelsError(
            f"{training.name} diverged to NaN or infinity, so nothing was published. Lower {training.name}.learning_rate."
        )
    state = {"positions": matrix.positions}
    for side, handles in zip(_SIDES, (strips[: grid.size], strips[grid.size :]), strict=True):
        joined = Call(_by_term, handles, matrix.n_terms, settings.dim)
        state[side], state[f"{side}_scalars"] = cluster.compute([joined], report=False)[0]
    state["vectors"] = word_vectors(state["rows"], state["columns"], settings)
    state["vectors"][matrix.totals == 0] = 0  # never beside another term, so still the random start
    history = [{"step": step, "loss": loss / n_cells} for step, loss in enumerate(losses, 1)]
    metrics = {"loss": history[-1]["loss"], "epochs": n_epochs, "grid": grid.size}
    return Fitted(state, {"history": history, "metrics": metrics})
