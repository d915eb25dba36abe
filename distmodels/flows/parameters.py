"""Prefect stores a run's parameters and shows them to everyone, so they must hold no secret.

Its server checks them against these types' schemas before it stores a deployment or a run.
"""

from typing import Annotated, Any

from pydantic import Field

from distmodels.config import Config
from distmodels.storage.location import CREDENTIALS_PATTERN

_NO_SECRET: dict[str, Any] = {"not": {"type": "string", "pattern": CREDENTIALS_PATTERN}}
# For keys at the top and in sections. Behind a condition, as the form in Prefect's interface would act on it.
_NO_SECRET_INSIDE: dict[str, Any] = {
    "if": {"type": "object"},
    "then": {"additionalProperties": _NO_SECRET | {"additionalProperties": _NO_SECRET}},
}

# A worker runs a deployment in a temporary folder and then deletes it, with anything under a relative path.
# This also catches a deployment that was made while one of its variables was unset.
_ABSOLUTE = {"pattern": r"^(/|~|[A-Za-z]:[\\/]|[\w+:.-]+://)"}

Url = Annotated[str, Field(json_schema_extra=_NO_SECRET | _ABSOLUTE)]
WholeConfig = Annotated[Config | None, Field(json_schema_extra=_NO_SECRET_INSIDE)]
SomeSettings = Annotated[dict[str, Any] | None, Field(json_schema_extra=_NO_SECRET_INSIDE)]
