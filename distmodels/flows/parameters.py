"""Prefect stores a run's parameters and shows them to everyone, so they must hold no secret."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from distmodels.storage.location import CREDENTIALS_PATTERN, refuse_credentials

# The server checks parameters against this schema before it stores them. The least length catches a deployment
# made while one of its variables was unset.
Url = Annotated[str, Field(min_length=1, json_schema_extra={"not": {"pattern": CREDENTIALS_PATTERN}})]


def refuse_secrets(value: Any) -> None:
    """Look for credentials in every string, however deep. Settings name files and schedulers by URL too."""
    if isinstance(value, str):
        refuse_credentials(value)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            refuse_secrets(item)
