import numpy as np

from distmodels.kernels import glove as kernels
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.lanes import padded
from distmodels.kernels.tiles import Side
from distmodels.models.glove.settings import GloveSettings
from distmodels.models.refitting import matrix_to_fit
from distmodels.models.strips import Start
from distmodels.models.tiled import Method, Step, chance_offsets, fit_tiled
from distmodels.models.training import Fitted, Training

_SECONDS_AN_AXIS = 1e-10  # for one cell


class GloveTrainer:
    def __init__(self, settings: GloveSettings, tile_size: int) -> None:
        self._settings = settings

    def train_tile(self, cells: Csr, rows: Side, columns: Side, step: Step) -> float:
        return kernels.train_tile(cells, rows, columns, self._settings.dim, self._settings.x_max, *step)


def fit(training: Training[GloveSettings]) -> Fitted:
    matrix, dim = matrix_to_fit(training), training.settings.dim
    method = Method(
        GloveTrainer,
        chance_offsets(matrix.totals)[:, None].astype(np.float32),
        Start(spread=0.2 * dim**-0.5, scalars=(0.05, 0, 0.005), kept_scalars=(0.9, 1, 0.9)),
        usual_updates=320,
        epoch_seconds=sum(matrix.block_cells) * padded(dim) * _SECONDS_AN_AXIS,
    )
    return fit_tiled(training, matrix, method)
