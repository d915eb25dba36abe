"""Many text files, read and cached as one: alone, each would cost far more in bookkeeping than in tokenising."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xxhash import xxh3_64_intdigest

from distmodels.storage.cache import digest
from distmodels.storage.corpus import InputFile
from distmodels.storage.settings import InputSettings

_FEW_FILES = 500
_USUAL_MEMBERS = 256


@dataclass(frozen=True)
class Bundle(InputFile):
    """Files of one folder, a row each, under the first one's name."""

    members: tuple[InputFile, ...] = field(default=(), compare=False, repr=False)

    @cached_property
    def _members_digest(self) -> str:
        return digest([member.fingerprint for member in self.members])

    @property
    def fingerprint(self) -> dict[str, Any]:
        return {"members": self._members_digest}

    def check_unchanged(self) -> None:
        for member in self.members:
            member.check_unchanged()


def members_of(file: InputFile) -> tuple[InputFile, ...]:
    return file.members if isinstance(file, Bundle) else (file,)


def bundled(files: Sequence[InputFile], settings: InputSettings) -> list[InputFile]:
    """Names decide where most bundles start, so a file that comes or goes leaves the other bundles as they were."""
    if len(files) <= _FEW_FILES or any(settings.format_of(file) != "text" for file in files):
        return list(files)
    groups: list[list[InputFile]] = []
    folder, n_bytes = None, 0
    for file in files:
        earlier, folder, n_bytes = folder, file.name.rpartition("/")[0], n_bytes + file.size
        is_start = xxh3_64_intdigest(file.name.encode(errors="replace")) % _USUAL_MEMBERS == 0
        if is_start or folder != earlier or n_bytes > settings.piece_bytes // 4:
            groups.append([])
            n_bytes = file.size
        groups[-1].append(file)
    return [
        Bundle(group[0].location, group[0].name, sum(file.size for file in group), "", members=tuple(group))
        for group in groups
    ]
