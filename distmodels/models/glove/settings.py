from pydantic import Field

from distmodels.models.settings import TiledSettings


class GloveSettings(TiledSettings):
    learning_rate: float = Field(0.05, gt=0, description="Adagrad's step.")
    x_max: float = Field(10, gt=0, description="Pairs seen less often than this weigh less.")
