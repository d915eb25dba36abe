"""The corpus shuffled into blocks. Corpora arrive sorted by date or source, and online learning needs them mixed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmodels.cluster.graph import Call, Handle, tree_reduce
from distmodels.cluster.session import Cluster
from distmodels.kernels.lda_rows import add_column_sums, shuffle_keys
from distmodels.matrices.documents import row_sums
from distmodels.matrices.dtm import Dtm
from distmodels.matrices.held_out import is_held_out
from distmodels.matrices.settings import Weighting
from distmodels.models.lda.rows import between, concatenate, from_counts, halves, head, n_rows, take
from distmodels.storage.arrays import ArrayFile, Arrays, load_arrays, save_arrays
from distmodels.storage.location import Location

_GROUP_CELLS = 4_000_000  # what one task sorts
_PROBE_CELLS = 300_000
_LEAST_PROBE_DOCS = 200
_LONGEST_HELD_OUT = 20_000  # tokens; a longer document may be too much of the corpus to do without
_KEY_BITS = np.uint64(32)


@dataclass(frozen=True)
class Blocks:
    """Each block is a random sample of the training documents, in random order."""

    sources: list[Any]  # for `load_arrays`
    cells: list[int]
    n_docs: int
    n_tokens: float
    n_held_out: int
    term_counts: Handle
    probe: Handle  # (seen, unseen) halves of the documents that the loss is measured on


@dataclass(frozen=True)
class _Shuffle:
    folder: Location
    n_blocks: int
    n_groups: int
    n_terms: int
    corpus_docs: int  # 0 holds nothing out
    seed: int

    def file(self, name: Any) -> Location:
        return self.folder / f"{name}.arrays"

    def block_of(self, keys: np.ndarray) -> np.ndarray:
        return ((keys >> _KEY_BITS) * np.uint64(self.n_blocks) >> _KEY_BITS).astype(np.int64)

    def blocks_in(self, group: int) -> range:
        return range(-(-group * self.n_blocks // self.n_groups), -(-(group + 1) * self.n_blocks // self.n_groups))


def _split(file: Location, shuffle: _Shuffle, scheme: Weighting, weights: Arrays) -> list[Arrays]:
    """A part for each group of blocks, then the held-out documents."""
    counts = load_arrays(file)
    rows, hashes = from_counts(counts, scheme, weights), counts["hashes"]
    lengths = row_sums(counts["indptr"], counts["counts"])
    keys = shuffle_keys(hashes, np.argsort(hashes), shuffle.seed)
    groups = shuffle.block_of(keys) * shuffle.n_groups // shuffle.n_blocks
    is_held = is_held_out(hashes, shuffle.corpus_docs) & (lengths <= _LONGEST_HELD_OUT)
    groups[is_held], keys[is_held] = shuffle.n_groups, hashes[is_held]
    groups[lengths == 0] = -1
    members = (np.flatnonzero(groups == group) for group in range(shuffle.n_groups + 1))
    return [take(rows, numbers) | {"keys": keys[numbers]} for numbers in members]


def _merge(parts: Iterable[Arrays], group: int, shuffle: _Shuffle) -> list[tuple[int, int, float]]:
    """Writes the group's blocks and term counts. Returns each block's documents, cells and tokens."""
    pieces = list(parts)
    rows, keys = concatenate(pieces), np.concatenate([piece["keys"] for piece in pieces])
    order = np.argsort(keys, kind="stable")
    owners, term_counts, sizes = shuffle.block_of(keys[order]), np.zeros(shuffle.n_terms), []
    for number in shuffle.blocks_in(group):
        block = take(rows, order[owners == number])
        save_arrays(shuffle.file(number), block)
        add_column_sums(block["indices"], block["values"], term_counts)
        sizes.append((n_rows(block), len(block["indices"]), float(block["values"].sum(dtype=np.float64))))
    save_arrays(shuffle.file(f"terms-{group}"), {"counts": term_counts})
    return sizes


def _merge_held_out(parts: Iterable[Arrays], _: int, shuffle: _Shuffle) -> tuple[int, int]:
    """Writes one copy of each. Returns how many were held out, and how many of those have two terms to halve."""
    pieces, keys, n_held = [], [], 0
    for part in parts:
        distinct, firsts = np.unique(part["keys"], return_index=True)
        pieces.append(take(part, firsts))
        keys.append(distinct)
        n_held += n_rows(part)
    rows = take(concatenate(pieces), np.unique(np.concatenate(keys), return_index=True)[1])
    save_arrays(shuffle.file("held-out"), head(rows, _PROBE_CELLS))
    return n_held, int(np.count_nonzero(np.diff(rows["indptr"]) > 1))


def _term_counts(file: Location) -> np.ndarray:
    return ArrayFile(file)["counts"]


def _probe(file: Location, seed: int) -> tuple[Arrays, Arrays]:
    rows = head(load_arrays(file), _PROBE_CELLS)
    # A few documents are each halved in several ways, or the luck of one split would decide.
    n_ways = min(-(-_LEAST_PROBE_DOCS // max(n_rows(rows), 1)), 1 + 20_000 // max(len(rows["indices"]), 1))
    return halves(concatenate([rows] * n_ways), seed)


def probe_share(probe: tuple[Arrays, Arrays], task: int, n_tasks: int) -> list[Arrays]:
    n_docs = n_rows(probe[0])
    return [between(half, n_docs * task // n_tasks, n_docs * (task + 1) // n_tasks) for half in probe]


def shuffle_into_blocks(
    cluster: Cluster, dtm: Dtm, scheme: Weighting, weights: Arrays, n_blocks: int, seed: int, folder: Location
) -> Blocks:
    n_groups = min(n_blocks, max(2, -(-sum(dtm.block_cells) // _GROUP_CELLS)))
    shared = cluster.share(weights) if weights else weights
    for corpus_docs in (dtm.n_docs, 0):
        shuffle = _Shuffle(folder, n_blocks, n_groups, dtm.n_terms, corpus_docs, seed)
        splits = [(_split, file, shuffle, scheme, shared) for file in dtm.files]
        merges = [(_merge, shuffle)] * n_groups + [(_merge_held_out, shuffle)]
        *groups, (n_held, n_scored) = cluster.exchange(splits, merges, folder)
        docs, cells, tokens = zip(*(size for group in groups for size in group), strict=True)
        if n_held <= sum(docs) / 4:  # not so if a corpus is mostly copies of a held-out text
            break
    files = [shuffle.file(number) for number in range(n_blocks)]
    sums = [Call(_term_counts, shuffle.file(f"terms-{group}")) for group in range(n_groups)]
    scored = shuffle.file("held-out") if n_scored else files[int(np.argmax(cells))]
    term_counts, probe = cluster.launch([Call(sum, tree_reduce(sum, sums)), Call(_probe, scored, seed)])
    sources = cluster.resident(files, 8 * sum(cells))
    return Blocks(sources, list(cells), sum(docs), sum(tokens), n_held if n_scored else 0, term_counts, probe)
