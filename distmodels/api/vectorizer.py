"""A run as a scikit-learn transformer."""

import os
from collections.abc import Iterable
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from distmodels.api.run import ABLE, Run
from distmodels.errors import UserError
from distmodels.storage.location import Location

if TYPE_CHECKING:
    from distmodels.api.training import ConfigSource

_MODELS = (*ABLE["document vectors"], "dtm")


def _in_memory(model: Any) -> Any:
    """A copy that reads no file, so it outlives its folder and can be sent to another process."""
    return replace(model, state=dict(model.state), base=model.base and _in_memory(model.base))


class Vectorizer(TransformerMixin, BaseEstimator):
    """Turns texts into the document vectors of `model`: lsa, lda or sif, or dtm for sparse counts.

    With `run`, which is a Run or an output folder, `fit` only loads that model and writes nothing. Without it, `fit`
    trains on the texts that it is given, under `config`, in a temporary folder.
    """

    def __init__(
        self, run: Run | str | os.PathLike[str] | None = None, model: str = "lsa", config: "ConfigSource" = None
    ) -> None:
        self.run = run
        self.model = model
        self.config = config

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        if self.model not in _MODELS:
            raise UserError(f'A Vectorizer takes {", ".join(_MODELS)}, but not "{self.model}".')
        if self.run is None:
            from distmodels.api.training import train
            from distmodels.storage.memory import text_array

            with TemporaryDirectory(prefix="distmodels-") as out:
                run = train(text_array(X), out, self.config, models=[self.model], report={"enabled": False})
                self.model_ = _in_memory(run[self.model])
        elif self.config is None:
            run = self.run if isinstance(self.run, Run) else Run(Location.of(self.run))
            self.model_ = _in_memory(run[self.model])
        else:
            raise UserError("A run is already trained, so `config` would change nothing. Give one of the two.")
        return self

    def fit_transform(self, X: Iterable[Any], y: Any = None) -> Any:
        texts = list(X) if iter(X) is X else X  # a generator can be read only once
        return self.fit(texts, y).transform(texts)

    def transform(self, X: Iterable[Any]) -> Any:
        check_is_fitted(self)
        return self.model_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if self.model_.name == "dtm":
            return np.array(self.model_.terms, object)
        numbers = self.model_.state.get("ids", range(self.model_.transform([""]).shape[1]))
        return np.array([f"{self.model_.name}{number}" for number in numbers], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
