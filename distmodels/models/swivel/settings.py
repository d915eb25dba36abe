from pydantic import Field

from distmodels.models.settings import TiledSettings


class SwivelSettings(TiledSettings):
    learning_rate: float = Field(0.1, gt=0, description="Adagrad's step.")
    samples: int = Field(
        4096, ge=64, description="Unobserved pairs that a term meets in an epoch, on average. Common terms meet all."
    )
    exact: bool = Field(False, description="Visit every unobserved pair, in time quadratic in the vocabulary.")
