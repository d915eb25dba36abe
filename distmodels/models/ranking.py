"""Finding the best of a model's stored documents. They are streamed, so memory does not follow their number."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from distmodels.errors import UserError
from distmodels.linalg.alignment import unit_rows
from distmodels.models.base import Model, highest
from distmodels.storage.location import Location
from distmodels.storage.tables import numbers, parquet_files, stream_batches, vector_matrix


class Ranked(NamedTuple):
    id: Any
    score: float
    file: Location
    row: int


def document_files(model: Model) -> list[Location]:
    return parquet_files(model.folder / "documents")


def _batches(
    files: Sequence[Location], columns: list[str], max_rows: int | None = None
) -> Iterator[tuple[Location, int, pa.RecordBatch]]:
    for file in files:
        first_row = 0
        for batch in islice(stream_batches(file, columns, max_rows), max_rows and 1):
            yield file, first_row, batch
            first_row += len(batch)


def best_documents(
    files: Sequence[Location],
    scores_of: Callable[[np.ndarray], np.ndarray],
    n_questions: int,
    n: int,
    max_rows: int | None = None,
) -> list[list[Ranked]]:
    """For each question, the `n` best documents. `scores_of` turns vectors into (n_documents, n_questions).

    A document in which the model knew no term is never an answer. The earlier wins a tie.
    `max_rows` limits how far each file is read.
    """
    best: list[list[Ranked]] = [[] for _ in range(n_questions)]
    for file, first_row, batch in _batches(files, ["id", "n_tokens", "vector"], max_rows):
        has_terms, ids = numbers(batch["n_tokens"]) > 0, batch["id"]
        for found, scores in zip(best, scores_of(vector_matrix(batch["vector"])).T, strict=True):
            to_beat = found[-1].score if found and len(found) == n else -np.inf
            rows = highest(np.where(has_terms & (scores > to_beat), scores, -np.inf), n).tolist()
            found += [Ranked(ids[row].as_py(), float(scores[row]), file, first_row + row) for row in rows]
            found.sort(key=lambda document: -document.score)
            del found[n:]
    return best


def nearest_documents(model: Model, vector: np.ndarray, n: int) -> list[Ranked]:
    direction = unit_rows(vector[None]).T
    return best_documents(document_files(model), lambda rows: (unit_rows(rows) @ direction).clip(-1, 1), 1, n)[0]


def _find(model: Model, wanted: Any) -> tuple[Location, int]:
    """By its id, or by the way that the id is printed, since a command line has only text."""
    for file, first_row, batch in _batches(document_files(model), ["id"]):
        for row, found in enumerate(batch["id"].to_pylist()):
            if found == wanted or str(found) == wanted:
                return file, first_row + row
    raise UserError(f'{model.name} has no document with the id "{wanted}". To look for a text, give it as the query.')


def documents_like(model: Model, wanted: Any, n: int) -> list[Ranked]:
    """The nearest to the stored document with this id, without itself."""
    file, row = _find(model, wanted)
    stored = next(
        batch.slice(row - first_row, 1)
        for _, first_row, batch in _batches([file], ["n_tokens", "vector"])
        if row < first_row + len(batch)
    )
    if not stored["n_tokens"][0].as_py():
        raise UserError(f'Document "{wanted}" has no term that {model.name} knows, so nothing is like it.')
    found = nearest_documents(model, vector_matrix(stored["vector"])[0], n + 1)
    return [document for document in found if (document.file, document.row) != (file, row)][:n]
