"""Training from Python."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from distmodels.api.run import Run
from distmodels.config import Config, make_config, read_toml
from distmodels.pipeline import train as pipeline
from distmodels.progress import Progress
from distmodels.storage.location import Location

if TYPE_CHECKING:
    from distributed import Client

ConfigSource = Config | Mapping[str, Any] | str | os.PathLike[str] | None


def resolve_config(config: ConfigSource, settings: Mapping[str, Any]) -> Config:
    return make_config(read_toml(config) if isinstance(config, str | os.PathLike) else config, settings)


def train(
    corpus: Any,
    out: str | os.PathLike[str],
    config: ConfigSource = None,
    *,
    client: "Client | None" = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Train on a corpus, publish a version in `out`, and open it.

    `corpus` is a file, folder, glob or URL, a pandas, polars or Arrow table, or a list of texts. `config` is a
    Config, a nested dict or a TOML file. Keywords override it: `models=["lsa"]`, `lda={"topics": 50}`, and the
    flags' names such as `text_column="body"` or `workers=2`. With `client`, the work runs on that client's cluster.
    """
    location = Location.of(out)
    outcome = pipeline.train(corpus, location, resolve_config(config, settings), client, progress)
    return Run(location, outcome.version)
