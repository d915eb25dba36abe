"""Phrases by normalised PMI (Bouma 2009): count neighbours in each shard, merge by partition, and only then decide."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.kernels.phrases import neighbour_keys
from distmodels.matrices.counting import VOCABULARY_FILE, build_vocabulary
from distmodels.matrices.settings import VocabularySettings
from distmodels.matrices.shards import Shard, by_partition
from distmodels.storage.arrays import ArrayFile, Arrays, save_arrays
from distmodels.storage.location import Location
from distmodels.text.analyzer import NUMBER, Analyzer, PhrasePass
from distmodels.text.joining import content_positions
from distmodels.text.scripts import UNSPACED_RANGES
from distmodels.text.settings import TextSettings

if TYPE_CHECKING:
    from distmodels.cluster.session import Cluster

_PHRASES_FILE = "phrases.arrays"
_MAX_WORDS = 1_000_000
_TOKENS_A_PARTITION = 16_000_000
_PAIR_BYTES = 16
# Punctuation and numbers make no phrases. Character pairs overlap, so they always look as if they belong together.
_UNJOINABLE = r"^\PL*$|^[" + "".join(f"{chr(low)}-{chr(high)}" for low, high in UNSPACED_RANGES) + r"]\pM*.?\pM*$"


def _joinable(words: pa.Table, settings: TextSettings) -> pa.Table:
    terms = words["term"]
    is_stopped = pc.is_in(pc.utf8_lower(terms), pa.array([*settings.function_words, NUMBER], terms.type))
    is_rare = pc.less(words["count"], settings.phrase_min_count)
    return words.filter(pc.invert(pc.or_(pc.or_(is_stopped, is_rare), pc.match_substring_regex(terms, _UNJOINABLE))))


def _count_shard(shard: Shard, analyzer: Analyzer, words: pa.Array, n_parts: int) -> list[Arrays]:
    tokens = analyzer.words(shard.tokens())
    keys = neighbour_keys(content_positions(tokens, words), tokens.offsets, len(words))
    keys, counts = np.unique(keys, return_counts=True)
    n_tokens = np.array([len(tokens.ids)])
    parts = by_partition((keys // len(words) + keys % len(words)).view(np.uint64), n_parts)
    return [{"keys": keys[at], "counts": counts[at], "n_tokens": n_tokens} for at in parts]


def _commonest(keys: np.ndarray, counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.lexsort((keys, -counts))[:most]
    return keys[order], counts[order]


def _decide(
    parts: Iterator[Arrays], number: int, word_counts: np.ndarray, settings: TextSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The keys and counts of a partition's phrases."""
    collected = list(parts)
    keys, counts, sizes = (np.concatenate([p[name] for p in collected]) for name in ("keys", "counts", "n_tokens"))
    order = np.argsort(keys, kind="stable")  # merges the sorted runs
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    counts = np.add.reduceat(counts[order], starts)
    is_common = counts >= settings.phrase_min_count
    keys, counts = keys[starts[is_common]], counts[is_common]
    firsts, seconds = np.divmod(keys, len(word_counts))
    word_shares, shares = word_counts / sizes.sum(), counts / sizes.sum()
    npmi = np.log(shares / (word_shares[firsts] * word_shares[seconds])) / -np.log(shares)
    is_phrase = (npmi >= settings.phrase_threshold) & (firsts != seconds)
    return _commonest(keys[is_phrase], counts[is_phrase], settings.max_phrases)


def learn_phrases(
    cluster: "Cluster", shards: Sequence[Shard], analyzer: Analyzer, min_count: int, folder: Location
) -> dict[str, Any]:
    """One more pass of phrases, over the words as `analyzer` gives them. `min_count` is the vocabulary's."""
    settings = analyzer.settings
    analyzer = replace(analyzer, settings=settings.model_copy(update={"ngrams": 1}))
    # No higher than the vocabulary's own floor, so that this is empty only if that would be.
    floor = VocabularySettings(min_count=min(min_count, settings.phrase_min_count), max_terms=_MAX_WORDS)
    build_vocabulary(cluster, shards, analyzer, floor, None, folder)
    joinable = _joinable(ArrayFile(folder / VOCABULARY_FILE)["table"], settings)
    words, word_counts = joinable["term"].combine_chunks(), joinable["count"].to_numpy()
    n_tokens = sum(shard.n_tokens for shard in shards)
    n_parts = max(n_tokens // _TOKENS_A_PARTITION + 1, min(4, len(shards) // 2))
    shared_analyzer, shared_words, shared_counts = map(cluster.share, (analyzer, words, word_counts))
    splits = [(_count_shard, shard, shared_analyzer, shared_words, n_parts) for shard in shards]
    found = cluster.exchange(splits, [(_decide, shared_counts, settings)] * n_parts, folder, _PAIR_BYTES * n_tokens)
    keys, counts = map(np.concatenate, zip(*found, strict=True))
    firsts, seconds = np.divmod(_commonest(keys, counts, settings.max_phrases)[0], len(words))
    table = pa.table({"first": words.take(firsts), "second": words.take(seconds)})
    save_arrays(folder / _PHRASES_FILE, {"table": table})
    return {"n_phrases": len(table)}


def stored_phrases(folder: Location) -> PhrasePass:
    table = ArrayFile(folder / _PHRASES_FILE)["table"]
    return table["first"].to_pylist(), table["second"].to_pylist()
