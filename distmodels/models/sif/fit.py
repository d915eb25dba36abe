"""The common directions are eigenvectors of the weighted means' Gram matrix, which is small and adds up by shard."""

import numpy as np
import pyarrow as pa

from distmodels.cluster.graph import Call, tree_reduce
from distmodels.errors import UserError
from distmodels.matrices.documents import Documents
from distmodels.matrices.shards import Shard
from distmodels.models.packing import packed
from distmodels.models.sif.infer import Sif
from distmodels.models.sif.pretrained import VectorFile
from distmodels.models.sif.settings import SifSettings
from distmodels.models.stored import StoredModels
from distmodels.models.training import Fitted, Training
from distmodels.storage.arrays import Arrays, load_arrays, save_arrays
from distmodels.storage.location import Location

_ROUNDING = 1e-10  # an eigenvalue this far below the first is float32's rounding


def _from_file(training: Training[SifSettings]) -> tuple[Arrays, np.ndarray]:
    """The file's part of the state, and how often the corpus has each of its vectors' words."""
    corpus, settings = training.corpus, training.settings
    terms, counts = corpus.vocabulary.terms.to_pylist(), corpus.vocabulary.numbers("word_count")
    row_of, vectors = VectorFile(settings).read(set(terms), corpus.settings.text.lowercase)
    rows = np.array([row_of.get(term, -1) for term in terms])
    positions = np.flatnonzero((rows >= 0) & (counts > 0))
    if not len(positions):
        raise UserError(
            f"{settings.vectors} has a vector for none of the corpus's terms, such as {', '.join(terms[:3])}. "
            "Set sif.vectors to a file in the corpus's language, or to a word model such as swivel."
        )
    what = f"sif with {len(vectors):,} pretrained vectors"
    training.cluster.require_memory(3 * vectors.nbytes, what, "Lower sif.max_file_terms")
    state = {
        "positions": positions,
        "word_vectors": vectors,
        "spellings": packed(pa.array(list(row_of), pa.large_string())),
        "spelling_rows": np.fromiter(row_of.values(), np.uint32),
    }
    return state, np.bincount(rows[positions], counts[positions], len(vectors))


def _unfinished_model(version: Location, settings: SifSettings, state: Location) -> Sif:
    model = StoredModels(version).assemble("sif", version.name, settings, load_arrays(state), {}, settings.builds_on())
    assert isinstance(model, Sif)
    return model


def _gram(shard: Shard, model: Sif, dim: int) -> np.ndarray:
    _, means = model.weighted_means(Documents(shard.tokens(), model.analyzer, model.vocabulary))
    exact = means[:, :dim].astype(np.float64)
    return exact.T @ exact


def _common_directions(training: Training[SifSettings], state: Arrays, dim: int) -> np.ndarray:
    """At most one fewer than the means' rank, or nothing would be left of any document."""
    save_arrays(file := training.scratch / "state.arrays", state)
    model = Call(_unfinished_model, training.version.folder, training.settings, file)
    parts = [Call(_gram, shard, model, dim) for shard in training.corpus.shards]
    [gram] = training.cluster.compute([Call(sum, tree_reduce(sum, parts))])
    values, vectors = np.linalg.eigh(gram)
    rank = int(np.count_nonzero(values > _ROUNDING * values[-1]))
    directions = vectors.T[::-1][: min(training.settings.components, max(0, rank - 1))]
    return np.ascontiguousarray(directions, np.float32)


def fit(training: Training[SifSettings]) -> Fitted:
    settings, vocabulary = training.settings, training.corpus.vocabulary
    word_counts = vocabulary.numbers("word_count")
    if base := settings.builds_on():
        words = training.version[base].state
        state, dim = {"positions": words["positions"]}, words["vectors"].shape[1]
        counts = vocabulary.counts[words["positions"]]
    else:
        state, counts = _from_file(training)
        dim = state["word_vectors"].shape[1]
    n_words = word_counts.sum()
    state["weights"] = (settings.smoothing / (settings.smoothing + counts / n_words)).astype(np.float32)
    directions = _common_directions(training, state, dim) if settings.components else np.zeros((0, dim), np.float32)
    notes = []
    if len(directions) < settings.components:
        notes = [
            f"sif.components was lowered from {settings.components} to {len(directions)}, or nothing would be left."
        ]
    metrics = {"dim": dim, "coverage": float(word_counts[state["positions"]].sum() / n_words)}
    return Fitted(state | {"components": directions}, {"metrics": metrics, "notes": notes})
