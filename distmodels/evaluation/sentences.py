"""Semantic textual similarity: how well the cosine of two sentences follows people's scores."""

from collections.abc import Sequence

import numpy as np

from distmodels.evaluation.files import Pair
from distmodels.evaluation.scores import Score, spearman
from distmodels.linalg.alignment import unit_rows
from distmodels.matrices.documents import Documents, as_scipy, row_sums
from distmodels.models.base import DocumentModel, Model


def _vectors(model: Model, documents: Documents) -> tuple[np.ndarray, np.ndarray]:
    """A direction for each text, and how many known terms it has. Word vectors alone give their plain mean."""
    if isinstance(model, DocumentModel):
        answer = model.infer(documents)
        return unit_rows(answer["vector"]), np.asarray(answer["n_tokens"])
    rows = documents.counts(model.state["positions"])
    sums = as_scipy(rows, len(model.terms)).astype(np.float32) @ model.state["vectors"]
    return unit_rows(sums), row_sums(rows["indptr"], rows["counts"])


def sentence_similarity(models: Sequence[Model], test: str, pairs: Sequence[Pair]) -> list[Score]:
    """A pair is covered if every model knows a term of each sentence."""
    documents = models[0].read([sentence for pair in pairs for sentence in pair[:2]])
    cosines, is_covered = {}, np.ones(len(pairs), bool)
    for model in models:
        unit, n_tokens = _vectors(model, documents)
        cosines[model.name] = np.einsum("ij,ij->i", unit[::2], unit[1::2])
        is_covered &= (n_tokens.reshape(-1, 2) > 0).all(axis=1)
    judged = np.array([pair[2] for pair in pairs])[is_covered]
    return [
        Score(test, "spearman", name, spearman(found[is_covered], judged), len(judged), len(pairs))
        for name, found in cosines.items()
    ]
