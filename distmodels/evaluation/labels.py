"""A classifier against a corpus's own labels."""

from collections import Counter
from typing import Any

import pyarrow as pa

from distmodels.errors import UserError
from distmodels.evaluation.scores import Score
from distmodels.matrices.documents import Documents
from distmodels.models.bayes.infer import labels_of


def _key(label: Any) -> str:
    """The label 1 is an integer in Parquet, text in a CSV file, and 1.0 from pandas when some labels are missing."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


class LabelTally:
    """Unlabelled documents are not covered. One of a class that the model never saw counts as wrong."""

    def __init__(self, model: Any) -> None:
        self._model, self._n_docs = model, 0
        self._true: Counter[str] = Counter()
        self._predicted: Counter[str] = Counter()
        self._right: Counter[str] = Counter()

    def add(self, documents: Documents, rows: pa.Table) -> None:
        self._n_docs += len(rows)
        pairs = Counter(
            zip(labels_of(rows).to_pylist(), self._model.infer(documents)["label"].to_pylist(), strict=True)
        )
        for (true, predicted), count in pairs.items():
            if true is not None:
                self._true[_key(true)] += count
                self._predicted[_key(predicted)] += count
                self._right[_key(true)] += count * (_key(true) == _key(predicted))

    def scores(self, test: str) -> list[Score]:
        known, n_labelled = list(map(_key, self._model.labels)), self._true.total()
        if n_labelled and not self._true.keys() & known:
            raise UserError(
                f"No label in {test} ({', '.join(list(self._true)[:3])}) is one that {self._model.name} learned "
                f"({', '.join(known[:3])}). Check --label-column."
            )
        f1s = [2 * self._right[label] / count for label, count in (self._true + self._predicted).items()]
        figures = {
            "accuracy": self._right.total() / n_labelled if n_labelled else None,
            "macro_f1": sum(f1s) / len(f1s) if f1s else None,
        }
        return [Score(test, name, self._model.name, value, n_labelled, self._n_docs) for name, value in figures.items()]
