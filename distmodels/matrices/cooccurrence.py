"""Counting the symmetric co-occurrence matrix, a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from distmodels.errors import UserError
from distmodels.kernels import cooccurrence as kernels
from distmodels.kernels.cooccurrence import Csr
from distmodels.matrices.pieces import group_by_weight
from distmodels.matrices.settings import CooccurrenceSettings
from distmodels.matrices.streams import Streams, join_streams
from distmodels.matrices.tiles import Tiling, power_of_two
from distmodels.storage.arrays import ArrayFile, Arrays, save_arrays, save_sections
from distmodels.storage.location import Location

if TYPE_CHECKING:
    from distmodels.cluster.session import Cluster

# A task scans one group of streams for one block's rows; groups are then added up block by block.
GROUP_TOKENS = 32_000_000
BLOCK_CELLS = 8_000_000


@dataclass(frozen=True)
class Cooccurrence:
    """Each file holds a block of rows, laid out as `matrices.tiles` describes."""

    files: list[Location]  # a power of two of them
    positions: np.ndarray  # of the rows and columns in the vocabulary
    block_cells: list[int]
    totals: np.ndarray  # each row's sum, which is also that column's

    @property
    def n_terms(self) -> int:
        return len(self.positions)

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.n_terms, len(self.files))

    def require_pairs(self, model: str) -> None:
        if not sum(self.block_cells):
            raise UserError(
                f"{model} has nothing to learn from: no two vocabulary terms occur within cooccurrence.window of "
                "each other. Check --text-column, lower vocabulary.min_count, or leave it out of --models."
            )


def estimate_cells(n_tokens: int, n_terms: int, window: int) -> float:
    """Roughly, for natural text, where the number of distinct pairs grows as a power of the number of pairs."""
    n_pairs = 2 * window * n_tokens
    return min(n_pairs, n_terms**2, 14 * n_pairs**0.77)


def _room_for(n_rows: int, most_cells: int) -> Csr:
    """NumPy asks the system for huge pages, which fault in several times faster than those of a kernel's arrays."""
    return np.zeros(n_rows + 1, np.int64), np.empty(most_cells, np.uint32), np.empty(most_cells, np.int64)


def _filled(matrix: Csr) -> Csr:
    indptr, indices, sums = matrix
    return indptr, indices[: indptr[-1]], sums[: indptr[-1]]


def _count(text: Arrays, block: int, n_blocks: int, n_terms: int, settings: CooccurrenceSettings) -> Csr:
    distances = np.arange(settings.window + 1).clip(1)
    weights = kernels.UNIT // (distances if settings.weighting == "harmonic" else np.ones_like(distances))
    starts, places = kernels.index_positions(text["stream"], text["offsets"], n_terms, block, n_blocks, settings.window)
    counted = _room_for(len(starts) - 1, np.minimum(np.diff(starts) * 2 * settings.window, n_terms).sum())
    kernels.count_windows(text["stream"], starts, places, weights, n_terms, counted)
    return _filled(counted)


def _finish(counted: Csr, tiling: Tiling, location: Location) -> tuple[int, np.ndarray]:
    sections, totals = tiling.cut(counted)
    save_sections(location, sections)
    return len(counted[1]), totals


def _count_whole(
    text: Arrays, block: int, folder: Location, tiling: Tiling, settings: CooccurrenceSettings
) -> tuple[int, np.ndarray]:
    return _finish(_count(text, block, tiling.n_blocks, tiling.n_terms, settings), tiling, folder / f"{block}.arrays")


def _count_part(text: Arrays, block: int, location: Location, *shape: Any) -> None:
    save_arrays(location, dict(zip(("indptr", "indices", "sums"), _count(text, block, *shape), strict=True)))


def _rows_of(files: list[Location], first: int, stride: int) -> Iterator[Csr]:
    for file in map(ArrayFile, files):
        indptr = file["indptr"]
        lengths = np.diff(indptr)
        is_wanted = np.arange(len(lengths)) % stride == first
        cells = np.repeat(is_wanted, lengths) if stride > 1 else slice(None)
        yield np.concatenate([[0], np.cumsum(lengths[is_wanted])]), file["indices"][cells], file["sums"][cells]


def _sum(left: Csr, right: Csr, n_terms: int) -> Csr:
    result = _room_for(len(left[0]) - 1, len(left[1]) + len(right[1]))
    kernels.add_matrices(left, right, n_terms, result)
    return _filled(result)


def _add_parts(files: list[Location], first: int, stride: int, tiling: Tiling, target: Location) -> tuple[int, Any]:
    """In pairs of like size, as a binary counter carries, so that the large total is not walked for each part."""
    sums: list[Csr] = []
    for count, part in enumerate(_rows_of(files, first, stride), 1):
        sums.append(part)
        while len(sums) > (count.bit_count() if count < len(files) else 1):
            sums.append(_sum(sums.pop(), sums.pop(), tiling.n_terms))
    return _finish(sums[0], tiling, target)


def build_cooccurrence(
    cluster: "Cluster", streams: Streams, settings: CooccurrenceSettings, folder: Location
) -> dict[str, Any]:
    from distmodels.cluster.graph import Call

    n_terms, n_tokens = streams.n_terms, sum(streams.block_tokens)
    groups = group_by_weight(streams.files, streams.block_tokens, GROUP_TOKENS, len(streams.files))
    least = 1 if n_tokens < 100_000 else 4

    def blocks_for(tokens: int) -> int:
        return power_of_two(max(least, estimate_cells(tokens, n_terms, settings.window) / BLOCK_CELLS))

    n_blocks, n_scans = blocks_for(n_tokens), blocks_for(min(n_tokens, GROUP_TOKENS))
    tiling = Tiling(n_terms, n_blocks)
    texts = [Call(join_streams, group) for group in groups]
    if len(groups) == 1:
        calls = [Call(_count_whole, texts[0], b, folder, tiling, settings) for b in range(n_blocks)]
        results = cluster.compute(calls)
    else:
        parts = [[folder / f"parts/{scan}-{group}.arrays" for group in range(len(groups))] for scan in range(n_scans)]
        cluster.compute(
            [
                Call(_count_part, text, scan, parts[scan][group], n_scans, n_terms, settings)
                for group, text in enumerate(texts)
                for scan in range(n_scans)
            ]
        )
        stride = n_blocks // n_scans
        results = cluster.compute(
            [
                Call(_add_parts, parts[b % n_scans], b // n_scans, stride, tiling, folder / f"{b}.arrays")
                for b in range(n_blocks)
            ]
        )
        (folder / "parts").remove()
    totals = np.zeros(n_terms)
    for block, (_, block_totals) in enumerate(results):
        totals[block::n_blocks] = block_totals
    save_arrays(folder / "totals.arrays", {"totals": totals})
    return {"block_cells": [n_cells for n_cells, _ in results]}


def stored_cooccurrence(folder: Location, facts: dict[str, Any], positions: np.ndarray) -> Cooccurrence:
    files = [folder / f"{block}.arrays" for block in range(len(facts["block_cells"]))]
    return Cooccurrence(files, positions, facts["block_cells"], ArrayFile(folder / "totals.arrays")["totals"].copy())
