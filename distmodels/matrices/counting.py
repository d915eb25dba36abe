"""The vocabulary: count each shard, merge by partition, and only then prune.

The merged tallies are kept, so that a corpus which has only grown needs only its new pieces counted.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.errors import UserError
from distmodels.kernels.counting import count_terms
from distmodels.matrices.settings import VocabularySettings
from distmodels.matrices.shards import Shard, by_partition
from distmodels.storage.arrays import Arrays, load_arrays, save_arrays
from distmodels.storage.cache import Entry, digest
from distmodels.storage.location import Location
from distmodels.text.analyzer import Analyzer
from distmodels.text.tokens import hash_values

if TYPE_CHECKING:
    from distmodels.cluster.session import Cluster

VOCABULARY_FILE = "vocabulary.arrays"
_ENTRIES_A_PARTITION = 1_000_000
_ENTRY_BYTES = 64
_MOST_GROWTH = 4  # of a partition, before all is counted again into more of them
# word_count leaves out n-grams, and the content counts leave out what topic models do not see.
_TALLIES = ("count", "doc_count", "word_count", "content_count", "content_doc_count")


def _count_shard(shard: Shard, analyzer: Analyzer, n_parts: int) -> list[Arrays]:
    words = analyzer.words(shard.tokens())
    features = analyzer.features(words)
    n_terms = len(features.terms)
    everything = count_terms(features.ids, features.offsets, n_terms)
    content = features.content_only()
    in_content = everything if content is features else count_terms(content.ids, content.offsets, n_terms)
    word_counts = everything[0] * (np.arange(n_terms) < len(words.terms))  # n-grams are listed after the words
    table = pa.table([features.terms, *everything, word_counts, *in_content], ["term", *_TALLIES])
    return [{"counts": table.take(at)} for at in by_partition(hash_values(features.terms), n_parts)]


def _commonest(table: pa.Table, max_terms: int) -> pa.Table:
    # UTF-8 bytes sort in the order of their code points.
    return table.sort_by([("count", "descending"), ("term", "ascending")]).slice(0, max_terms).combine_chunks()


def _tally_file(folder: Location, number: int) -> Location:
    return folder / f"tallies-{number}.arrays"


def _merge_counts(
    parts: Iterator[Arrays], number: int, settings: VocabularySettings, earlier: Location | None, kept: Location | None
) -> tuple[pa.Table, int, int]:
    """A partition's surviving terms, and its numbers of distinct terms and of words before pruning."""
    counted = [load_arrays(_tally_file(earlier, number))] if earlier else []
    entries = pa.concat_tables(part["counts"] for part in (*counted, *parts)).combine_chunks()
    encoded = entries["term"].combine_chunks().dictionary_encode()
    rows = encoded.indices.to_numpy().astype(np.intp)
    sums = {name: np.zeros(len(encoded.dictionary), np.int64) for name in _TALLIES}
    for name, total in sums.items():
        np.add.at(total, rows, entries[name].to_numpy())
    merged = pa.table({"term": encoded.dictionary, **sums})
    if kept:
        save_arrays(_tally_file(kept, number), {"counts": merged})
    frequent = merged.filter((sums["count"] >= settings.min_count) & (sums["doc_count"] >= settings.min_docs))
    n_distinct = int(np.count_nonzero(sums["count"]))
    return _commonest(frequent, settings.max_terms), n_distinct, int(sums["word_count"].sum())


def _uncounted(shards: Sequence[Shard], wanted: dict[str, Any], earlier: Entry) -> list[Shard] | None:
    """The shards without the pieces that the `earlier` tallies hold, or None if those cannot be added to."""
    held = earlier.facts["tallies"]
    if not held or held["text"] != wanted["text"] or wanted["n_parts"] > _MOST_GROWTH * held["n_parts"]:
        return None
    unmet, left = Counter(held["pieces"]), []
    for shard in shards:
        new = []
        for piece in shard.pieces:
            unmet[piece.digest] -= 1
            if unmet[piece.digest] < 0:
                new.append(piece)
        if new:
            left.append(replace(shard, pieces=tuple(new)))
    return None if any(count > 0 for count in unmet.values()) else left


def build_vocabulary(
    cluster: "Cluster",
    shards: Sequence[Shard],
    analyzer: Analyzer,
    settings: VocabularySettings,
    earlier: Entry | None,
    folder: Location,
) -> dict[str, Any]:
    """`earlier` is the vocabulary that an earlier run left in the cache."""
    text = analyzer.settings
    n_entries = sum(piece.n_terms for shard in shards for piece in shard.pieces)
    n_entries += (text.ngrams - 1) * sum(shard.n_tokens for shard in shards) // 2
    n_parts = max(n_entries // _ENTRIES_A_PARTITION + 1, min(4, len(shards) // 2))
    # Phrases and rows that are left out depend on the whole corpus, and n-grams' tallies are as large as it is.
    adds_up = text.ngrams == 1 and not text.phrases and not any(shard.dropped or shard.copies for shard in shards)
    pieces = [piece.digest for shard in shards for piece in shard.pieces]
    tallies, start = {"text": digest(text.identity()), "n_parts": n_parts, "pieces": pieces}, None
    if adds_up and earlier and (left := _uncounted(shards, tallies, earlier)) is not None:
        shards, n_parts, start = left, earlier.facts["tallies"]["n_parts"], earlier.folder
    shared = cluster.share(analyzer)
    splits = [(_count_shard, shard, shared, n_parts) for shard in shards]
    merges = [(_merge_counts, settings, start, folder if adds_up else None)] * n_parts
    tables, distinct, n_words = zip(*cluster.exchange(splits, merges, folder, _ENTRY_BYTES * n_entries), strict=True)
    table = _commonest(pa.concat_tables(tables), settings.max_terms)
    if not len(table):
        raise UserError(
            f"The vocabulary is empty: none of the corpus's {sum(distinct):,} distinct terms occurs "
            f"vocabulary.min_count={settings.min_count} times in vocabulary.min_docs={settings.min_docs} documents. "
            "Lower them, as in --set vocabulary.min_count=1."
        )
    save_arrays(folder / VOCABULARY_FILE, {"table": table})
    return {
        "distinct_terms": sum(distinct),
        "unknown_rate": 1 - pc.sum(table["word_count"]).as_py() / sum(n_words),
        "tallies": tallies | {"n_parts": n_parts} if adds_up else None,
    }
