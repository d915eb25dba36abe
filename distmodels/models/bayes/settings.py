from typing import ClassVar

from distmodels.models.settings import ModelSettings, Need


class BayesSettings(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ("labels",)
