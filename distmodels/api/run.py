"""A published version, opened for reading. This imports neither Dask nor Prefect."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import pyarrow as pa

from distmodels.errors import UserError
from distmodels.models.base import WORD_MODELS, WordModel
from distmodels.models.stored import StoredModels
from distmodels.storage.location import Location
from distmodels.storage.output import Output

if TYPE_CHECKING:
    from distmodels.api.exporting import Exported, Format
    from distmodels.api.questions import Hit
    from distmodels.evaluation.scores import Score
    from distmodels.matrices.settings import Weighting
    from distmodels.models.bayes.infer import Bayes
    from distmodels.models.clusters.infer import Clusters
    from distmodels.models.lda.infer import Lda
    from distmodels.models.lsa.infer import Lsa
    from distmodels.models.matrix import LabelledMatrix
    from distmodels.models.sif.infer import Sif

Path = str | os.PathLike[str]

# The models that have each thing. The first that a version holds answers, unless another is named.
ABLE = {
    "word vectors": (*WORD_MODELS, "lda"),
    "document vectors": ("lsa", "sif", "lda"),
    "topics": ("lda", "clusters", "lsa", "bayes"),
    "term-to-document relevance": ("lsa",),
    "a matrix": ("dtm", "cooccurrence"),
}


class Run:
    """Stays on its version, whatever is published later."""

    def __init__(self, out: Location, version: str | None = None) -> None:
        out.require_reachable()
        self.out = out
        self.manifest = Output(out).manifest(version)
        self.version: str = self.manifest["version"]
        self.folder = Output(out).folder(self.version)
        self.stored = StoredModels(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.version} in {self.out}: {', '.join(self)}>"

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest["models"])

    def __contains__(self, name: object) -> bool:
        return name in self.manifest["models"]

    @overload
    def __getitem__(self, name: Literal["lsa"]) -> "Lsa": ...
    @overload
    def __getitem__(self, name: Literal["lda"]) -> "Lda": ...
    @overload
    def __getitem__(self, name: Literal["swivel", "glove", "ppmi", "word2vec"]) -> WordModel: ...
    @overload
    def __getitem__(self, name: Literal["sif"]) -> "Sif": ...
    @overload
    def __getitem__(self, name: Literal["bayes"]) -> "Bayes": ...
    @overload
    def __getitem__(self, name: Literal["clusters"]) -> "Clusters": ...
    @overload
    def __getitem__(self, name: str) -> Any: ...
    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise UserError(
                f'Version {self.version} has no "{name}". It has {", ".join(self)}; train more with --models.'
            )
        return self.stored[name]

    def model_for(self, need: str, name: str | None = None) -> Any:
        """The named model if it has `need`, a key of ABLE, or by default the best one here that does."""
        able = [candidate for candidate in ABLE[need] if candidate in self]
        if not able:
            raise UserError(
                f"No model of version {self.version} gives {need}. It has {', '.join(self)}; "
                f"train {' or '.join(ABLE[need])} with --models."
            )
        model = self[name or able[0]]
        if model.name not in able:
            raise UserError(f"{name} does not give {need}. Choose {' or '.join(able)}.")
        return model

    @property
    def vocabulary(self) -> pa.Table:
        return self.stored.vocabulary.table

    def dtm(self, weighting: "Weighting" = "count") -> "LabelledMatrix":
        """The published document-term matrix as (sparse array, document ids, terms), all in memory."""
        return self["dtm"].matrix(weighting)

    def cooccurrence(self) -> "LabelledMatrix":
        """The published co-occurrence matrix as (sparse array, terms, terms), all in memory."""
        return self["cooccurrence"].matrix()

    def search(
        self,
        query: str | Sequence[str] | None = None,
        n: int = 10,
        *,
        id: Any = None,
        term: str | None = None,
        model: str | None = None,
        snippets: bool = True,
    ) -> list["Hit"]:
        """The stored documents nearest by cosine to a text, to a list of tokens, or to the document with this `id`.

        With `term`, they are ranked by that term's weight in LSA's reconstruction of them.
        """
        from distmodels.api.questions import search

        return search(self, query, id, term, model, n, snippets)

    def topics(
        self,
        model: str | None = None,
        *,
        n_terms: int = 10,
        relevance: float = 1.0,
        n_documents: int = 3,
        snippets: bool = True,
    ) -> list[dict[str, Any]]:
        """LDA's topics or LSA's concepts with their most `typical` documents; or the clusters, or Bayes's classes."""
        from distmodels.api.questions import topics

        return topics(self, model, n_terms, relevance, n_documents, snippets)

    def evaluate(
        self,
        *benchmarks: Path,
        similarity: Sequence[Path] | Path = (),
        analogy: Sequence[Path] | Path = (),
        sts: Sequence[Path] | Path = (),
        corpus: Any = None,
        models: Sequence[str] | str = (),
        **settings: Any,
    ) -> list["Score"]:
        """Score `models`, by default all that a test suits, on the items that they all cover.

        `benchmarks` are files in folders named similarity, analogy or sts, or folders that hold those. `corpus` is
        held-out text for lda and bayes, in any form that `train` takes, and `settings` say how to read it.
        """
        from distmodels.api.evaluating import evaluate

        return evaluate(
            self, benchmarks, {"similarity": similarity, "analogy": analogy, "sts": sts}, corpus, models, settings
        )

    def export(
        self,
        destination: Path,
        format: "Format | None" = None,
        *,
        model: str | None = None,
        weighting: "Weighting" = "count",
        overwrite: bool = False,
    ) -> "Exported":
        """Write word vectors or a matrix for another program. The format defaults to the one that the suffix names."""
        from distmodels.api.exporting import export

        return export(self, Location.of(destination), format, model, weighting, overwrite)


def open(out: Path, version: str | None = None) -> Run:
    """The current version in an output folder, or a named one."""
    return Run(Location.of(out), version)
