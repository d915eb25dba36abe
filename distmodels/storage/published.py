"""Opening a file that a run has published, which someone may have damaged since."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from distmodels.errors import DamagedFileError
from distmodels.storage.location import Location


@contextmanager
def opened(location: Location) -> Iterator[IO[bytes]]:
    try:
        with location.open() as file:
            yield file
    except (OSError, EOFError, ValueError) as error:
        is_corrupt_page = type(error) is OSError and error.errno is None  # as Arrow reports one
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError) and not is_corrupt_page:
            raise
        raise DamagedFileError(
            f"{location} is missing or damaged ({error}). Restore it, name another version to `distmodels rollback`, "
            "or delete the output's current.json so that the next run trains from nothing."
        ) from error


def read_json(location: Location) -> Any:
    with opened(location) as file:
        return json.load(file)
