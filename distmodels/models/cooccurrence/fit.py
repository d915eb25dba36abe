from typing import Any

import numpy as np
import pyarrow as pa

from distmodels.cluster.graph import Call
from distmodels.kernels.counting import look_up
from distmodels.matrices.tiles import Tiling
from distmodels.models.training import Fitted, Training
from distmodels.storage.location import Location
from distmodels.storage.tables import VERSION_KEY, list_column, write_table


def _publish_block(
    source: Location, block: int, tiling: Tiling, term_ids: np.ndarray, folder: Location, version: str
) -> None:
    rows = tiling.rows(source, block)
    columns = {
        "term_id": term_ids[block :: tiling.n_blocks],
        "context_ids": list_column(rows["indptr"], look_up(term_ids, rows["indices"])),
        "weights": list_column(rows["indptr"], rows["weights"]),
    }
    write_table(folder / f"part-{block:05d}.parquet", pa.table(columns), {VERSION_KEY: version})


def fit(training: Training[Any]) -> Fitted:
    matrix, version = training.corpus.cooccurrence, training.version
    term_ids = training.cluster.share(version.vocabulary.term_ids[matrix.positions])
    training.cluster.compute(
        [
            Call(_publish_block, file, block, matrix.tiling, term_ids, training.output, version.folder.name)
            for block, file in enumerate(matrix.files)
        ]
    )
    return Fitted({"positions": matrix.positions}, {"metrics": {"cells": sum(matrix.block_cells)}})
