"""A document's score for a class is the class's bias plus its term counts times the class's term weights."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from distmodels.models.base import DocumentModel, highest
from distmodels.models.bayes.settings import BayesSettings
from distmodels.models.groups import telling_scores
from distmodels.models.packing import unpacked

if TYPE_CHECKING:
    from distmodels.matrices.documents import Documents

_SCORES_AT_ONCE = 1 << 20


def labels_of(rows: pa.Table) -> pa.Array:
    """A corpus's labels. NaN and the empty string are how pandas and CSV files say null, so they become null."""
    import pyarrow.compute as pc

    from distmodels.storage.columns import LABEL

    labels = rows[LABEL].combine_chunks()
    if labels.type in (pa.string(), pa.large_string()):
        return pc.if_else(pc.equal(labels, ""), None, labels)
    return pc.if_else(labels.is_nan(), None, labels) if pa.types.is_floating(labels.type) else labels


class Classifier:
    """Made from `term_counts`, which is (n_classes, n_terms), and each class's number of documents."""

    def __init__(self, term_counts: np.ndarray, doc_counts: np.ndarray, settings: BayesSettings) -> None:
        from distmodels.kernels.lanes import aligned_copy

        is_complement = settings.method == "complement"
        weights = (term_counts.sum(axis=0) - term_counts if is_complement else term_counts) + settings.alpha
        weights /= weights.sum(axis=1, keepdims=True)
        np.log(weights, out=weights)
        if is_complement:
            weights *= -1
            self._bias = np.zeros(len(doc_counts))
        else:
            with np.errstate(divide="ignore"):  # every document of a class may be held out
                self._bias = np.log(doc_counts / doc_counts.sum())
        self._weights = aligned_copy(weights.T)

    def probabilities(self, rows: dict[str, np.ndarray], start: int = 0, stop: int | None = None) -> np.ndarray:
        """(n_rows, n_classes), for a range of the CSR rows."""
        from distmodels.kernels.lanes import aligned_zeros
        from distmodels.kernels.sparse import add_product

        indptr = rows["indptr"][start : None if stop is None else stop + 1]
        sums = aligned_zeros((len(indptr) - 1, self._weights.shape[1]), np.float64)
        add_product(indptr, rows["indices"], rows["counts"], self._weights, sums)
        scores = sums[:, : len(self._bias)] + self._bias
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, rows: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest class, and its probability."""
        n_rows, step = len(rows["indptr"]) - 1, _SCORES_AT_ONCE // self._weights.shape[1]
        classes, probabilities = np.empty(n_rows, np.int64), np.empty(n_rows)
        for start in range(0, n_rows, step):
            block = self.probabilities(rows, start, start + step)
            classes[start : start + step] = block.argmax(axis=1)
            probabilities[start : start + step] = block.max(axis=1)
        return classes, probabilities


class Bayes(DocumentModel):
    answer_column: ClassVar[str] = "label"

    @cached_property
    def _labels(self) -> pa.Array:
        return unpacked(self.state["labels"])

    @property
    def labels(self) -> list[Any]:
        """The classes in ascending order, which is that of `predict_proba`'s columns."""
        return self._labels.to_pylist()

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier(self.state["term_counts"], self.state["doc_counts"], self.settings)

    def infer(self, documents: "Documents") -> dict[str, Any]:
        from distmodels.matrices.documents import row_sums

        rows = documents.counts(self.state["positions"])
        classes, probabilities = self._classifier.predict(rows)
        return {
            "n_tokens": row_sums(rows["indptr"], rows["counts"]),
            "label": self._labels.take(classes),
            "probability": probabilities,
        }

    def predict_proba(self, texts: Iterable[Any]) -> np.ndarray:
        """(n_texts, len(labels))"""
        return self._classifier.probabilities(self.read(texts).counts(self.state["positions"]))

    def classes(self, n_terms: int = 10) -> list[dict[str, Any]]:
        """Each class's most telling terms, and its scores on its `support` held-out documents. None: undefined."""
        term_counts, n_classes = self.state["term_counts"], len(self._labels)
        confusion = (
            np.array(self.info["confusion"]["counts"]) if "confusion" in self.info else np.zeros((n_classes, n_classes))
        )
        totals, classes = term_counts.sum(axis=0), []
        for number, label in enumerate(self.labels):
            n_right, n_true, n_predicted = (
                confusion[number, number],
                confusion[number].sum(),
                confusion[:, number].sum(),
            )
            top = highest(telling_scores(term_counts[number], totals, 0.5), n_terms)
            classes.append(
                {
                    "label": label,
                    "documents": int(self.state["doc_counts"][number]),
                    "precision": _ratio(n_right, n_predicted),
                    "recall": _ratio(n_right, n_true),
                    "f1": _ratio(2 * n_right, n_true + n_predicted),
                    "support": int(n_true),
                    "top_terms": [self.terms[row] for row in top],
                }
            )
        return classes

    def tables(self) -> dict[str, pa.Table]:
        scores = [(name, pa.float64()) for name in ("precision", "recall", "f1")]
        fields = [("label", self._labels.type), ("documents", pa.int64()), *scores, ("support", pa.int64())]
        schema = pa.schema([*fields, ("top_terms", pa.list_(pa.string()))])
        return {"classes": pa.Table.from_pylist(self.classes(20), schema)}

    def highlights(self) -> list[str]:
        metrics = self.metrics
        headline = f"{metrics['classes']} classes from {metrics['labelled_documents']:,} labelled documents"
        if "accuracy" in metrics:
            headline += f"; {metrics['accuracy']:.1%} right on {metrics['held_out_documents']:,} held out"
        largest = sorted(self.classes(6), key=lambda entry: -entry["documents"])[:3]
        return [headline, *(f"{entry['label']}: {', '.join(entry['top_terms'])}" for entry in largest)]


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


MODEL = Bayes
