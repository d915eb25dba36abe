import numpy as np

from distmodels.linalg.alignment import rotation_onto
from distmodels.linalg.svd import RowBlocks
from distmodels.matrices.weighted import corpus_weights, weigh_dtm
from distmodels.models.decomposing import decompose
from distmodels.models.lsa.settings import LsaSettings
from distmodels.models.training import Fitted, Training


def fit(training: Training[LsaSettings]) -> Fitted:
    cluster, corpus, scheme = training.cluster, training.corpus, training.settings.weighting
    dtm = corpus.dtm
    weights = corpus_weights(cluster, corpus, scheme)
    weighted = weigh_dtm(cluster, corpus, scheme, weights, training.scratch / "weighted")
    earlier = training.previous.vectors if training.is_warm else None
    blocks = RowBlocks(weighted.sources, dtm.block_cells, dtm.n_terms)
    found, info = decompose(training, blocks, dtm.positions, earlier)

    means = weighted.column_sums / dtm.n_docs
    variances = (found.values**2 / dtm.n_docs - (means.astype(np.float32) @ found.vectors) ** 2).clip(0)
    mean_square = weighted.sum_of_squares / dtm.n_docs
    total_variance = mean_square - means @ means
    ratios = variances / total_variance if total_variance > 1e-6 * mean_square else np.zeros_like(variances)
    info["metrics"]["explained_variance"] = float(ratios.sum())

    vectors = np.multiply(found.vectors, found.values.astype(np.float32), out=found.vectors)
    state = weights | {
        "positions": dtm.positions,
        "vectors": vectors,
        "singular_values": found.values,
        "explained_variance_ratio": ratios,
    }
    if training.is_warm:
        here, there = training.shared_terms(dtm.positions)
        state["rotation"] = rotation_onto(vectors, training.previous.vectors, here, there)
    return Fitted(state, info)
