"""The document-term matrix under a weighting, as files of row blocks."""

from dataclasses import dataclass

import numpy as np

from distmodels.cluster.graph import Call, tree_reduce
from distmodels.cluster.session import Cluster
from distmodels.kernels.sparse import add_column_sums
from distmodels.matrices.corpus import CorpusMatrices
from distmodels.matrices.settings import Weighting
from distmodels.matrices.weighting import entropy_sums, term_weights, weigh
from distmodels.storage.arrays import Arrays, load_arrays, save_arrays
from distmodels.storage.location import Location


@dataclass(frozen=True)
class WeightedDtm:
    files: list[Location]
    column_sums: np.ndarray
    sum_of_squares: float


def _total(cluster: Cluster, parts: list[Call]) -> np.ndarray:
    return cluster.compute([Call(sum, tree_reduce(sum, parts))])[0]


def _entropy(file: Location, n_terms: int) -> np.ndarray:
    return entropy_sums(load_arrays(file), n_terms)


def corpus_weights(cluster: Cluster, corpus: CorpusMatrices, scheme: Weighting) -> Arrays:
    """The `term_weights` of the corpus's document-term matrix."""
    dtm = corpus.dtm
    terms = corpus.vocabulary.take(dtm.positions)
    entropy = None
    if scheme == "logentropy":
        entropy = _total(cluster, [Call(_entropy, file, dtm.n_terms) for file in dtm.files])
    return term_weights(scheme, dtm.n_docs, terms.numbers("content_count"), terms.numbers("content_doc_count"), entropy)


def _weigh_block(source: Location, target: Location, scheme: Weighting, weights: Arrays) -> np.ndarray:
    """Returns the column sums, then the sum of squares."""
    rows = weigh(load_arrays(source), scheme, weights)
    save_arrays(target, rows)
    sums, every_row = np.zeros(len(weights["term_factors"]) + 1), np.ones(len(rows["indptr"]) - 1, bool)
    sums[-1] = add_column_sums(rows["indptr"], rows["indices"], rows["values"], every_row, sums)
    return sums


def weigh_dtm(
    cluster: Cluster, corpus: CorpusMatrices, scheme: Weighting, weights: Arrays, folder: Location
) -> WeightedDtm:
    files = [folder / file.name for file in corpus.dtm.files]
    shared = cluster.share(weights)
    sums = _total(
        cluster, [Call(_weigh_block, *pair, scheme, shared) for pair in zip(corpus.dtm.files, files, strict=True)]
    )
    return WeightedDtm(files, sums[:-1], float(sums[-1]))
