"""The base of every section of the configuration."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A frozen value that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def identity(self) -> dict[str, Any]:
        """What decides the result, for cache keys. A section that names a file adds that file's content."""
        return self.model_dump(mode="json")
