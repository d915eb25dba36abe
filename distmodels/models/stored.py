"""A model's files: words.parquet, its own tables, and state/ with the other arrays and the facts."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from distmodels.matrices.vocabulary import Vocabulary
from distmodels.models import registry
from distmodels.models.base import Model
from distmodels.storage.arrays import Arrays
from distmodels.storage.location import Location
from distmodels.storage.published import opened, read_json
from distmodels.storage.tables import VERSION_KEY, read_table, read_vectors, vector_column, write_table
from distmodels.text.analyzer import Analyzer

VOCABULARY_COLUMNS = ["term_id", "term", "count", "doc_count"]
FILES_AT_ONCE = 4
_ROWS_AT_ONCE = 1024


def _state_folder(folder: Location, name: str) -> Location:
    """A matrix's Parquet files lie directly in its folder, and readers of a folder skip only names with _ or a dot."""
    return folder / ("_state" if name in registry.MATRICES else "state")


class _StoredState(Mapping[str, np.ndarray]):
    """Reads an array when it is first used: a query needs few of those that a warm start does."""

    def __init__(self, folder: Location, model_name: str, names: list[str], at_hand: Arrays) -> None:
        self._folder, self._arrays, self._names = folder, _state_folder(folder, model_name), names
        self._loaded = at_hand

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(name)
        if name not in self._loaded:
            if name == "vectors":
                self._loaded[name] = read_vectors(self._folder / "words.parquet")
            else:
                with opened(self._arrays / f"{name}.npy") as file:
                    self._loaded[name] = np.load(file, allow_pickle=False)
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def stream_state(folder: Location, name: str) -> Iterator[tuple[int, np.ndarray]]:
    """A matrix of a model's state in small blocks, each with the number of its first row."""
    with opened(_state_folder(folder, folder.name) / f"{name}.npy") as file:
        npy.read_magic(file)
        (n_rows, width), _, dtype = npy.read_array_header_1_0(file)
        for first in range(0, n_rows, _ROWS_AT_ONCE):
            shape = min(_ROWS_AT_ONCE, n_rows - first), width
            yield first, np.frombuffer(file.read(shape[0] * width * dtype.itemsize), dtype).reshape(shape)


def _save_array(location: Location, array: np.ndarray) -> None:
    with location.writing() as file:
        np.save(file, array, allow_pickle=False)


def save_model(model: Model, folder: Location) -> None:
    metadata, state = {VERSION_KEY: model.version}, _state_folder(folder, model.name)
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        writes = []
        if "vectors" in model.state:
            words = model.own_vocabulary.table.select(["term_id", "term"])
            words = words.append_column("vector", vector_column(model.state["vectors"]))
            writes.append(pool.submit(write_table, folder / "words.parquet", words, metadata))
        arrays = {name: array for name, array in model.state.items() if name != "vectors"}
        writes += [pool.submit(_save_array, state / f"{name}.npy", array) for name, array in arrays.items()]
        for name, table in model.tables().items():
            write_table(folder / f"{name}.parquet", table, metadata)
        for write in writes:
            write.result()
    description = {
        "version": model.version,
        "settings": model.settings.model_dump(mode="json"),
        "builds_on": model.base.name if model.base else None,
        "arrays": list(model.state),
        "info": model.info,
    }
    (state / "model.json").write_json(description)


class StoredModels:
    """The models in a version's folder, which need not have its manifest yet."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self._loaded: dict[str, Model] = {}
        self._at_hand: dict[str, Arrays] = {}

    def keep_vectors(self, name: str, vectors: np.ndarray) -> None:
        """Of a model that has just been trained, so that they need not be read back."""
        self._at_hand[name] = {"vectors": vectors}

    def save_shared(self, vocabulary: Vocabulary, analyzer: Analyzer) -> None:
        """Write what all of the version's models have in common."""
        table = vocabulary.table.select(VOCABULARY_COLUMNS)
        table = table.set_column(1, "term", table["term"].cast(pa.string()))
        write_table(self.folder / "vocabulary.parquet", table, {VERSION_KEY: self.folder.name})
        (self.folder / "analyzer.json").write_json(analyzer.to_json())

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(read_table(self.folder / "vocabulary.parquet"))

    @cached_property
    def analyzer(self) -> Analyzer:
        return Analyzer.from_json(read_json(self.folder / "analyzer.json"))

    def assemble(
        self, name: str, version: str, settings: Any, state: Mapping[str, np.ndarray], info: Any, builds_on: str | None
    ) -> Model:
        base = self[builds_on] if builds_on else None
        kind = registry.module_of(name, "infer").MODEL
        return kind(name, version, self.folder / name, settings, state, info, self.vocabulary, self.analyzer, base)

    def __getitem__(self, name: str) -> Model:
        if name not in self._loaded:
            stored = read_json(_state_folder(self.folder / name, name) / "model.json")
            settings = registry.settings_class(name).model_validate_json(json.dumps(stored["settings"]))
            state = _StoredState(self.folder / name, name, stored["arrays"], self._at_hand.pop(name, {}))
            self._loaded[name] = self.assemble(
                name, stored["version"], settings, state, stored["info"], stored["builds_on"]
            )
        return self._loaded[name]


def load_model(folder: Location, name: str) -> Any:
    """For workers, which read a model from storage rather than have the client send it."""
    return StoredModels(folder)[name]
