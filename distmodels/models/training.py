"""What a model's `fit` is given, and what it returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from distmodels.cluster.graph import Call
from distmodels.cluster.session import Cluster
from distmodels.matrices.corpus import CorpusMatrices
from distmodels.models.settings import ModelSettings, WordVectorSettings
from distmodels.models.stored import StoredModels, load_model
from distmodels.storage.location import Location

SIDES = ("rows", "columns")  # a word model's two sets of vectors, as its state names them


@dataclass(frozen=True)
class Training[SettingsType: ModelSettings]:
    name: str
    settings: SettingsType
    run_seed: int
    cluster: Cluster
    corpus: CorpusMatrices
    version: StoredModels  # the one being written: its vocabulary has term ids, and earlier models are in it
    scratch: Location  # for work files and checkpoints; it survives a crash, and goes when `fit` returns
    output: Location  # becomes the model's published folder
    previous: Any = None  # the current version's model of this name, whose topic or cluster ids are worth keeping
    is_warm: bool = False  # only the corpus has changed since `previous`, so start from it
    changed_share: float = 1.0  # tokens in files added, changed or removed since `previous`, over all tokens now
    first_free_id: int = 0  # no version has ever used this topic or cluster id, or a higher one

    def seed(self, *labels: Any) -> int:
        """A 63-bit seed for one use, such as ("shuffle", epoch). It never depends on the workers."""
        return xxh3_64_intdigest(repr((self.run_seed, self.name, *labels)).encode()) >> 1

    def base_on_workers(self) -> Call:
        """The model that this one builds on, for tasks."""
        return Call(load_model, self.version.folder, self.settings.builds_on())

    def term_ids(self, positions: np.ndarray) -> np.ndarray:
        return self.version.vocabulary.term_ids[positions]

    def shared_terms(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `positions` the previous model has too, in order, and its rows for them."""
        return self.version.vocabulary.take(positions).shared_with(self.previous.own_vocabulary)


@dataclass
class Fitted:
    """`state` must hold "positions", and for a word model "vectors". Ids for topics or clusters go in "ids".

    `info` is JSON. The pipeline knows "metrics" (a flat dict), "history" (rows) and "notes" (lines for the user).
    """

    state: dict[str, np.ndarray]
    info: dict[str, Any] = field(default_factory=dict)


def word_vectors(rows: np.ndarray, columns: np.ndarray, settings: WordVectorSettings) -> np.ndarray:
    if settings.vectors == "concat":
        return np.hstack([rows, columns])
    return rows + columns if settings.vectors == "sum" else rows.copy()
