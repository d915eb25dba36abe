"""A few of a version's held-out documents, kept so that the next version can be scored on the same ones.

They are bags of term ids, with no order and no document id, and they stay in the ledger rather than in the version.
With them goes a sketch of the whole corpus, its lowest document hashes, which tells how much of it has changed.
"""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from distmodels.cluster.graph import Call, tree_reduce
from distmodels.cluster.session import Cluster
from distmodels.errors import DamagedFileError
from distmodels.matrices.corpus import CorpusMatrices
from distmodels.matrices.held_out import held_out_share, is_held_out
from distmodels.matrices.shards import Shard
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.models.bayes.infer import labels_of
from distmodels.storage.columns import LABEL
from distmodels.storage.location import Location
from distmodels.storage.output import Output
from distmodels.storage.tables import read_table, write_table
from distmodels.text.analyzer import Analyzer

_MOST_DOCS = 400
_MOST_TOKENS = 300
_LEAST_SHARDS = 4
_SKETCH_SIZE, _SKETCH_KEY = 2048, "distmodels.sketch"
_SCHEMA = pa.schema({"term_ids": pa.list_(pa.int32()), "label": pa.string()})


def _sample_shard(shard: Shard, analyzer: Analyzer, vocabulary: Vocabulary, n_docs: int, most: int) -> list[Any]:
    words = analyzer.words(shard.tokens())
    hashes = shard.hashes()
    held = np.flatnonzero(is_held_out(hashes, n_docs))
    held = held[np.unique(hashes[held], return_index=True)[1][:most]]
    labels = labels_of(shard.rows()).take(held).to_pylist() if LABEL in shard.schema.names else [None] * len(held)
    texts = [words.ids[words.offsets[doc] : words.offsets[doc + 1]][:_MOST_TOKENS] for doc in held]
    used, places = np.unique(np.concatenate([np.zeros(0, np.uint32), *texts]), return_inverse=True)
    ids = np.append(vocabulary.term_ids, -1)[vocabulary.positions_of(words.terms.take(used))][places]
    bags = np.split(ids, np.cumsum([len(text) for text in texts], dtype=np.int64))[:-1]
    return [
        {"term_ids": np.sort(bag[bag >= 0]), "label": None if label is None else str(label)}
        for bag, label in zip(bags, labels, strict=True)
    ]


def held_out_sample(cluster: Cluster, corpus: CorpusMatrices, vocabulary: Vocabulary) -> pa.Table:
    """From evenly spaced shards, as few as will do."""
    n_docs, shards = corpus.n_training_docs, corpus.shards
    n_held = held_out_share(n_docs) * n_docs
    if not n_held:
        return _SCHEMA.empty_table()
    n_shards = min(len(shards), max(_LEAST_SHARDS, math.ceil(len(shards) * _MOST_DOCS / n_held)))
    chosen = [shards[number * len(shards) // n_shards] for number in range(n_shards)]
    shared = cluster.share(corpus.analyzer), cluster.share(vocabulary)
    parts = cluster.map(_sample_shard, chosen, *shared, n_docs, math.ceil(2 * _MOST_DOCS / n_shards))
    return pa.Table.from_pylist([row for part in parts for row in part], _SCHEMA)


def _lowest(parts: list[np.ndarray]) -> np.ndarray:
    rising = np.sort(np.concatenate(parts))  # several times faster than np.unique
    return rising[np.diff(rising, prepend=~rising[:1]) != 0][:_SKETCH_SIZE].copy()


def _sketch_shard(shard: Shard) -> np.ndarray:
    return _lowest([shard.hashes()])


def sketch(cluster: Cluster, shards: Sequence[Shard]) -> list[int]:
    parts = tree_reduce(_lowest, [Call(_sketch_shard, shard) for shard in shards])
    return cluster.compute([Call(_lowest, parts)])[0].tolist()


def changed_share(now: list[int], before: list[int]) -> float:
    """Texts that came or went, as a share of those there now. Below its highest hash, a sketch lists them all."""
    limit = min((hashes[-1] for hashes in (now, before) if len(hashes) == _SKETCH_SIZE), default=1 << 64)
    present, earlier = ({value for value in hashes if value <= limit} for hashes in (now, before))
    return min(1.0, len(present ^ earlier) / max(1, len(present)))


def store(location: Location, documents: pa.Table, hashes: list[int]) -> None:
    write_table(location, documents, {_SKETCH_KEY: json.dumps(hashes)})


class Stored(NamedTuple):
    documents: pa.Table
    sketch: list[int]


def stored(output: Output, version: str) -> Stored | None:
    """None if it is missing or damaged."""
    with suppress(DamagedFileError, KeyError, ValueError):
        documents = read_table(output.held_out_sample(version))
        return Stored(documents, json.loads((documents.schema.metadata or {})[_SKETCH_KEY.encode()]))
    return None
