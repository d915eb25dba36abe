"""Documents seen through a vocabulary. Training, `apply` and `transform` all count with this."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from distmodels.kernels.counting import count_by_document, look_up
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.storage.arrays import Arrays
from distmodels.text.analyzer import Analyzer
from distmodels.text.tokens import Tokens


class Documents:
    """Each view takes the vocabulary positions that are its columns, as models see different terms."""

    def __init__(self, tokens: Tokens, analyzer: Analyzer, vocabulary: Vocabulary) -> None:
        self.words = analyzer.words(tokens)
        self._analyzer, self._vocabulary = analyzer, vocabulary
        self._counted: dict[tuple[bytes, bool], Arrays] = {}

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def _features(self) -> Tokens:
        return self._analyzer.features(self.words)

    @cached_property
    def _feature_positions(self) -> np.ndarray:
        return self._vocabulary.positions_of(self._features.terms)

    def _columns(self, term_positions: np.ndarray, positions: np.ndarray) -> np.ndarray:
        column_of = np.full(len(self._vocabulary) + 1, len(positions), np.uint32)
        column_of[positions] = np.arange(len(positions))
        return column_of[term_positions]

    def counts(self, positions: np.ndarray, content_only: bool = False) -> Arrays:
        """CSR term counts: indptr (int64), indices (uint32, in order of first appearance) and counts (int32)."""
        key = (positions.tobytes(), content_only)
        if key not in self._counted:
            tokens = self._features.content_only() if content_only else self._features
            columns = self._columns(self._feature_positions, positions)
            csr = count_by_document(tokens.ids, tokens.offsets, columns, len(positions))
            self._counted[key] = dict(zip(("indptr", "indices", "counts"), csr, strict=True))
        return self._counted[key]

    def stream(self, positions: np.ndarray) -> Arrays:
        """The running text: `stream` (uint32 columns; len(positions) for any other word) and `offsets`."""
        columns = self._columns(self._vocabulary.positions_of(self.words.terms), positions)
        return {"stream": look_up(columns, self.words.ids), "offsets": self.words.offsets}


def row_sums(indptr: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of each CSR row of integers, as int64."""
    sums = np.zeros(len(indptr) - 1, np.int64)
    filled = np.flatnonzero(np.diff(indptr))
    sums[filled] = np.add.reduceat(values, indptr[filled], dtype=np.int64)
    return sums


def as_scipy(rows: Arrays, n_columns: int, values: str = "counts") -> sp.csr_array:
    """A copy, since SciPy sorts indices in place."""
    parts = (rows[values].copy(), rows["indices"].astype(np.int64), rows["indptr"].copy())
    return sp.csr_array(parts, shape=(len(rows["indptr"]) - 1, n_columns))
