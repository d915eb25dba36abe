from typing import ClassVar

from distmodels.models.settings import Need, WordVectorSettings


class GloveSettings(WordVectorSettings):
    needs: ClassVar[tuple[Need, ...]] = ("streams", "cooccurrence")
