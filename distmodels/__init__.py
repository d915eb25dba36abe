"""LSA, LDA, Swivel and their family, trained from a Parquet corpus on Dask and Prefect."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distmodels.api.applying import apply
    from distmodels.api.run import Run, open
    from distmodels.api.training import train
    from distmodels.api.vectorizer import Vectorizer
    from distmodels.api.versions import pin, prune, rollback, versions
    from distmodels.config import Config
    from distmodels.errors import DistmodelsError, HeldBackError, UserError

# Imported on first use, so that `distmodels --help` and workers load only what they need.
_HOMES = {
    "Config": "config",
    "DistmodelsError": "errors",
    "HeldBackError": "errors",
    "Run": "api.run",
    "UserError": "errors",
    "Vectorizer": "api.vectorizer",
    "apply": "api.applying",
    "open": "api.run",
    "pin": "api.versions",
    "prune": "api.versions",
    "rollback": "api.versions",
    "train": "api.training",
    "versions": "api.versions",
}
__all__ = [
    "Config",
    "DistmodelsError",
    "HeldBackError",
    "Run",
    "UserError",
    "Vectorizer",
    "apply",
    "open",
    "pin",
    "prune",
    "rollback",
    "train",
    "versions",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'distmodels' has no attribute {name!r}")
    return getattr(import_module(f"distmodels.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
