"""Applying published models from Python."""

import os
from typing import TYPE_CHECKING, Any

from distmodels.api.training import ConfigSource
from distmodels.config import read_toml
from distmodels.pipeline import apply as pipeline
from distmodels.pipeline.apply_request import overrides
from distmodels.progress import Progress
from distmodels.storage.location import Location

if TYPE_CHECKING:
    from distributed import Client


def apply(
    out: str | os.PathLike[str],
    corpus: Any,
    dest: str | os.PathLike[str],
    config: ConfigSource = None,
    *,
    version: str | None = None,
    client: "Client | None" = None,
    progress: Progress | None = None,
    **settings: Any,
) -> pipeline.Applied:
    """Run a corpus through the models published in `out`, and write DEST/MODEL/documents/*.parquet.

    `corpus` is anything that `train` takes. Run again on the same `dest`, it handles only what has changed. Of
    `config`, the input, cluster and cache sections count. Keywords override it: `models=["lsa"]`, `fresh=True`,
    `text_column="body"`, `input={"carry": ["title"]}`, `workers=2`.
    """
    given = overrides(read_toml(config) if isinstance(config, str | os.PathLike) else config or {}, settings)
    return pipeline.apply(Location.of(out), corpus, Location.of(dest), given, version, client, progress)
