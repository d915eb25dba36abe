from typing import ClassVar

import numpy as np

from distmodels.models.base import Model
from distmodels.models.matrix import LabelledMatrix, positions_by_id, read_rows
from distmodels.models.settings import ModelSettings, Need


class Published(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ("cooccurrence",)


class PublishedCooccurrence(Model):
    def matrix(self) -> LabelledMatrix:
        from distmodels.matrices.documents import as_scipy

        table, rows = read_rows(self.folder, "context_ids", "weights", self.own_vocabulary)
        in_order = np.argsort(positions_by_id(self.own_vocabulary)[table["term_id"].to_numpy()])
        matrix = as_scipy(rows, len(self.terms), "weights")[in_order]
        matrix.sort_indices()
        return LabelledMatrix(matrix, self.terms, self.terms)


MODEL = PublishedCooccurrence
