"""A classifier against a corpus's own labels."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from distmodels.errors import UserError
from distmodels.evaluation.scores import Score
from distmodels.matrices.documents import Documents
from distmodels.models.bayes.infer import labels_of


def _key(label: Any) -> str:
    """The label 1 is an integer in Parquet, text in a CSV file, and 1.0 from pandas when some labels are missing."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def label_scores(bayes: Any, test: str, batches: Iterable[tuple[Documents, pa.Table]]) -> list[Score]:
    """Unlabelled documents are not covered. One of a class that the model never saw counts as wrong."""
    pairs: Counter[tuple[Any, Any]] = Counter()
    for documents, rows in batches:
        labels = labels_of(bayes.analyzer.cleaned_rows(rows))  # redacted as they were in training
        pairs.update(zip(labels.to_pylist(), bayes.infer(documents)["label"].to_pylist(), strict=True))
    true, predicted, right = Counter[str](), Counter[str](), Counter[str]()
    for (label, answer), count in pairs.items():
        if label is not None:
            true[_key(label)] += count
            predicted[_key(answer)] += count
            right[_key(label)] += count * (_key(label) == _key(answer))
    known = list(map(_key, bayes.labels))
    if true and not true.keys() & known:
        raise UserError(
            f"No label in {test} ({', '.join(list(true)[:3])}) is one that {bayes.name} learned "
            f"({', '.join(known[:3])}). Check --label-column."
        )
    f1s = [2 * right[label] / count for label, count in (true + predicted).items()]
    figures = {
        "accuracy": right.total() / true.total() if true else None,
        "macro_f1": sum(f1s) / len(f1s) if true else None,
    }
    return [Score(test, name, bayes.name, figure, true.total(), pairs.total()) for name, figure in figures.items()]
