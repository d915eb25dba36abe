"""A folder that `apply` writes: result files named after all that decides them, and a record of what they cover."""

import re
from collections.abc import Sequence
from typing import Any

from distmodels.errors import UserError
from distmodels.models import registry
from distmodels.storage.cache import Cache
from distmodels.storage.location import Location
from distmodels.storage.lock import Lock
from distmodels.storage.output import FORMAT_VERSION

STATE = "applied.json"
_RESULT = re.compile(r"(documents/)?part-\d+-[0-9a-f]+\.parquet")


def result_name(serial: int, key: str) -> str:
    return f"part-{serial:06d}-{key}.parquet"


class Destination:
    """Paths are relative to the folder. Results wait in `staging` until all of them are ready."""

    def __init__(self, root: Location, cache: Cache, lock: Lock) -> None:
        self.root, self.staging, self._lock = root, cache.root / "staged", lock

    def state(self) -> dict[str, Any] | None:
        try:
            state = (self.root / STATE).read_json()
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise UserError(f"{self.root / STATE} is damaged. Start again with --fresh.") from error
        if state["format_version"] > FORMAT_VERSION:
            raise UserError(f"{self.root} was written by a newer distmodels. Upgrade, or choose another folder.")
        return state

    @staticmethod
    def results_in(root: Location) -> set[str]:
        folders = (child for child in root.children() if child.name in registry.NAMES)
        return {f"{folder.name}/{path}" for folder in folders for path in folder.files() if _RESULT.fullmatch(path)}

    def is_whole(self, state: dict[str, Any]) -> bool:
        return state["complete"] and self.results_in(self.root) == set(state["files"])

    def replace_results(self, state: dict[str, Any], renewed: Sequence[str]) -> None:
        """Stale files all go before any new one comes, so a reader may find too few rows but never a mixture."""
        self._lock.check()
        record = {"format_version": FORMAT_VERSION, **state}
        (self.root / STATE).write_json(record | {"complete": False})
        stale = self.results_in(self.root) - (set(state["files"]) - set(renewed))
        for path in sorted(stale):
            (self.root / path).remove()
        for path in renewed:
            (self.staging / path).copy_to(self.root / path)
        (self.root / STATE).write_json(record | {"complete": True})
