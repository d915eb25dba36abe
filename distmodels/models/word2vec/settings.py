from typing import ClassVar

from distmodels.models.settings import Need, WordVectorSettings


class Word2vecSettings(WordVectorSettings):
    needs: ClassVar[tuple[Need, ...]] = ("streams",)
