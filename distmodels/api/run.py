"""A published version, opened for reading. This imports neither Dask nor Prefect."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from distmodels.errors import UserError
from distmodels.models.stored import StoredModels
from distmodels.storage.location import Location
from distmodels.storage.output import Output

if TYPE_CHECKING:
    from distmodels.matrices.settings import Weighting
    from distmodels.models.matrix import LabelledMatrix


class Run:
    """Stays on its version, whatever is published later."""

    def __init__(self, out: Location, version: str | None = None) -> None:
        self.out = out
        self.manifest = Output(out).manifest(version)
        self.version: str = self.manifest["version"]
        self.folder = Output(out).folder(self.version)
        self.stored = StoredModels(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.version} in {self.out}: {', '.join(self)}>"

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest["models"])

    def __contains__(self, name: object) -> bool:
        return name in self.manifest["models"]

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise UserError(
                f'Version {self.version} has no "{name}". It has {", ".join(self)}; train more with --models.'
            )
        return self.stored[name]

    @property
    def vocabulary(self) -> pa.Table:
        return self.stored.vocabulary.table

    def dtm(self, weighting: "Weighting" = "count") -> "LabelledMatrix":
        """The published document-term matrix as (sparse array, document ids, terms), all in memory."""
        return self["dtm"].matrix(weighting)

    def cooccurrence(self) -> "LabelledMatrix":
        """The published co-occurrence matrix as (sparse array, terms, terms), all in memory."""
        return self["cooccurrence"].matrix()


def open(out: str | os.PathLike[str], version: str | None = None) -> Run:
    """The current version in an output folder, or a named one."""
    return Run(Location.of(out), version)
