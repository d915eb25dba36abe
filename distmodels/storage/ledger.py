"""What outlives every version and the cache: the ids given out so far, and decisions about versions."""

from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_digest

from distmodels.errors import UserError
from distmodels.storage.output import Output
from distmodels.storage.tables import read_table, write_table


def term_ids(output: Output, terms: pa.Array) -> np.ndarray:
    """Each term's lasting id. New terms are added for good, so that no id ever means two things. Needs the lock.

    Terms are listed by hash, so that one which is redacted later is not spelled here for ever.
    """
    import pyarrow.compute as pc

    location = output.ledger / "terms.parquet"
    hashes = pa.array(list(map(xxh3_128_digest, terms.cast(pa.large_binary()).to_pylist())), pa.binary(16))
    known = hashes[:0]
    if location.exists():
        known = read_table(location)["xxh3_128"].combine_chunks()
    elif output.versions():
        raise UserError(f"{location} is missing, so term ids could be reused. Restore it, or use a new folder.")
    ids = pc.index_in(hashes, value_set=known).fill_null(-1).to_numpy().astype(np.int32)
    is_new = ids < 0
    if is_new.any():
        ids[is_new] = len(known) + np.arange(is_new.sum())
        listed = pa.concat_arrays([known, hashes.filter(is_new)])
        write_table(location, pa.table({"term_id": np.arange(len(listed), dtype=np.int32), "xxh3_128": listed}))
    return ids


class Records:
    """A small JSON object in the ledger. Changing it needs the lock."""

    def __init__(self, output: Output, name: str) -> None:
        self._location = output.ledger / f"{name}.json"

    def read(self) -> dict[str, Any]:
        try:
            return self._location.read_json()
        except FileNotFoundError:
            return {}

    def set(self, key: str, value: Any) -> None:
        self._location.write_json(self.read() | {key: value})

    def discard(self, key: str) -> None:
        if key in (records := self.read()):
            del records[key]
            self._location.write_json(records)

    def clear(self) -> None:
        self._location.remove()
