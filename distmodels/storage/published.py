"""Opening a file that a run has published, which someone may have damaged since."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from distmodels.errors import UserError
from distmodels.storage.location import Location


@contextmanager
def opened(location: Location) -> Iterator[IO[bytes]]:
    try:
        with location.open() as file:
            yield file
    except (FileNotFoundError, EOFError, ValueError) as error:
        raise UserError(
            f"{location} is missing or damaged ({error}). Restore it, or choose another version: "
            "`distmodels versions` lists them, and `distmodels rollback` makes one current."
        ) from error


def read_json(location: Location) -> Any:
    with opened(location) as file:
        return json.load(file)
