"""Training one model into a version, through the cache."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from xxhash import xxh3_64

from distmodels.errors import DamagedCacheError, DistmodelsError
from distmodels.linalg.alignment import rotate, rotation_onto
from distmodels.models import registry
from distmodels.models.base import WordModel
from distmodels.models.stored import FILES_AT_ONCE, save_model
from distmodels.models.training import Fitted, Training
from distmodels.storage.cache import Entry
from distmodels.storage.location import Location

MODEL_FILES = "model"


def _checksum(location: Location) -> str:
    hasher = xxh3_64()
    with location.open() as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def _refuse_non_finite(name: str, fitted: Fitted) -> None:
    floats = [array for array in fitted.state.values() if array.dtype.kind == "f"]
    try:
        json.dumps(fitted.info, allow_nan=False)
        is_finite = all(np.isfinite([array.min(initial=0), array.max(initial=0)]).all() for array in floats)
    except ValueError:
        is_finite = False
    if not is_finite:
        raise DistmodelsError(
            f"{name} diverged to NaN or infinity, so nothing was published. If you raised its learning rate, lower it."
        )


def fit_model(training: Training) -> dict[str, str]:
    """Write the model's files to `training.output`. Returns their checksums."""
    name, settings, version = training.name, training.settings, training.version
    fitted = registry.module_of(name, "fit").fit(training)
    _refuse_non_finite(name, fitted)
    model = version.assemble(name, version.folder.name, settings, fitted.state, fitted.info, settings.builds_on())
    if training.is_warm and isinstance(model, WordModel) and model.rotates:
        here, there = training.shared_terms(fitted.state["positions"])
        earlier = training.previous.vectors
        if model.vectors.shape[1] == earlier.shape[1]:
            rotate(model.vectors, rotation_onto(model.vectors, earlier, here, there))
    save_model(model, training.output)
    if training.previous is not None and isinstance(model, WordModel):  # the two are about to be compared
        version.keep_vectors(name, np.ascontiguousarray(model.vectors, np.float32))
    training.scratch.remove()
    files = training.output.files()
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        return dict(zip(files, pool.map(_checksum, (training.output / file for file in files)), strict=True))


def install_model(entry: Entry, target: Location, verify: bool) -> None:
    """Put a cached model's files into a version. Those of an earlier run are verified first."""
    target.remove()
    for name, checksum in entry.facts.items():
        source = entry.folder / f"{MODEL_FILES}/{name}"
        if verify and not (source.exists() and _checksum(source) == checksum):
            raise DamagedCacheError(source.url)
        source.copy_to(target / name)
