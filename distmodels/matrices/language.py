from collections.abc import Sequence

from distmodels.matrices.settings import MatrixSettings
from distmodels.storage.corpus import InputFile


def check_language(files: Sequence[InputFile], settings: MatrixSettings) -> None:
    pass
