from pydantic import Field

from distmodels.models.settings import TiledSettings


class GloveSettings(TiledSettings):
    learning_rate: float = Field(0.4, gt=0, description="Adagrad's step. It falls to 0 during training.")
    weight_decay: float = Field(0.025, ge=0, lt=1, description="The share of a vector that a tile removes, at first.")
    x_max: float = Field(30, gt=0, description="Pairs seen less often than this weigh less.")
