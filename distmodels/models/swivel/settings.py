from pydantic import Field

from distmodels.models.settings import TiledSettings


class SwivelSettings(TiledSettings):
    learning_rate: float = Field(1.5, gt=0, description="Scales the length of a step. It falls to 0 during training.")
    weight_decay: float = Field(0.015, ge=0, lt=1, description="The share of a vector that a step removes, at first.")
    samples: int = Field(
        4096, ge=64, description="Unobserved pairs that a term meets in an epoch, on average. Common terms meet all."
    )
    exact: bool = Field(False, description="Visit every unobserved pair, in time quadratic in the vocabulary.")
