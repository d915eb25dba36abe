"""Scoring two versions of a model on the same held-out documents, over the terms that both know."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from distmodels.linalg.alignment import unit_rows
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.models.base import WordModel

_LEAST_DOCS = 8


@dataclass(frozen=True)
class _Bags:
    """Documents end to end: each token's document, and its term id. A document's ids are in order."""

    owners: np.ndarray
    term_ids: np.ndarray
    n_docs: int

    def where(self, keep: np.ndarray) -> _Bags:
        return _Bags(self.owners[keep], self.term_ids[keep], self.n_docs)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.bincount(self.owners, minlength=self.n_docs)

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.lengths))

    @cached_property
    def distinct(self) -> _Bags:
        return self.where((np.diff(self.term_ids, prepend=-1) != 0) | (np.diff(self.owners, prepend=-1) != 0))

    @cached_property
    def halves(self) -> tuple[_Bags, _Bags]:
        is_odd = (np.arange(len(self.owners)) - self.offsets[self.owners]) % 2 == 1
        return self.where(~is_odd), self.where(is_odd)

    @cached_property
    def half_averages(self) -> tuple[np.ndarray, list[sp.csr_array]]:
        """The terms that occur, and for each half of the distinct ones a matrix that averages their vectors."""
        occurs = np.bincount(self.term_ids) > 0
        columns, shape = np.cumsum(occurs) - 1, (self.n_docs, np.count_nonzero(occurs))
        averages = []
        for half in self.distinct.halves:
            weights = (1 / half.lengths[half.owners]).astype(np.float32)
            averages.append(sp.csr_array((weights, columns[half.term_ids], half.offsets), shape))
        return np.flatnonzero(occurs), averages

    def spelled(self, vocabulary: Vocabulary) -> pa.Array:
        return pa.LargeListArray.from_arrays(self.offsets, vocabulary.terms.take(vocabulary.find_ids(self.term_ids)))


def _completion(model: Any, bags: _Bags, shared: np.ndarray) -> np.ndarray:
    """The mean log-probability of every other token, given the rest."""
    seen, unseen = bags.halves
    rows = model.own_vocabulary.find_ids
    mixtures = model.transform(seen.spelled(model.vocabulary)) / model.vectors[rows(shared)].sum(axis=0).clip(1e-30)
    chances = np.einsum("ij,ij->i", model.vectors[rows(unseen.term_ids)], mixtures[unseen.owners])
    return np.bincount(unseen.owners, np.log(chances + 1e-30)) / unseen.lengths


def _matching(model: WordModel, bags: _Bags) -> np.ndarray:
    """How surely half of a document's terms point to its other half among all others: 0 by chance, 1 at best.

    The halves share no term, so vectors that mean nothing cannot match by spelling.
    """
    term_ids, averages = bags.half_averages
    vectors = unit_rows(model.vectors[model.own_vocabulary.find_ids(term_ids)])
    directions = [unit_rows(means - means.mean(axis=0)) for means in (average @ vectors for average in averages)]
    cosines = directions[0] @ directions[1].T
    return np.sign(cosines.diagonal()[:, None] - cosines).sum(axis=1) / (bags.n_docs - 1)


def _accuracy(model: Any, bags: _Bags, labels: list[str]) -> np.ndarray:
    guesses = model.infer(model.read(bags.spelled(model.vocabulary)))["label"].to_pylist()
    return np.array([str(guess) == label for guess, label in zip(guesses, labels, strict=True)], float)


def paired_scores(new: Any, old: Any, sample: pa.Table) -> list[np.ndarray]:
    """Each document's score under the two models, or nothing if too few can be scored. Higher is better."""
    shared = old.own_vocabulary.term_ids[old.own_vocabulary.shared_with(new.own_vocabulary)[0]]
    lists = sample["term_ids"].combine_chunks()
    bags = _Bags(lists.value_parent_indices().to_numpy(), lists.flatten().to_numpy(), len(lists))
    bags = bags.where(np.isin(bags.term_ids, shared))
    is_scored = bags.distinct.lengths > 1
    if new.name == "bayes":
        is_scored &= sample["label"].is_valid().to_numpy()
    if is_scored.sum() < _LEAST_DOCS:
        return []
    bags = bags.where(is_scored[bags.owners])
    bags = _Bags((np.cumsum(is_scored) - 1)[bags.owners], bags.term_ids, int(is_scored.sum()))
    if new.name == "bayes":
        return [_accuracy(model, bags, sample["label"].filter(is_scored).to_pylist()) for model in (new, old)]
    return [_completion(model, bags, shared) if new.name == "lda" else _matching(model, bags) for model in (new, old)]
