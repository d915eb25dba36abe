"""The corpus shuffled into blocks. Corpora arrive sorted by date or source, and online learning needs them mixed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmodels.cluster.graph import Call, Handle
from distmodels.cluster.session import Cluster
from distmodels.kernels.lda_rows import shuffle_keys
from distmodels.kernels.sparse import add_column_sums
from distmodels.matrices.documents import row_sums
from distmodels.matrices.dtm import Dtm
from distmodels.matrices.held_out import is_held_out
from distmodels.matrices.settings import Weighting
from distmodels.models.lda.plan import Plan
from distmodels.models.lda.rows import between, concatenate, csr, from_counts, halves, head, n_rows, take
from distmodels.storage.arrays import Arrays, load_arrays, save_arrays
from distmodels.storage.location import Location

_GROUP_CELLS = 4_000_000  # what one task sorts
_PROBE_CELLS = 200_000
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
    n_kept: int  # the blocks after these are counted, but not written
    n_groups: int
    n_terms: int
    corpus_docs: int  # 0 holds nothing out
    seed: int

    def file(self, name: Any) -> Location:
        return self.folder / f"{name}.arrays"

    def block_of(self, keys: np.ndarray) -> np.ndarray:
        return ((keys >> _KEY_BITS) * np.uint64(self.n_blocks) >> _KEY_BITS).astype(np.int64)

    def blocks_in(self, group: int) -> range:
        return range(-(-group * self.n_kept // self.n_groups), -(-(group + 1) * self.n_kept // self.n_groups))


def _split(file: Location, shuffle: _Shuffle, scheme: Weighting, weights: Arrays) -> list[Arrays]:
    """For each group of blocks, its documents and a slice of the term counts; then the held-out documents."""
    counts = load_arrays(file)
    rows, hashes = from_counts(counts, scheme, weights), counts["hashes"]
    lengths = row_sums(counts["indptr"], counts["counts"])
    is_held = is_held_out(hashes, shuffle.corpus_docs) & (lengths <= _LONGEST_HELD_OUT)
    is_trained = ~is_held & (lengths > 0)
    term_counts = np.zeros(shuffle.n_terms)
    add_column_sums(*csr(rows), is_trained, term_counts)
    keys = shuffle_keys(hashes, np.argsort(hashes), shuffle.seed)
    groups = np.where(is_trained, shuffle.block_of(keys) * shuffle.n_groups // shuffle.n_kept, -1)
    parts = []
    for group, terms in enumerate(np.array_split(term_counts, shuffle.n_groups)):
        members = np.flatnonzero(groups == group)
        parts.append(take(rows, members) | {"keys": keys[members], "term_counts": terms})
    return [*parts, take(rows, np.flatnonzero(is_held)) | {"keys": hashes[is_held]}]


def _merge(parts: Iterable[Arrays], group: int, shuffle: _Shuffle) -> tuple[list[tuple[int, int]], np.ndarray]:
    """Writes the group's blocks. Returns each one's documents and cells, and the group's slice of the term counts."""
    pieces = list(parts)
    rows, keys = concatenate(pieces), np.concatenate([piece["keys"] for piece in pieces])
    order = np.argsort(keys, kind="stable")
    owners, sizes = shuffle.block_of(keys[order]), []
    for number in shuffle.blocks_in(group):
        block = take(rows, order[owners == number])
        save_arrays(shuffle.file(number), block)
        sizes.append((n_rows(block), len(block["indices"])))
    return sizes, np.sum([piece["term_counts"] for piece in pieces], axis=0)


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


def _probe(file: Location, seed: int) -> tuple[Arrays, Arrays]:
    rows = head(load_arrays(file), _PROBE_CELLS)
    # A few documents are each halved in several ways, or the luck of one split would decide.
    n_ways = min(-(-_LEAST_PROBE_DOCS // max(n_rows(rows), 1)), 1 + 20_000 // max(len(rows["indices"]), 1))
    return halves(concatenate([rows] * n_ways), seed)


def probe_share(probe: tuple[Arrays, Arrays], task: int, n_tasks: int) -> list[Arrays]:
    n_docs = n_rows(probe[0])
    return [between(half, n_docs * task // n_tasks, n_docs * (task + 1) // n_tasks) for half in probe]


def shuffle_into_blocks(
    cluster: Cluster, dtm: Dtm, scheme: Weighting, weights: Arrays, plan: Plan, seed: int, folder: Location
) -> Blocks:
    n_kept = plan.n_tasks * plan.n_kept_rounds
    kept_share = n_kept / plan.n_blocks
    kept_cells = kept_share * sum(dtm.block_cells)
    n_groups = min(n_kept, max(2, math.ceil(kept_cells / _GROUP_CELLS)))
    shared = cluster.share(weights) if weights else weights
    for corpus_docs in (dtm.n_docs, 0):
        shuffle = _Shuffle(folder, plan.n_blocks, n_kept, n_groups, dtm.n_terms, corpus_docs, seed)
        splits = [(_split, file, shuffle, scheme, shared) for file in dtm.files]
        merges = [(_merge, shuffle)] * n_groups + [(_merge_held_out, shuffle)]
        *groups, (n_held, n_scored) = cluster.exchange(
            splits, merges, folder, 8 * (kept_cells + dtm.n_terms * len(splits))
        )
        docs, cells = zip(*(size for sizes, _ in groups for size in sizes), strict=True)
        n_docs = sum(docs) / kept_share
        if n_held <= n_docs / 4:  # not so if a corpus is mostly copies of a held-out text
            break
    files = [shuffle.file(number) for number in range(n_kept)]
    term_counts = np.concatenate([terms for _, terms in groups])
    scored = shuffle.file("held-out") if n_scored else files[int(np.argmax(cells))]
    return Blocks(
        cluster.resident(files, 8 * sum(cells)),
        list(cells),
        max(1, round(n_docs)),
        float(term_counts.sum()),
        n_held if n_scored else 0,
        cluster.share(term_counts),
        cluster.launch([Call(_probe, scored, seed)])[0],
    )
