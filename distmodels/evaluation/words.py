"""Word similarity and analogies, on the terms that several models share."""

from collections.abc import Iterable, Sequence

import numpy as np

from distmodels.evaluation.files import Pair
from distmodels.evaluation.scores import Score, spearman
from distmodels.models.base import WordModel

_QUESTIONS_A_BLOCK = 256


def count_right(unit: np.ndarray, questions: np.ndarray) -> int:
    """How often d is the nearest to b - a + c, apart from those three (3CosAdd). `questions` is (n, 4) rows."""
    n_right = 0
    for start in range(0, len(questions), _QUESTIONS_A_BLOCK):
        block = questions[start : start + _QUESTIONS_A_BLOCK]
        # Neighbouring questions ask about the same few words, whose cosines are found once.
        words, places = np.unique(block[:, :3], return_inverse=True)
        cosines = unit[words] @ unit.T
        for (a, b, c), question in zip(places.reshape(-1, 3), block, strict=True):
            scores = cosines[b] - cosines[a]
            scores += cosines[c]
            scores[question[:3]] = -np.inf
            n_right += int(scores.argmax() == question[3])
    return n_right


class SharedWords:
    """No model gains from a term that another lacks, whether as a question or as a wrong answer that it cannot give."""

    def __init__(self, models: Sequence[WordModel]) -> None:
        terms = [term for term in models[0].terms if all(term in model.rows for model in models)]
        self._first = models[0]
        self._shared_rows = {self._first.rows[term]: row for row, term in enumerate(terms)}
        self._unit = {model.name: model.unit_vectors[[model.rows[term] for term in terms]] for model in models}

    def _row(self, word: str) -> int:
        """Not through the tokenizer: it would give a stem for an inflected form, which is often what is tested."""
        row = self._first.row_of(word)
        return -1 if row is None else self._shared_rows.get(row, -1)

    def _encode(self, items: Iterable[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the items whose words are all known, and which items those are."""
        rows = np.array([[self._row(word) for word in item] for item in items])
        is_covered = rows.min(axis=1) >= 0
        return rows[is_covered], is_covered

    def similarity(self, test: str, pairs: Sequence[Pair]) -> list[Score]:
        rows, is_covered = self._encode(pair[:2] for pair in pairs)
        judged = np.array([pair[2] for pair in pairs])[is_covered]
        cosines = {name: np.einsum("ij,ij->i", unit[rows[:, 0]], unit[rows[:, 1]]) for name, unit in self._unit.items()}
        return [
            Score(test, "spearman", name, spearman(cosines[name], judged), len(rows), len(pairs)) for name in cosines
        ]

    def analogies(self, test: str, questions: Sequence[Sequence[str]]) -> list[Score]:
        rows, _ = self._encode(questions)
        shares = {name: count_right(unit, rows) / len(rows) if len(rows) else None for name, unit in self._unit.items()}
        return [Score(test, "accuracy", name, share, len(rows), len(questions)) for name, share in shares.items()]
