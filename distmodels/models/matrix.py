"""Reading a published matrix back into memory."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from distmodels.matrices.vocabulary import Vocabulary
from distmodels.storage.location import Location
from distmodels.storage.tables import parquet_files, read_table


class LabelledMatrix(NamedTuple):
    matrix: Any  # a scipy.sparse.csr_array
    rows: list[Any]
    columns: list[str]


def positions_by_id(vocabulary: Vocabulary) -> np.ndarray:
    positions = np.zeros(vocabulary.term_ids.max() + 1, np.uint32)
    positions[vocabulary.term_ids] = np.arange(len(vocabulary))
    return positions


def read_rows(folder: Location, ids: str, values: str, columns: Vocabulary) -> tuple[pa.Table, dict[str, np.ndarray]]:
    """The folder's table, and its list columns `ids` and `values` as CSR arrays over `columns`."""
    table = pa.concat_tables(map(read_table, parquet_files(folder)))

    def flat(name: str) -> np.ndarray:
        return np.concatenate([chunk.flatten().to_numpy() for chunk in table[name].chunks])

    lengths = np.concatenate([[0], *(chunk.value_lengths().to_numpy() for chunk in table[ids].chunks)])
    indptr = np.cumsum(lengths, dtype=np.int64)
    return table, {"indptr": indptr, "indices": positions_by_id(columns)[flat(ids)], values: flat(values)}
