from typing import ClassVar

from distmodels.models.settings import ModelSettings, Need


class SifSettings(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ()
