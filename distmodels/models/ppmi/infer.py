import numpy as np

from distmodels.models.base import WordModel


class Ppmi(WordModel):
    @property
    def singular_values(self) -> np.ndarray:
        return self.state["singular_values"]


MODEL = Ppmi
