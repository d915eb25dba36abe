"""Which text is trained when. All epochs are laid end to end and cut into equal slices, a few for each round."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distmodels.models.settings import warm_effort
from distmodels.models.word2vec.settings import Word2vecSettings

_AMPLE_TOKENS = 25e6  # from here on, five epochs are enough
_MOST_EPOCHS = 100
_LEAST_MERGES = 32
_LEAST_REPORTS = 8
_SLICE_TOKENS = 1e6  # enough to outweigh copying and merging a model of ordinary size
_MOST_SLICE_TOKENS = 4e6
_MOST_DEFAULT_SHARDS = 64
_LEAST_WARM_SHARE = 0.2


class Round(NamedTuple):
    slices: list[tuple[int, int]]  # token ranges, which go on counting through the epochs
    rates: tuple[float, float]
    epoch: float  # reached at its end


@dataclass(frozen=True)
class Schedule:
    n_tokens: int
    epochs: int
    n_shards: int
    rate: float
    order: np.ndarray  # of the slices
    ends: np.ndarray  # round r takes order[ends[r]:ends[r + 1]]

    def __len__(self) -> int:
        return len(self.ends) - 1

    def __getitem__(self, number: int) -> Round:
        first, last = self.ends[number : number + 2].tolist()
        n_slices, total = len(self.order), self.n_tokens * self.epochs
        slices = [(k * total // n_slices, (k + 1) * total // n_slices) for k in self.order[first:last].tolist()]
        rates = self.rate * (1 - first / n_slices), self.rate * (1 - last / n_slices)
        return Round(slices, rates, self.epochs * last / n_slices)


def make_schedule(settings: Word2vecSettings, n_tokens: int, changed_share: float | None, seed: int) -> Schedule:
    """`changed_share` is None for a cold start."""
    cold_epochs = settings.epochs or min(_MOST_EPOCHS, max(5, round(5 * math.sqrt(_AMPLE_TOKENS / n_tokens))))
    effort = 1.0 if changed_share is None else warm_effort(changed_share, _LEAST_WARM_SHARE)
    epochs = max(1, round(cold_epochs * effort))
    n_shards = settings.shards or _default_shards(cold_epochs * n_tokens)
    total = epochs * n_tokens
    n_rounds = max(
        _LEAST_REPORTS,
        math.ceil(_LEAST_MERGES * effort) if n_shards > 1 else 0,
        math.ceil(total / (n_shards * _MOST_SLICE_TOKENS)),
    )
    n_slices = n_rounds * n_shards
    # From random vectors, shards would each pick their own axes. So one goes first, then two, then four.
    ends, size = [0], 1 if changed_share is None else n_shards
    while ends[-1] < n_slices:
        ends.append(min(n_slices, ends[-1] + size))
        size = min(n_shards, 2 * size)
    # Corpora arrive sorted by date or source, so slices are shuffled within each epoch.
    order = np.lexsort((np.random.default_rng(seed).random(n_slices), np.arange(n_slices) * epochs // n_slices))
    return Schedule(n_tokens, epochs, n_shards, settings.learning_rate * effort, order, np.array(ends))


def _default_shards(total_tokens: int) -> int:
    if total_tokens < 4 * _SLICE_TOKENS:
        return 1
    return min(_MOST_DEFAULT_SHARDS, 2 ** max(1, round(math.log2(total_tokens / (_LEAST_MERGES * _SLICE_TOKENS)))))
