"""The document-term matrix, kept as a block of rows for each shard."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.errors import UserError
from distmodels.matrices.documents import Documents
from distmodels.matrices.settings import VocabularySettings
from distmodels.matrices.shards import Shard
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.storage.arrays import save_arrays
from distmodels.storage.location import Location
from distmodels.text.analyzer import Analyzer

if TYPE_CHECKING:
    from distmodels.cluster.session import Cluster


@dataclass(frozen=True)
class Dtm:
    """Each file holds `Documents.counts` for a shard's training rows, and their `hashes`."""

    files: list[Location]
    positions: np.ndarray  # of the columns in the vocabulary
    block_docs: list[int]
    block_cells: list[int]

    @property
    def n_terms(self) -> int:
        return len(self.positions)

    @property
    def n_docs(self) -> int:
        return sum(self.block_docs)


def topic_positions(
    vocabulary: Vocabulary, stop_words: Sequence[str], max_df: float, n_docs: int, floor: VocabularySettings
) -> np.ndarray:
    """The terms that LSA and LDA see: content words that are neither stop words nor in too many documents."""
    stopping = pa.array(stop_words, pa.large_string())
    is_stopped = pc.is_in(vocabulary.terms, stopping).to_numpy(zero_copy_only=False)
    ngrams = np.flatnonzero(vocabulary.numbers("word_count") == 0)
    parts = pc.split_pattern(vocabulary.terms.take(ngrams), " ")
    is_stopped[ngrams[pc.list_parent_indices(parts).filter(pc.is_in(parts.flatten(), stopping)).to_numpy()]] = True
    doc_counts = vocabulary.numbers("content_doc_count")
    is_attested = (vocabulary.numbers("content_count") >= floor.min_count) & (doc_counts >= floor.min_docs)
    positions = np.flatnonzero(is_attested & ~is_stopped & (doc_counts <= max_df * n_docs))
    if not len(positions):
        raise UserError(
            f"The document-term matrix has an empty vocabulary: each of the {len(vocabulary):,} terms is in "
            f"dtm.stop_words, or in more than dtm.max_df={max_df} of the {n_docs:,} documents. "
            "Try --set dtm.max_df=1.0 --set 'dtm.stop_words=[]' --set vocabulary.min_count=1."
        )
    return positions


def _count_block(
    shard: Shard, analyzer: Analyzer, vocabulary: Vocabulary, positions: np.ndarray, folder: Location
) -> tuple[int, int]:
    documents = Documents(shard.tokens(), analyzer, vocabulary)
    rows = documents.counts(positions, content_only=True)
    save_arrays(folder / f"{shard.number}.arrays", rows | {"hashes": shard.hashes()})
    return len(documents), len(rows["indices"])


def build_dtm(
    cluster: "Cluster",
    shards: Sequence[Shard],
    analyzer: Analyzer,
    vocabulary: Vocabulary,
    positions: np.ndarray,
    folder: Location,
) -> dict[str, Any]:
    sizes = cluster.map(_count_block, shards, *map(cluster.share, (analyzer, vocabulary, positions)), folder)
    return {"block_docs": [n_docs for n_docs, _ in sizes], "block_cells": [n_cells for _, n_cells in sizes]}


def stored_dtm(folder: Location, facts: dict[str, Any], positions: np.ndarray) -> Dtm:
    return Dtm([folder / f"{number}.arrays" for number in range(len(facts["block_docs"]))], positions, **facts)
