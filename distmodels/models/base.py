"""What a trained model is, and the two things that one can do: give vectors for words, and describe documents."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from distmodels.errors import UserError
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.storage.location import Location
from distmodels.text.analyzer import Analyzer

if TYPE_CHECKING:
    from distmodels.matrices.documents import Documents


@dataclass(eq=False, repr=False)
class Model:
    """`state` holds the arrays that `fit` returned and `info` its JSON facts.

    state["positions"] lists the vocabulary positions of the terms that the model sees.
    """

    name: str
    version: str  # the one in which it was trained
    folder: Location
    settings: Any
    state: Mapping[str, np.ndarray]
    info: dict[str, Any]
    vocabulary: Vocabulary
    analyzer: Analyzer
    base: "Model | None" = None

    def __repr__(self) -> str:
        return f"<{self.name} model, version {self.version}>"

    @property
    def history(self) -> list[dict[str, float]]:
        """A row for each step of training that was measured."""
        return self.info.get("history", [])

    @property
    def metrics(self) -> dict[str, Any]:
        return self.info.get("metrics", {})

    @cached_property
    def own_vocabulary(self) -> Vocabulary:
        return self.vocabulary.take(self.state["positions"])

    @cached_property
    def terms(self) -> list[str]:
        return self.own_vocabulary.terms.to_pylist()

    def tables(self) -> dict[str, pa.Table]:
        """Further files to publish, by name without the suffix."""
        return {}

    def highlights(self) -> list[str]:
        """A few short lines for the summary of a run."""
        return []


class WordModel(Model):
    """Has state["vectors"], a row for each term, published as words.parquet."""

    # Whether the axes are arbitrary, so that a retrained space can be turned to face the last one.
    rotates: ClassVar[bool] = True

    @property
    def vectors(self) -> np.ndarray:
        return self.state["vectors"]


class DocumentModel(Model):
    documents_path: ClassVar[str] = "documents"  # below the model's folder
    answer_column: ClassVar[str] = "vector"  # what `transform` returns

    def infer(self, documents: "Documents") -> dict[str, Any]:
        """The output columns, after `id`. A document's row must not depend on the others, to the last bit."""
        raise NotImplementedError

    def read(self, texts: Iterable[Any]) -> "Documents":
        from distmodels.matrices.documents import Documents
        from distmodels.storage.columns import as_text
        from distmodels.storage.memory import text_array

        try:
            checked = as_text(text_array(texts))
        except (TypeError, pa.ArrowInvalid) as error:
            raise UserError(f"Texts must be strings in UTF-8, or lists of tokens: {error}.") from error
        return Documents(self.analyzer.tokenize(checked), self.analyzer, self.vocabulary)

    def transform(self, texts: Iterable[Any]) -> np.ndarray:
        """The result for each text, exactly as `apply` would store it."""
        answer = self.infer(self.read(texts))[self.answer_column]
        return answer if isinstance(answer, np.ndarray) else answer.to_numpy(zero_copy_only=False)
