import numpy as np

from distmodels.kernels import swivel as kernels
from distmodels.kernels.cooccurrence import Csr
from distmodels.kernels.lanes import aligned_zeros, padded
from distmodels.kernels.tiles import Side
from distmodels.models.refitting import matrix_to_fit
from distmodels.models.strips import Start
from distmodels.models.swivel.settings import SwivelSettings
from distmodels.models.tiled import Method, Step, chance_offsets, fit_tiled
from distmodels.models.training import Fitted, Training

# An empty cell's gradient is about R × C / D for rare pairs and levels off for common ones.
_IMPORTANCE_POWER = 0.5
_CERTAIN = 1e6
_FLOP_A_SECOND = 1.5e11
_OBSERVED_COST = 2  # in dense cells


class SwivelTrainer:
    def __init__(self, settings: SwivelSettings, tile_size: int) -> None:
        self._dim = settings.dim
        self._slopes = aligned_zeros((kernels.CHUNK, padded(self._dim))), aligned_zeros((tile_size, padded(self._dim)))

    def train_tile(self, cells: Csr, rows: Side, columns: Side, step: Step) -> float:
        row_slopes, column_slopes = self._slopes
        return kernels.train_tile(cells, rows, columns, row_slopes, column_slopes, self._dim, *step)


def importances(totals: np.ndarray, n_pairs: float) -> np.ndarray:
    """q, growing with the totals, such that min(1, q[i] q[j]) adds up to about `n_pairs` over all pairs."""
    weights = totals**_IMPORTANCE_POWER
    rising = np.sort(weights[weights > 0])
    if n_pairs >= len(rising) ** 2:
        return np.where(totals > 0, _CERTAIN, 0)
    below = np.concatenate([[0], np.cumsum(rising)])
    every = max(1, len(rising) // 2000)
    probes = rising[every // 2 :: every]
    low, high = -2 * np.log(rising[-1]) - 30, -2 * np.log(rising[0])
    for _ in range(30):
        middle = (low + high) / 2
        scaled = np.exp(middle) * probes
        n_uncertain = np.searchsorted(rising, 1 / scaled)
        expected = (scaled * below[n_uncertain] + len(rising) - n_uncertain).mean() * len(rising)
        low, high = (middle, high) if expected < n_pairs else (low, middle)
    return weights * np.exp(high / 2)


def term_facts(totals: np.ndarray, n_pairs: float) -> np.ndarray:
    return np.stack([chance_offsets(totals), importances(totals, n_pairs)], axis=1).astype(np.float32)


def epoch_seconds(dim: int, n_sampled: float, n_observed: float) -> float:
    return 6 * padded(dim) * (n_sampled + _OBSERVED_COST * n_observed) / _FLOP_A_SECOND


def fit(training: Training[SwivelSettings]) -> Fitted:
    settings, matrix = training.settings, matrix_to_fit(training)
    n_pairs = matrix.n_terms * (matrix.n_terms if settings.exact else min(matrix.n_terms, settings.samples))
    method = Method(
        SwivelTrainer,
        term_facts(matrix.totals, n_pairs),
        Start(spread=settings.dim**-0.5, scalars=(10,)),
        usual_updates=160,
        lone_decay=2,  # so that products shrink as they do when both sides move
        epoch_seconds=epoch_seconds(settings.dim, n_pairs * matrix.n_rows / matrix.n_terms, sum(matrix.block_cells)),
    )
    return fit_tiled(training, matrix, method)
