"""The document-term matrix under a weighting, in blocks of rows."""

from dataclasses import dataclass
from typing import Any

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
    sources: list[Any]  # for `load_arrays`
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


def _weigh_block(source: Location, scheme: Weighting, weights: Arrays) -> Arrays:
    return weigh(load_arrays(source), scheme, weights)


def _sums(rows: Arrays, n_terms: int) -> np.ndarray:
    """Those of the columns, then that of all squares."""
    sums, every_row = np.zeros(n_terms + 1), np.ones(len(rows["indptr"]) - 1, bool)
    sums[-1] = add_column_sums(rows["indptr"], rows["indices"], rows["values"], every_row, sums)
    return sums


def _save_block(source: Location, target: Location, n_terms: int, *weighting: Any) -> np.ndarray:
    save_arrays(target, rows := _weigh_block(source, *weighting))
    return _sums(rows, n_terms)


def weigh_dtm(
    cluster: Cluster, corpus: CorpusMatrices, scheme: Weighting, weights: Arrays, folder: Location
) -> WeightedDtm:
    dtm, weighting, n_bytes = corpus.dtm, (scheme, cluster.share(weights)), 8 * sum(corpus.dtm.block_cells)
    if cluster.can_hold(n_bytes):
        sources = cluster.launch([Call(_weigh_block, file, *weighting) for file in dtm.files])
        sums = _total(cluster, [Call(_sums, rows, dtm.n_terms) for rows in sources])
    else:
        targets = {file: folder / file.name for file in dtm.files}
        sums = _total(cluster, [Call(_save_block, *pair, dtm.n_terms, *weighting) for pair in targets.items()])
        sources = cluster.resident(list(targets.values()), n_bytes)
    return WeightedDtm(sources, sums[:-1], float(sums[-1]))
