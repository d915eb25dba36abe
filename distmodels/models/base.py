"""What a trained model is, and the two things that one can do: give vectors for words, and describe documents."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from distmodels.errors import UserError
from distmodels.linalg.alignment import unit_rows
from distmodels.matrices.vocabulary import Vocabulary
from distmodels.models.spelling import nearest_spellings
from distmodels.storage.location import Location
from distmodels.text.analyzer import Analyzer

if TYPE_CHECKING:
    from distmodels.matrices.documents import Documents

# Those whose word vectors are made for comparing words, the best for that first.
WORD_MODELS = ("swivel", "word2vec", "glove", "ppmi", "lsa")
_N_TELLING_CANDIDATES = 600
_COMMONEST = 2048


def _require_results(n: int) -> None:
    if n < 1:
        raise UserError(f"The number of results must be at least 1, not {n}.")


def highest(scores: np.ndarray, n: int) -> np.ndarray:
    """Where the `n` highest scores are, best first. The earlier wins a tie, and -inf never counts."""
    _require_results(n)
    floor = np.partition(scores, -n)[-n] if n < len(scores) else -np.inf
    rows = np.flatnonzero((scores >= floor) & (scores > -np.inf))
    return rows[np.argsort(-scores[rows], kind="stable")[:n]]


def top_rows(by_term: np.ndarray, n: int) -> np.ndarray:
    """(n_columns, n): the rows of each column's largest values, largest first and ties by row."""
    _require_results(n)
    n = min(n, len(by_term))
    # The n-th largest among the commonest terms is a bar that few of the others clear.
    bars = np.partition(by_term[: max(n, _COMMONEST)], -n, axis=0)[-n]
    rows, columns = np.divmod(np.flatnonzero(by_term >= bars), by_term.shape[1])
    order = np.lexsort((-by_term[rows, columns], columns))
    starts = np.searchsorted(columns[order], np.arange(by_term.shape[1]))
    return rows[order[starts[:, None] + np.arange(n)]]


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
        # Not through own_vocabulary: Arrow's take imports pandas, which takes longer than answering a query.
        positions = self.state["positions"].tolist()
        terms = self.vocabulary.terms[: max(positions, default=0) + 1].to_pylist()
        return [terms[position] for position in positions]

    def terms_at(self, rows: Sequence[int] | np.ndarray) -> list[str]:
        """A few of the `terms`, without spelling out the rest."""
        terms = self.vocabulary.terms
        return [terms[position].as_py() for position in self.state["positions"][rows].tolist()]

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each term's place in `terms`."""
        return {term: row for row, term in enumerate(self.terms)}

    def row_of(self, word: str) -> int | None:
        """Of the term that is spelled so, as it stands or with its case and Unicode form normalised."""
        return self.rows.get(word, self.rows.get(self.analyzer.normalised(word)))

    def look_up(self, word: str) -> list[int]:
        """The rows for a word as someone typed it: its own if it is a term, or else those of its tokens."""
        row = self.row_of(word)
        if row is not None:
            return [row]
        terms = self.analyzer.query_terms(word) or [word]
        for term in terms:
            if term not in self.rows:
                raise UserError(self.why_unknown(term))
        return [self.rows[term] for term in terms]

    def why_unknown(self, term: str) -> str:
        if term in self.vocabulary.terms.to_pylist():
            return (
                f'"{term}" is in the vocabulary, but {self.name} leaves it out, as topic models do with stop words '
                "and very common terms. Ask another model, or see dtm.stop_words and dtm.max_df."
            )
        nearest = nearest_spellings(term, self.terms)
        hint = f"The nearest spellings are: {', '.join(nearest)}." if nearest else "No term is spelled like it."
        return f'{self.name} does not know "{term}". {hint}'

    def read(self, texts: Iterable[Any]) -> "Documents":
        from distmodels.matrices.documents import Documents
        from distmodels.storage.columns import as_text
        from distmodels.storage.memory import text_array

        try:
            checked = as_text(text_array(texts))
        except (TypeError, pa.ArrowInvalid) as error:
            raise UserError(f"Texts must be strings in UTF-8, or lists of tokens: {error}.") from error
        return Documents(self.analyzer.tokenize(checked), self.analyzer, self.vocabulary)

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

    @cached_property
    def unit_vectors(self) -> np.ndarray:
        return unit_rows(self.vectors)

    def vector(self, word: str) -> np.ndarray:
        """A word's vector. One that the tokenizer cuts into several terms gets their mean."""
        return self.vectors[self.look_up(word)].mean(axis=0)

    def similarity(self, first: str, second: str) -> float:
        return float(self._direction(self.look_up(first)) @ self._direction(self.look_up(second)))

    def most_similar(self, word: str, n: int = 10) -> list[tuple[str, float]]:
        """The nearest terms and their cosines, best first, without the word itself."""
        rows = self.look_up(word)
        return self._nearest(self._direction(rows), rows, n)

    def analogy(self, a: str, b: str, c: str, n: int = 10) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to what? The terms nearest to b - a + c, without those three."""
        asked = [self.look_up(word) for word in (a, b, c)]
        start, end, other = map(self._direction, asked)
        return self._nearest(unit_rows((end - start + other)[None])[0], [row for rows in asked for row in rows], n)

    def _direction(self, rows: Sequence[int]) -> np.ndarray:
        return unit_rows(unit_rows(self.vectors[list(rows)]).mean(axis=0, keepdims=True))[0]

    def _nearest(self, direction: np.ndarray, left_out: list[int], n: int) -> list[tuple[str, float]]:
        if not direction.any():  # a term that was never seen beside another may have no vector to speak of
            return []
        cosines = (self.unit_vectors @ direction).clip(-1, 1)
        cosines[left_out] = -np.inf
        rows = highest(cosines, n)
        return list(zip(self.terms_at(rows), cosines[rows].tolist(), strict=True))

    def tellingness(self, n_terms: int) -> np.ndarray:
        """How much each of the first terms says about what a document is about.

        Telling words come in bursts: they are in fewer documents than chance would put them in (residual IDF).
        """
        positions = self.state["positions"][:n_terms]
        counts, all_doc_counts = self.vocabulary.counts[positions], self.vocabulary.numbers("doc_count")
        n_docs = all_doc_counts.max()  # the commonest word is in nearly all
        scores = np.log(-n_docs * np.expm1(-counts / n_docs) / all_doc_counts[positions])
        terms = self.terms_at(np.arange(len(positions)))
        return scores + [0 if term.isalpha() and len(term.encode()) > 3 else -100 for term in terms]

    def telling_rows(self, n: int = 3) -> list[int]:
        """Common words that say what the corpus is about, and are unlike each other."""
        scores = self.tellingness(_N_TELLING_CANDIDATES)
        unit, chosen = unit_rows(self.vectors[: len(scores)]), []
        for _ in range(min(n, len(scores))):
            chosen.append(row := int(scores.argmax()))
            scores[highest(unit @ unit[row], 30)] -= 10
            scores[row] = -np.inf
        return chosen

    def highlights(self) -> list[str]:
        rows = self.telling_rows()
        nearest = (self._nearest(self._direction([row]), [row], 6) for row in rows)
        neighbours = dict(zip(self.terms_at(rows), nearest, strict=True))
        return [f"{word}: {', '.join(term for term, _ in found)}" for word, found in neighbours.items() if found]


class DocumentModel(Model):
    documents_path: ClassVar[str] = "documents"  # below the model's folder
    answer_column: ClassVar[str] = "vector"  # what `transform` returns

    def infer(self, documents: "Documents") -> dict[str, Any]:
        """The output columns, after `id`. A document's row must not depend on the others, to the last bit."""
        raise NotImplementedError

    def transform(self, texts: Iterable[Any]) -> np.ndarray:
        """The result for each text, exactly as `apply` would store it."""
        answer = self.infer(self.read(texts))[self.answer_column]
        return answer if isinstance(answer, np.ndarray) else answer.to_numpy(zero_copy_only=False)
