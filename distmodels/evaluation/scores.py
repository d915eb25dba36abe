"""One figure, and how much of the test lies behind it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Score:
    test: str
    measure: str
    model: str
    score: float | None  # None where too little of the test is covered to give one
    covered: int
    total: int

    @property
    def coverage(self) -> float:
        return self.covered / self.total if self.total else 0.0


def spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    from scipy.stats import spearmanr

    if len(first) < 3 or not (np.ptp(first) and np.ptp(second)):
        return None
    return float(spearmanr(first, second).statistic)
