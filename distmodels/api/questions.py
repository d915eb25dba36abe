"""Questions whose answers are documents."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from distmodels.errors import UserError
from distmodels.models.base import DocumentModel
from distmodels.models.ranking import Ranked, best_documents, document_files, documents_like, nearest_documents
from distmodels.report.excerpts import cleaned_texts, excerpt
from distmodels.storage.output import Output

if TYPE_CHECKING:
    from distmodels.api.run import Run


class Hit(NamedTuple):
    id: Any
    score: float
    snippet: str | None  # None where the corpus is gone, or has changed since


def _texts(run: "Run", documents: list[Ranked], snippets: bool) -> dict[Ranked, str]:
    if not snippets:
        return {}
    return cleaned_texts(run.manifest | Output(run.out).seen_since(run.version), run.stored.analyzer, documents)


def _hits(documents: list[Ranked], texts: dict[Ranked, str], terms: Sequence[str]) -> list[Hit]:
    return [Hit(document.id, document.score, excerpt(texts.get(document), terms)) for document in documents]


def _by_text(model: DocumentModel, query: str | Sequence[str], n: int) -> tuple[list[Ranked], list[str]]:
    documents = model.read([query])
    answer, terms = model.infer(documents), documents.words.to_lists()[0]
    if not answer["n_tokens"][0]:
        why = model.why_unknown(max(terms, key=len)) if terms else "It holds no word."
        raise UserError(f"No term of the query counts. {why}")
    return nearest_documents(model, answer["vector"][0], n), [term for term in terms if term in model.rows]


def search(
    run: "Run", query: str | Sequence[str] | None, id: Any, term: str | None, model: str | None, n: int, snippets: bool
) -> list[Hit]:
    if sum(asked is not None for asked in (query, id, term)) != 1:
        raise UserError("Search for one thing: a query, a document's id, or a term.")
    if n < 1:
        raise UserError(f"The number of results must be at least 1, not {n}.")
    if query is not None:
        found, terms = _by_text(run.model_for("document vectors", model), query, n)
    elif term is not None:
        lsa = run.model_for("term-to-document relevance", model)
        rows = lsa.look_up(term)
        loadings, terms = lsa.components[rows].mean(axis=0)[:, None], [lsa.terms[row] for row in rows]
        (found,) = best_documents(document_files(lsa), lambda vectors: vectors @ loadings, 1, n)
    else:
        found, terms = documents_like(run.model_for("document vectors", model), id, n), []
    return _hits(found, _texts(run, found, snippets), terms)


def topics(
    run: "Run", name: str | None, n_terms: int, relevance: float, n_documents: int, snippets: bool
) -> list[dict[str, Any]]:
    model = run.model_for("topics", name)
    if n_terms < 1 or n_documents < 0 or not 0 <= relevance <= 1:
        raise UserError("Ask for at least one term, for no fewer than 0 documents, and for a relevance from 0 to 1.")
    if relevance != 1 and model.name != "lda":
        raise UserError(f"Only lda ranks terms by relevance. Leave it out for {model.name}.")
    if model.name == "clusters":
        return model.clusters(n_terms)
    if model.name == "bayes":
        return model.classes(n_terms)
    groups = model.topics(n_terms, relevance) if model.name == "lda" else model.concepts(n_terms)
    if not n_documents:
        return groups
    if model.name == "lda":
        signs = np.ones(len(groups), np.float32)
    else:  # a concept has two ends, and its documents come from the one where its strongest term lies
        signs = np.sign([group["top_weights"][0] for group in groups], dtype=np.float32)
    best = best_documents(document_files(model), lambda rows: rows * signs, len(groups), n_documents)
    texts = _texts(run, [document for found in best for document in found], snippets)
    return [
        group | {"typical": [hit._asdict() for hit in _hits(found, texts, group["top_terms"])]}
        for group, found in zip(groups, best, strict=True)
    ]
