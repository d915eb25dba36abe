"""Rows that share an id or a text, found a partition at a time so that no one place sees them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from distmodels.errors import UserError
from distmodels.matrices.pieces import TokenisedCorpus
from distmodels.matrices.shards import Shard, by_partition
from distmodels.storage.arrays import Arrays, save_sections
from distmodels.storage.cache import Cache, digest
from distmodels.storage.columns import ID
from distmodels.storage.location import Location
from distmodels.text.tokens import hash_values

if TYPE_CHECKING:
    from distmodels.cluster.session import Cluster

_ROWS_A_PARTITION = 1_000_000
_ROW_BYTES = 32
_N_EXAMPLES = 3


def _partitioned(shard: Shard, rows: np.ndarray, high: np.ndarray, low: np.ndarray, n_parts: int) -> list[Arrays]:
    """`rank` and then `place` put rows in the corpus's order, even where the shards are not in that order."""
    ranks = np.repeat([piece.rank for piece in shard.pieces], [piece.n_docs for piece in shard.pieces])[rows]
    columns = {"high": high, "low": low, "rank": ranks, "place": (shard.number << 32) | rows}
    return [{name: column[at] for name, column in columns.items()} for at in by_partition(high, n_parts)]


def _hash_ids(shard: Shard, n_parts: int) -> list[Arrays]:
    """128 bits, so that two different ids never meet."""
    ids = shard.rows(for_training=False)[ID].combine_chunks()
    ids = ids.storage if isinstance(ids, pa.ExtensionArray) else ids
    is_bytes = pa.types.is_binary(ids.type) or pa.types.is_large_binary(ids.type)
    spelled = ids.cast(pa.large_binary() if is_bytes or pa.types.is_fixed_size_binary(ids.type) else pa.large_string())
    return _partitioned(shard, np.arange(len(ids)), hash_values(spelled, 1), hash_values(spelled, 2), n_parts)


def _hash_texts(shard: Shard, n_parts: int) -> list[Arrays]:
    return _partitioned(shard, np.flatnonzero(shard.kept(True)), shard.hashes(), shard.lengths(), n_parts)


def _find_repeats(parts: Iterator[Arrays], number: int, keep_last: bool, folder: Location) -> dict[str, Any]:
    """Write the rows that lose to another with their hash. Returns their number, and a few (winner, loser) pairs."""
    collected = list(parts)
    high, low, ranks, places = (np.concatenate([part[name] for part in collected]) for name in collected[0])
    if np.diff(np.sort(high)).all():
        return {"n_rows": 0, "examples": []}
    order = np.lexsort((*((-places, -ranks) if keep_last else (places, ranks)), low, high))
    high, low, places = high[order], low[order], places[order]
    repeats = np.flatnonzero((high[1:] == high[:-1]) & (low[1:] == low[:-1])) + 1
    losers = np.sort(places[repeats])
    shards, starts = np.unique(losers >> 32, return_index=True)
    by_shard = zip(shards, np.split(losers & 0xFFFFFFFF, starts[1:]), strict=False)
    save_sections(folder / f"{number}.arrays", {int(shard): {"rows": rows} for shard, rows in by_shard})
    examples = [(int(places[at - 1]), int(places[at])) for at in repeats[:: max(1, len(repeats) // _N_EXAMPLES)]]
    return {"n_rows": len(repeats), "examples": examples[:_N_EXAMPLES]}


def _search(
    cluster: "Cluster", shards: Sequence[Shard], hash_rows: Callable[..., Any], keep_last: bool, folder: Location
) -> dict[str, Any]:
    n_rows = sum(piece.n_docs for shard in shards for piece in shard.pieces)
    n_parts = n_rows // _ROWS_A_PARTITION + 1
    splits = [(hash_rows, shard, n_parts) for shard in shards]
    found = cluster.exchange(splits, [(_find_repeats, keep_last, folder)] * n_parts, folder, _ROW_BYTES * n_rows)
    return {
        "n_rows": sum(part["n_rows"] for part in found),
        "examples": [pair for part in found for pair in part["examples"]][:_N_EXAMPLES],
        "files": [f"{number}.arrays" for number, part in enumerate(found) if part["n_rows"]],
    }


def _describe(shards: Sequence[Shard], winner: int, loser: int) -> str:
    def source(place: int) -> str:
        pieces = shards[place >> 32].pieces
        return pieces[np.searchsorted(np.cumsum([p.n_docs for p in pieces]), place & 0xFFFFFFFF, "right")].source

    value = shards[winner >> 32].rows()[ID][winner & 0xFFFFFFFF].as_py()
    return f"{value!r} in {' and '.join(dict.fromkeys([source(winner), source(loser)]))}"


def refuse_null_ids(shards: Sequence[Shard]) -> None:
    nulls = [f"{p.source} row {row}" for shard in shards for p in shard.pieces for row in p.null_id_rows]
    if nulls:
        raise UserError(
            f"Some ids are null: {', '.join(nulls[:_N_EXAMPLES])}. Fill them in, allow them with "
            "--set input.duplicate_ids=keep, or number the rows with --id-column none."
        )


def find_repeated_ids(cluster: "Cluster", shards: Sequence[Shard], policy: str, folder: Location) -> dict[str, Any]:
    found = _search(cluster, shards, _hash_ids, policy == "last", folder)
    if found["n_rows"] and policy == "error":
        examples = "; ".join(dict.fromkeys(_describe(shards, *pair) for pair in found["examples"]))
        raise UserError(
            f"Duplicate ids in {found['n_rows']:,} row(s), such as {examples}. Set input.duplicate_ids to keep, "
            "first or last, or number the rows with --id-column none."
        )
    return found


def find_repeated_texts(cluster: "Cluster", shards: Sequence[Shard], folder: Location) -> dict[str, Any]:
    return _search(cluster, shards, _hash_texts, False, folder)


def marking(shards: Sequence[Shard], role: str, folder: Location, found: dict[str, Any]) -> list[Shard]:
    """The shards, with what a search found as their `dropped` or `copies`."""
    files: dict[str, Any] = {role: tuple(folder / name for name in found["files"])}
    return [replace(shard, **files) for shard in shards]


def with_unique_ids(
    cluster: "Cluster", cache: Cache, corpus: TokenisedCorpus, shards: list[Shard], policy: str
) -> tuple[list[Shard], int]:
    """The corpus's shards under a policy for duplicate ids, and the number of rows that it drops."""
    if corpus.numbered or policy == "keep" or not shards:
        return shards, 0
    refuse_null_ids(shards)
    key = digest(corpus.key, policy, [[piece.rank for piece in shard.pieces] for shard in shards])
    entry = cache.build("ids", key, partial(find_repeated_ids, cluster, shards, policy))
    return marking(shards, "dropped", entry.folder, entry.facts), entry.facts["n_rows"]
