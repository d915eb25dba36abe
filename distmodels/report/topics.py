"""The numbers behind the topic map."""

from typing import Any

import numpy as np

from distmodels.models.base import highest
from distmodels.models.ranking import best_documents, document_files
from distmodels.report.excerpts import cleaned_texts, excerpt, sources_of
from distmodels.report.sections import principal_plane, rounded, shown, spread
from distmodels.storage.location import Location

_N_TERMS = 15
_N_CANDIDATES = 1000  # a topic's likeliest terms, among which the slider ranks
_RELEVANCES = np.linspace(1, 0, 11)[:, None]
_N_PLACING_TERMS = 10_000
_N_DOCUMENTS = 3
_N_FILES, _SAMPLE_TOKENS, _SOURCE_BYTES = (3, 8), 4_000_000, 64 << 20
_ROWS_A_FILE = (500, 8192)


def _sample(files: list[Location], manifest: dict[str, Any]) -> list[Location]:
    """A few files from all over the corpus, since it may be sorted."""
    n_files = int(np.clip(len(files) * _SAMPLE_TOKENS // max(1, manifest["statistics"]["tokens"]), *_N_FILES))
    sizes = {known["path"]: known["size"] for known in manifest["inputs"]}
    first, *others = (files[at] for at in spread(len(files), n_files))
    # Text deep in a large input file can be reached only by reading up to it.
    return [first, *(file for file in others if sum(sizes.get(name, 0) for name in sources_of(file)) <= _SOURCE_BYTES)]


def _relevant_rows(chances: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """The terms that the slider can bring to the top, likeliest first."""
    rows = highest(np.where(chances > 0, chances, -np.inf), _N_CANDIDATES)
    relevance = np.log(chances[rows]) - (1 - _RELEVANCES) * np.log(overall[rows])
    return rows[np.unique(np.concatenate([highest(scores, _N_TERMS) for scores in relevance]))]


def topic_section(lda: Any, manifest: dict[str, Any]) -> dict[str, Any]:
    by_topic, overall = np.ascontiguousarray(lda.vectors.T), lda.vectors @ lda.shares
    # Between square roots of distributions, Euclidean distance is Hellinger's.
    plane = principal_plane(np.sqrt(by_topic[:, :_N_PLACING_TERMS]))
    files = document_files(lda)
    sample = _sample(files, manifest)
    # Quoting a document means decompressing all that precedes it, so the sample is bounded in tokens too.
    n_documents, n_tokens = (manifest["statistics"][what] for what in ("documents", "tokens"))
    n_rows = int(np.clip(_SAMPLE_TOKENS * n_documents // (n_tokens * len(sample)), *_ROWS_A_FILE))
    typical = best_documents(sample, lambda mixtures: mixtures, len(by_topic), _N_DOCUMENTS, n_rows)
    quoted = [document for found in typical for document in found] if manifest["config"]["report"]["excerpts"] else []
    texts, topics = cleaned_texts(manifest, lda.analyzer, quoted), []
    for number in np.argsort(-lda.shares, kind="stable").tolist():
        rows = _relevant_rows(by_topic[number], overall)
        terms = lda.terms_at(rows)
        documents = [
            {"id": shown(found.id, 60), "score": round(found.score, 3)}
            | ({"excerpt": shown(excerpt(texts[found], terms[:10], 280), 300)} if found in texts else {})
            for found in typical[number]
        ]
        topics.append(
            {
                "id": int(lda.topic_ids[number]),
                "share": float(lda.shares[number]),
                "coherence": float(lda.state["coherence"][number]),
                "x": float(plane[number, 0]),
                "y": float(plane[number, 1]),
                "terms": list(map(shown, terms)),
                "chances": rounded(by_topic[number, rows]),
                "overall": rounded(overall[rows]),
                "documents": documents,
            }
        )
    is_sample = len(sample) < len(files) or n_documents > n_rows
    return {"topics": topics, "n_terms": _N_TERMS, "is_sample": is_sample}
