"""Counting the symmetric co-occurrence matrix, a block of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from distmodels.errors import UserError
from distmodels.kernels import cooccurrence as kernels
from distmodels.kernels.cooccurrence import Csr
from distmodels.matrices.documents import Documents
from distmodels.matrices.pieces import group_by_weight
from distmodels.matrices.settings import CooccurrenceSettings
from distmodels.matrices.shards import Shard
from distmodels.matrices.streams import word_positions
from distmodels.matrices.tiles import Tiling, power_of_two
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.storage.arrays import ArrayFile, Arrays, load_arrays, save_arrays, save_sections
from distmodels.storage.location import Location
from distmodels.text.analyzer import Analyzer

if TYPE_CHECKING:
    from distmodels.cluster.session import Cluster

# A task scans one group of shards for one block's rows; groups are then added up block by block.
GROUP_TOKENS = 32_000_000
BLOCK_CELLS = 8_000_000


@dataclass(frozen=True)
class Cooccurrence:
    """Each file holds a block of rows, laid out as `matrices.tiles` describes."""

    files: list[Location]  # a power of two of them
    positions: np.ndarray  # of the columns in the vocabulary
    n_rows: int  # the first terms, whose rows were counted
    block_cells: list[int]
    totals: np.ndarray  # each term's sum over the whole matrix

    @property
    def n_terms(self) -> int:
        return len(self.positions)

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.n_terms, self.n_rows, len(self.files))

    def require_pairs(self, model: str) -> None:
        if not self.totals.any():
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


def _weights(settings: CooccurrenceSettings) -> np.ndarray:
    distances = np.arange(settings.window + 1).clip(1)
    return kernels.UNIT // (distances if settings.weighting == "harmonic" else np.ones_like(distances))


def _encode(
    shards: Sequence[Shard], analyzer: Analyzer, vocabulary: Vocabulary, positions: np.ndarray, weights: np.ndarray
) -> Arrays:
    """The shards' text as one stream. The room that phrases leave in it becomes documents of unknown words."""
    from distmodels.cluster.slices import on_threads

    bounds = np.cumsum([0, *(shard.lengths().sum() for shard in shards)])
    stream = np.empty(bounds[-1], np.uint32)

    def encode(number: int) -> tuple[np.ndarray, ...]:
        text = Documents(shards[number].tokens(), analyzer, vocabulary).stream(positions)
        words, spare = np.split(stream[bounds[number] : bounds[number + 1]], [len(text["stream"])])
        words[:], spare[:] = text["stream"], len(positions)
        return bounds[number] + text["offsets"], *kernels.window_totals(words, text["offsets"], weights, len(positions))

    offsets, occurrences, totals = zip(*on_threads(encode, range(len(shards))), strict=True)
    sums = {"occurrences": sum(occurrences), "totals": sum(totals)}
    return sums | {"stream": stream, "offsets": np.concatenate([*offsets, bounds[-1:]])}


def _count(text: Arrays, block: int, n_blocks: int, tiling: Tiling, settings: CooccurrenceSettings) -> Csr:
    stream, wanted, window = text["stream"], text["occurrences"][: tiling.n_rows], settings.window
    starts, places = kernels.index_positions(stream, text["offsets"], wanted, block, n_blocks, window)
    counted = _room_for(len(starts) - 1, np.minimum(np.diff(starts) * 2 * window, tiling.n_terms).sum())
    kernels.count_windows(stream, starts, places, _weights(settings), tiling.n_terms, counted)
    return _filled(counted)


def _finish(counted: Csr, tiling: Tiling, location: Location) -> int:
    save_sections(location, tiling.cut(counted))
    return len(counted[1])


def _count_whole(text: Arrays, block: int, folder: Location, tiling: Tiling, settings: CooccurrenceSettings) -> int:
    return _finish(_count(text, block, tiling.n_blocks, tiling, settings), tiling, folder / f"{block}.arrays")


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


def _add_parts(files: list[Location], first: int, stride: int, tiling: Tiling, target: Location) -> int:
    """In pairs of like size, as a binary counter carries, so that the large total is not walked for each part."""
    sums: list[Csr] = []
    for count, part in enumerate(_rows_of(files, first, stride), 1):
        sums.append(part)
        while len(sums) > (count.bit_count() if count < len(files) else 1):
            sums.append(_sum(sums.pop(), sums.pop(), tiling.n_terms))
    return _finish(sums[0], tiling, target)


def build_cooccurrence(
    cluster: "Cluster",
    shards: Sequence[Shard],
    analyzer: Analyzer,
    vocabulary: Vocabulary,
    settings: CooccurrenceSettings,
    rows: np.ndarray | None,
    folder: Location,
) -> dict[str, Any]:
    """The whole matrix, or only these `rows` of it, in which case their terms come first."""
    from distmodels.cluster.graph import Call, tree_reduce

    positions, lengths = word_positions(vocabulary), [shard.n_tokens for shard in shards]
    n_terms, n_rows, n_tokens = len(positions), len(positions if rows is None else rows), sum(lengths)
    if rows is not None:
        positions = np.append(positions[rows], np.delete(positions, rows))
    group_tokens = GROUP_TOKENS if rows is None else 2 * GROUP_TOKENS  # few rows leave room for more text
    groups = group_by_weight(shards, lengths, group_tokens, len(shards))
    least = 1 if n_tokens < 100_000 else 4

    def blocks_for(tokens: int) -> int:
        n_cells = estimate_cells(tokens, n_terms, settings.window) * n_rows / n_terms
        return power_of_two(max(least, n_cells / BLOCK_CELLS))

    n_blocks, n_scans = blocks_for(n_tokens), blocks_for(min(n_tokens, group_tokens))
    tiling = Tiling(n_terms, n_rows, n_blocks)
    shared = [cluster.share(value) for value in (analyzer, vocabulary, positions)]
    texts = [Call(_encode, group, *shared, _weights(settings)) for group in groups]
    adding = Call(sum, tree_reduce(sum, [text["totals"] for text in texts]))
    if len(groups) == 1:
        calls = [Call(_count_whole, texts[0], b, folder, tiling, settings) for b in range(n_blocks)]
        totals, *block_cells = cluster.compute([adding, *calls])
    else:
        parts = [[folder / f"parts/{scan}-{group}.arrays" for group in range(len(groups))] for scan in range(n_scans)]
        calls = [
            Call(_count_part, text, scan, parts[scan][group], n_scans, tiling, settings)
            for group, text in enumerate(texts)
            for scan in range(n_scans)
        ]
        totals, stride = cluster.compute([adding, *calls])[0], n_blocks // n_scans
        block_cells = cluster.compute(
            [
                Call(_add_parts, parts[b % n_scans], b // n_scans, stride, tiling, folder / f"{b}.arrays")
                for b in range(n_blocks)
            ]
        )
        (folder / "parts").remove()
    save_arrays(folder / "terms.arrays", {"positions": positions, "totals": totals})
    return {"n_rows": n_rows, "block_cells": block_cells}


def stored_cooccurrence(folder: Location, facts: dict[str, Any]) -> Cooccurrence:
    files = [folder / f"{block}.arrays" for block in range(len(facts["block_cells"]))]
    terms = {name: array.copy() for name, array in load_arrays(folder / "terms.arrays").items()}
    return Cooccurrence(files, **terms, **facts)
