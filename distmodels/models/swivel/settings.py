from typing import ClassVar

from distmodels.models.settings import Need, WordVectorSettings


class SwivelSettings(WordVectorSettings):
    needs: ClassVar[tuple[Need, ...]] = ("streams", "cooccurrence")
