from typing import ClassVar

from distmodels.models.settings import ModelSettings, Need


class ClustersSettings(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ()
