"""What outlives every version and the cache: the ids given out so far, and decisions about versions."""

from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_digest

from distmodels.errors import DamagedFileError, UserError
from distmodels.storage.location import Location
from distmodels.storage.output import Output
from distmodels.storage.tables import read_table, write_table


def _lost(location: Location, fate: str) -> UserError:
    return UserError(
        f"{location} {fate}, so ids could be reused or a decision forgotten. Restore it, or use a new folder."
    )


def term_ids(output: Output, terms: pa.Array) -> np.ndarray:
    """Each term's lasting id. New terms are added for good, so that no id ever means two things. Needs the lock.

    Terms are listed by hash, so that one which is redacted later is not spelled here for ever.
    """
    import pyarrow.compute as pc

    location = output.ledger / "terms.parquet"
    hashes = pa.array(list(map(xxh3_128_digest, terms.cast(pa.large_binary()).to_pylist())), pa.binary(16))
    known = hashes[:0]
    if location.exists():
        try:
            known = read_table(location)["xxh3_128"].combine_chunks()
        except DamagedFileError as error:
            raise _lost(location, "is damaged") from error
    elif output.versions():
        raise _lost(location, "is missing")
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
        self.location = output.ledger / f"{name}.json"

    def read(self) -> dict[str, Any]:
        try:
            return self.location.read_json()
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise _lost(self.location, "is damaged") from error

    def set(self, key: str, value: Any) -> None:
        self.location.write_json(self.read() | {key: value})

    def discard(self, key: str) -> None:
        if key in (records := self.read()):
            del records[key]
            self.location.write_json(records)

    def replace(self, records: dict[str, Any]) -> None:
        if records:
            self.location.write_json(records)
        else:
            self.location.remove()


class GroupIds:
    """The topic and cluster ids given out so far, by model. Changing them needs the lock.

    They are taken before their version is finished. If the run then dies, the same training gets the same ones again.
    """

    def __init__(self, output: Output) -> None:
        self._free, self._taken = Records(output, "free_ids"), Records(output, "unpublished_ids")

    def first_free(self, model: str, training_key: str, at_least: int = 0) -> int:
        """`at_least` is above the ids that are known to be in use."""
        taken, free = self._taken.read().get(model), self._free.read().get(model, 0)
        if free < at_least:
            raise _lost(self._free.location, "is missing or out of date")
        return taken["first"] if taken and taken["key"] == training_key else free

    def take(self, model: str, training_key: str, above: int) -> None:
        self._taken.set(model, {"key": training_key, "first": self.first_free(model, training_key)})
        self._free.set(model, max(above, self._free.read().get(model, 0)))

    def settle(self) -> None:
        self._taken.replace({})
