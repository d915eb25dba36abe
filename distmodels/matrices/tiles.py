"""How the co-occurrence matrix is stored, which is how Swivel and GloVe read it.

Terms are dealt like cards, commonest first, into T tiles: term i is number i // T of tile i % T. So every pair of tiles
is a small copy of the whole matrix, and weighs the same. Of B files, file b holds the row tiles b, b + B, ..., one
after another. It has a section for each column tile, with CSR `indptr`, `columns` (numbers in the tile) and `weights`.

A warm start stores the rows of the first terms alone, which are then the first rows of every tile.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.tiles import append_tile, cut_tiles
from distmodels.storage.arrays import ArrayFile, Arrays
from distmodels.storage.location import Location

# A term is updated once for each tile that it meets, so their number sets the steps in an epoch.
USUAL_TILES = 32
_SMALLEST_TILE = 16
_LARGEST_TILE = 1 << 16  # columns are uint16
_PARTS = ("indptr", "columns", "weights")


def power_of_two(at_least: float) -> int:
    return 1 << max(0, math.ceil(math.log2(max(at_least, 1))))


def open_block(source: Location | Arrays) -> Mapping[str, Any]:
    """A block's file, or what `Cluster.resident` made of it."""
    return ArrayFile(source) if isinstance(source, Location) else source


def tile_cells(block: Mapping[str, Any], column_tile: int) -> Csr:
    indptr, columns, weights = (block[f"{column_tile}/{part}"] for part in _PARTS)
    return indptr, columns, weights


@dataclass(frozen=True)
class Tiling:
    n_terms: int
    n_rows: int
    n_blocks: int  # a power of two

    @cached_property
    def n_tiles(self) -> int:
        wanted = min(USUAL_TILES, self.n_terms / _SMALLEST_TILE)
        return power_of_two(max(wanted, self.n_blocks, self.n_terms / _LARGEST_TILE))

    @property
    def tile_size(self) -> int:
        return -(-self.n_terms // self.n_tiles)

    @property
    def tile_rows(self) -> int:
        return -(-self.n_rows // self.n_tiles)

    @property
    def is_whole(self) -> bool:
        return self.n_rows == self.n_terms

    def rows_in(self, tile: int) -> int:
        return len(range(tile, self.n_rows, self.n_tiles))

    def _slots(self, n_rows: int) -> np.ndarray:
        """Where the rows b, b + B, ... of a block lie in its file."""
        number, tile = np.divmod(np.arange(n_rows), self.n_tiles // self.n_blocks)
        return tile * self.tile_rows + number

    def cut(self, counted: Csr) -> dict[int, Arrays]:
        """A block's sections."""
        bounds = np.zeros((self.n_tiles, self.n_tiles // self.n_blocks * self.tile_rows + 1), np.int64)
        columns, weights = np.empty(len(counted[1]), np.uint16), np.empty(len(counted[1]), np.float32)
        cut_tiles(counted, self._slots(len(counted[0]) - 1), bounds, columns, weights)
        sections = {}
        for tile, indptr in enumerate(bounds):
            cells = slice(indptr[0], indptr[-1])
            parts = (indptr - indptr[0]).astype(np.uint32), columns[cells], weights[cells]
            sections[tile] = dict(zip(_PARTS, parts, strict=True))
        return sections

    def rows(self, source: Location | Arrays, block: int) -> Arrays:
        """Rows block, block + B, ... as CSR `indptr`, `indices` (term positions, not in order) and `weights`."""
        opened = open_block(source)
        tiles = [tile_cells(opened, tile) for tile in range(self.n_tiles)]
        slots = self._slots(len(range(block, self.n_rows, self.n_blocks)))
        lengths = np.array([np.diff(cells[0]) for cells in tiles], np.int64).sum(axis=0)
        indptr = np.concatenate([[0], np.cumsum(lengths[slots])])
        indices, weights, free = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], np.float32), indptr.copy()
        for tile, cells in enumerate(tiles):
            append_tile(cells, tile, self.n_tiles, slots, free, indices, weights)
        return {"indptr": indptr, "indices": indices, "weights": weights}

    def deal(self, by_term: np.ndarray, padding: int = 0) -> np.ndarray:
        """(n_terms, ...) as (n_tiles, tile_size, ...), with `padding` where the terms have run out."""
        padded = np.full((self.tile_size * self.n_tiles, *by_term.shape[1:]), padding, by_term.dtype)
        padded[: self.n_terms] = by_term
        return padded.reshape(self.tile_size, self.n_tiles, *by_term.shape[1:]).swapaxes(0, 1)
