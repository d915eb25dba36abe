"""The running text as word positions, which word2vec reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from distmodels.matrices.documents import Documents
from distmodels.matrices.shards import Shard
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.storage.arrays import save_arrays
from distmodels.storage.location import Location
from distmodels.text.analyzer import Analyzer

if TYPE_CHECKING:
    from distmodels.cluster.session import Cluster


@dataclass(frozen=True)
class Streams:
    """Each file holds `Documents.stream` for a shard's training rows."""

    files: list[Location]
    positions: np.ndarray  # of the words in the vocabulary
    block_tokens: list[int]

    @property
    def n_terms(self) -> int:
        return len(self.positions)


def word_positions(vocabulary: Vocabulary) -> np.ndarray:
    """Every term but the n-grams."""
    return np.flatnonzero(vocabulary.numbers("word_count"))


def _encode(shard: Shard, analyzer: Analyzer, vocabulary: Vocabulary, folder: Location) -> int:
    arrays = Documents(shard.tokens(), analyzer, vocabulary).stream(word_positions(vocabulary))
    save_arrays(folder / f"{shard.number}.arrays", arrays)
    return len(arrays["stream"])


def build_streams(
    cluster: "Cluster", shards: Sequence[Shard], analyzer: Analyzer, vocabulary: Vocabulary, folder: Location
) -> dict[str, Any]:
    return {"block_tokens": cluster.map(_encode, shards, cluster.share(analyzer), cluster.share(vocabulary), folder)}


def stored_streams(folder: Location, facts: dict[str, Any], vocabulary: Vocabulary) -> Streams:
    files = [folder / f"{number}.arrays" for number in range(len(facts["block_tokens"]))]
    return Streams(files, word_positions(vocabulary), facts["block_tokens"])
