"""The matrix is stored with a row for each context, so that the SVD's right singular vectors are the words'."""

import numpy as np

from distmodels.cluster.graph import Call
from distmodels.kernels.lanes import aligned_copy, aligned_zeros
from distmodels.kernels.ppmi import keep_positive_pmi
from distmodels.kernels.sparse import add_product
from distmodels.linalg.svd import RowBlocks
from distmodels.matrices.tiles import Tiling
from distmodels.models.decomposing import decompose
from distmodels.models.ppmi.settings import PpmiSettings
from distmodels.models.training import Fitted, Training, word_vectors
from distmodels.storage.arrays import Arrays, load_arrays, save_arrays
from distmodels.storage.location import Location


def _weigh_block(
    source: Location, block: int, tiling: Tiling, totals: np.ndarray, smoothing: float, target: Location
) -> int:
    rows = tiling.rows(source, block)
    present = np.where(totals > 0, totals, 1)
    context_factors = (totals**smoothing).sum() / present[block :: tiling.n_blocks] ** smoothing
    keep_positive_pmi(rows["indptr"], rows["indices"], rows["weights"], context_factors, 1 / present)
    n_cells = int(rows["indptr"][-1])
    values = np.log(rows["weights"][:n_cells])
    save_arrays(target, {"indptr": rows["indptr"], "indices": rows["indices"][:n_cells], "values": values})
    return n_cells


def _project_block(source: Location | Arrays, words: np.ndarray) -> np.ndarray:
    rows, dense = load_arrays(source), aligned_copy(words)
    result = aligned_zeros((len(rows["indptr"]) - 1, dense.shape[1]))
    add_product(rows["indptr"], rows["indices"], rows["values"], dense, result)
    return np.ascontiguousarray(result[:, : words.shape[1]])


def fit(training: Training[PpmiSettings]) -> Fitted:
    cluster, settings, matrix = training.cluster, training.settings, training.corpus.cooccurrence
    matrix.require_pairs(training.name)
    files, totals = [training.scratch / f"ppmi/{file.name}" for file in matrix.files], cluster.share(matrix.totals)
    block_cells = cluster.compute(
        [
            Call(_weigh_block, matrix.files[block], block, matrix.tiling, totals, settings.smoothing, file)
            for block, file in enumerate(files)
        ]
    )
    earlier = training.previous.state["word_basis"] if training.is_warm else None
    blocks = RowBlocks(cluster.resident(files, 8 * sum(block_cells)), block_cells, matrix.n_terms)
    found, info = decompose(training, blocks, matrix.positions, earlier)
    values, contexts = found.values.astype(np.float32), np.zeros_like(found.vectors)
    if settings.vectors != "row":
        for block, part in enumerate(cluster.map(_project_block, blocks.sources, cluster.share(found.vectors))):
            contexts[block :: len(files)] = part / values
    scales = values**settings.power
    state = {
        "positions": matrix.positions,
        "vectors": word_vectors(found.vectors * scales, contexts * scales, settings),
        "word_basis": found.vectors,
        "singular_values": found.values,
    }
    return Fitted(state, info)
