from typing import ClassVar

from distmodels.models.settings import ModelSettings, Need


class LdaSettings(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ("dtm",)
