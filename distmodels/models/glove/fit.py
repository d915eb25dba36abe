import numpy as np

from distmodels.kernels import glove as kernels
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.lanes import padded
from distmodels.models.glove.settings import GloveSettings
from distmodels.models.tiled import Method, fit_tiled
from distmodels.models.training import Fitted, Training

_SECONDS_AN_AXIS = 1.5e-10  # for one cell


class GloveTrainer:
    def __init__(self, settings: GloveSettings, tile_size: int) -> None:
        self._settings = settings

    def train_tile(self, cells: Csr, rows: tuple[np.ndarray, ...], columns: tuple[np.ndarray, ...], seed: int) -> float:
        settings = self._settings
        sides = (rows[0], rows[1]), (columns[0], columns[1])
        return kernels.train_tile(cells, *sides, settings.dim, settings.learning_rate, settings.x_max, seed)


def fit(training: Training[GloveSettings]) -> Fitted:
    matrix, dim = training.corpus.cooccurrence, training.settings.dim
    matrix.require_pairs(training.name)
    method = Method(
        GloveTrainer,
        np.zeros((matrix.n_terms, 0), np.float32),
        first_scalars=(0.01, 0, 1),
        kept_scalars=(0.9, 1, 0.9),
        spread=0.3 / dim,
        usual_updates=320,
        epoch_seconds=sum(matrix.block_cells) * padded(dim) * _SECONDS_AN_AXIS,
    )
    return fit_tiled(training, method)
