"""Prefect stores a run's parameters and shows them to everyone, so they must hold no secret."""

from typing import Annotated

from pydantic import Field

from distmodels.storage.location import CREDENTIALS_PATTERN

# The server checks parameters against this schema before it stores them. The least length catches a deployment
# made while one of its variables was unset.
Url = Annotated[str, Field(min_length=1, json_schema_extra={"not": {"pattern": CREDENTIALS_PATTERN}})]
