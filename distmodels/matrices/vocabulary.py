"""The terms that a version knows."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from distmodels.text.tokens import StringIndex


class Vocabulary:
    """Commonest first. A term's position is its row here; its `term_id` is a lasting label.

    `table` has term_id, term, count and doc_count.
    """

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __len__(self) -> int:
        return len(self.table)

    def __reduce__(self) -> tuple[type, tuple[pa.Table]]:
        return Vocabulary, (self.table,)

    @cached_property
    def terms(self) -> pa.LargeStringArray:
        return self.table["term"].combine_chunks().cast(pa.large_string())

    @property
    def term_ids(self) -> np.ndarray:
        return self.numbers("term_id")

    @property
    def counts(self) -> np.ndarray:
        return self.numbers("count")

    def numbers(self, column: str) -> np.ndarray:
        return np.asarray(self.table[column].combine_chunks().to_tensor())

    def take(self, positions: np.ndarray) -> "Vocabulary":
        return Vocabulary(self.table.take(positions))

    @cached_property
    def _index(self) -> "StringIndex":
        from distmodels.text.tokens import StringIndex  # numba, which a query for a word does without

        return StringIndex(self.terms)

    def positions_of(self, terms: pa.LargeStringArray) -> np.ndarray:
        """uint32 positions; an unknown term gets len(self)."""
        return self._index.positions_of(terms)

    @cached_property
    def _positions_by_id(self) -> np.ndarray:
        positions = np.full(self.term_ids.max(initial=0) + 2, len(self))
        positions[self.term_ids] = np.arange(len(self))
        return positions

    def find_ids(self, term_ids: np.ndarray) -> np.ndarray:
        """Their positions; an id that is not here gets len(self)."""
        return self._positions_by_id.take(term_ids, mode="clip")

    def shared_with(self, other: "Vocabulary") -> tuple[np.ndarray, np.ndarray]:
        """The positions here of the terms that both have, in order, and their positions in the other.

        The two must be of one output, so that their ids agree.
        """
        there = other.find_ids(self.term_ids)
        here = np.flatnonzero(there < len(other))
        return here, there[here]
