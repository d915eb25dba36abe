import numpy as np

from distmodels.kernels import glove as kernels
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.lanes import padded
from distmodels.kernels.tiles import Side
from distmodels.models.glove.settings import GloveSettings
from distmodels.models.tiled import Method, chance_offsets, fit_tiled
from distmodels.models.training import Fitted, Training

_SECONDS_AN_AXIS = 1e-10  # for one cell


class GloveTrainer:
    def __init__(self, settings: GloveSettings, tile_size: int) -> None:
        self._settings = settings

    def train_tile(self, cells: Csr, rows: Side, columns: Side, pace: float, seed: int) -> float:
        settings = self._settings
        rate, decay = pace * settings.learning_rate, pace * settings.weight_decay
        return kernels.train_tile(cells, rows, columns, settings.dim, rate, decay, settings.x_max, seed)


def fit(training: Training[GloveSettings]) -> Fitted:
    matrix, dim = training.corpus.cooccurrence, training.settings.dim
    matrix.require_pairs(training.name)
    method = Method(
        GloveTrainer,
        chance_offsets(matrix.totals)[:, None].astype(np.float32),
        first_scalars=(0.05, 0, 0.005),
        kept_scalars=(0.9, 1, 0.9),
        spread=0.2 * dim**-0.5,
        usual_updates=320,
        epoch_seconds=sum(matrix.block_cells) * padded(dim) * _SECONDS_AN_AXIS,
    )
    return fit_tiled(training, method)
