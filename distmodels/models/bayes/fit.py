"""One pass finds the classes and one counts their terms. Held-out scores come from subtracting counts."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.cluster.graph import Call, tree_reduce
from distmodels.errors import UserError
from distmodels.matrices.documents import Documents
from distmodels.matrices.held_out import LEAST_DOCS, is_held_out
from distmodels.matrices.shards import Shard
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.models.bayes.infer import Classifier, labels_of
from distmodels.models.bayes.settings import BayesSettings
from distmodels.models.groups import add_tallies, counts_by_group
from distmodels.models.packing import packed
from distmodels.models.training import Fitted, Training
from distmodels.storage.arrays import Arrays
from distmodels.text.analyzer import Analyzer

# A class's counts as a sparse row, its number of documents, and for each shard its held-out rows with their "classes".
Tally = tuple[Any, np.ndarray, list[Arrays]]
_BYTES_A_WEIGHT = 48  # the counts, those without the held-out documents, and the weights with their temporaries


def _distinct_labels(shard: Shard, limit: int) -> tuple[pa.Array, int]:
    """Just over `limit` of them at most, and the number of labelled rows."""
    labels = labels_of(shard.rows()).drop_null()
    return pa.concat_arrays([labels.unique()[: limit + 1]]), len(labels)


def _merge_labels(limit: int, parts: list[tuple[pa.Array, int]]) -> tuple[pa.Array, int]:
    distinct, sizes = zip(*parts, strict=True)
    return pa.concat_arrays(distinct).unique()[: limit + 1], sum(sizes)


def _find_labels(training: Training[BayesSettings]) -> tuple[pa.Array, int]:
    """The classes in ascending order, and the number of labelled documents."""
    limit, column = training.settings.max_classes, training.corpus.settings.input.label_column
    merge = partial(_merge_labels, limit)
    parts = [Call(_distinct_labels, shard, limit) for shard in training.corpus.shards]
    [(labels, n_labelled)] = training.cluster.compute([Call(merge, tree_reduce(merge, parts))])
    if len(labels) > limit:
        raise UserError(
            f'Column "{column}" has more than bayes.max_classes={limit:,} distinct values. Set --label-column to a '
            "column of classes, not of ids or measurements, or raise bayes.max_classes."
        )
    if len(labels) < 2:
        raise UserError(
            f'bayes needs two classes or more, but column "{column}" has {"only one" if len(labels) else "no label"}. '
            "Check --label-column, and any input.where filter."
        )
    return labels.sort(), n_labelled


def _count_shard(shard: Shard, analyzer: Analyzer, vocabulary: Vocabulary, labels: pa.Array, n_labelled: int) -> Tally:
    classes = pc.index_in(labels_of(shard.rows()), value_set=labels).fill_null(-1).to_numpy().astype(np.int64)
    documents = Documents(shard.tokens(), analyzer, vocabulary)
    rows = documents.counts(np.arange(len(vocabulary)))
    is_held = is_held_out(documents.words.document_hashes(), n_labelled) & (classes >= 0)
    lengths = np.diff(rows["indptr"])
    cells = np.flatnonzero(np.repeat(is_held, lengths))
    held_out = {
        "indptr": np.append(0, np.cumsum(lengths[is_held])),
        "indices": rows["indices"][cells],
        "counts": rows["counts"][cells],
        "classes": classes[is_held],
    }
    doc_counts = np.bincount(classes[classes >= 0], minlength=len(labels))
    return counts_by_group(rows, classes, len(labels), len(vocabulary)), doc_counts, [held_out]


def _score(parts: list[Tally], settings: BayesSettings) -> tuple[Arrays, np.ndarray]:
    """The counts over all labelled documents, and the confusion matrix of a model without the held-out ones."""
    sparse, doc_counts, held_out = add_tallies(parts)
    n_classes, n_terms = sparse.shape
    term_counts = sparse.toarray()
    other_terms, other_docs = term_counts.copy(), doc_counts.copy()
    for rows in held_out:
        np.subtract.at(
            other_terms,
            (np.repeat(rows["classes"], np.diff(rows["indptr"])), rows["indices"]),
            rows["counts"].astype(np.int64),
        )
        np.subtract.at(other_docs, rows["classes"], 1)
    confusion = np.zeros((n_classes, n_classes), np.int64)
    if other_docs.any():
        classifier = Classifier(other_terms, other_docs, settings)
        for rows in held_out:
            np.add.at(confusion, (rows["classes"], classifier.predict(rows)[0]), 1)
    return {"term_counts": term_counts, "doc_counts": doc_counts, "positions": np.arange(n_terms)}, confusion


def _describe(labels: pa.Array, n_labelled: int, confusion: np.ndarray) -> dict[str, Any]:
    metrics: dict[str, Any] = {"classes": len(labels), "labelled_documents": n_labelled}
    if not confusion.any():
        note = f"bayes has no held-out scores: they need at least {LEAST_DOCS} labelled documents with different texts."
        return {"metrics": metrics, "notes": [note]}
    either = confusion.sum(axis=0) + confusion.sum(axis=1)
    metrics |= {
        "accuracy": float(confusion.trace() / confusion.sum()),
        "macro_f1": float(np.mean(2 * confusion.diagonal()[either > 0] / either[either > 0])),
        "held_out_documents": int(confusion.sum()),
    }
    as_json = [label if isinstance(label, int) else str(label) for label in labels.to_pylist()]
    return {"metrics": metrics, "confusion": {"labels": as_json, "counts": confusion.tolist()}}


def fit(training: Training[BayesSettings]) -> Fitted:
    cluster, corpus = training.cluster, training.corpus
    labels, n_labelled = _find_labels(training)
    n_terms = len(corpus.vocabulary)
    what = f"bayes with {len(labels):,} classes on {n_terms:,} terms"
    cluster.require_memory(_BYTES_A_WEIGHT * len(labels) * n_terms, what, "Lower vocabulary.max_terms")
    shared = [cluster.share(value) for value in (corpus.analyzer, corpus.vocabulary, labels)]
    parts = [Call(_count_shard, shard, *shared, n_labelled) for shard in corpus.shards]
    [(state, confusion)] = cluster.compute([Call(_score, tree_reduce(add_tallies, parts), training.settings)])
    return Fitted(state | {"labels": packed(labels)}, _describe(labels, n_labelled, confusion))
