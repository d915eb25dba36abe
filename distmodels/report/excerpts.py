"""Short quotations from documents, where the corpus can still be reached."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import pyarrow as pa

from distmodels.errors import UserError
from distmodels.models.ranking import Ranked
from distmodels.storage.location import Location
from distmodels.storage.snippets import find_texts
from distmodels.storage.tables import SOURCES_KEY, read_metadata
from distmodels.text.analyzer import Analyzer

_SEARCHED = 20_000  # characters in which to look for a good place to start


def sources_of(file: Location) -> tuple[str, ...]:
    """The input files that a file of documents was made from."""
    return tuple(json.loads(read_metadata(file)[SOURCES_KEY]))


def cleaned_texts(manifest: dict[str, Any], analyzer: Analyzer, documents: Iterable[Ranked]) -> dict[Ranked, str]:
    """Whole texts, so that nothing which the analyzer takes out can survive by being cut in two."""
    by_sources, sources = defaultdict(list), cache(sources_of)
    texts: dict[Ranked, str] = {}
    for document in documents:
        by_sources[sources(document.file)].append(document)
    for names, group in by_sources.items():
        found = find_texts(manifest, list(names), [document.id for document in group])
        texts |= {document: found[document.id] for document in group if document.id in found}
    if not texts:
        return {}
    try:
        cleaned = analyzer.cleaned(pa.array(texts.values(), pa.large_string()))
    except UserError:  # the file that says what is secret has gone or changed, so nothing is safe to show
        return {}
    return dict(zip(texts, cleaned.to_pylist(), strict=True))


def excerpt(text: str | None, terms: Sequence[str] = (), length: int = 200) -> str | None:
    """One line of about `length` characters, from where the most of `terms` lie together."""
    if text is None:
        return None
    line = " ".join(text[:_SEARCHED].split())
    lowered = line.lower()
    places = (lowered.find(term.lower()) for term in terms)
    starts = [0, *sorted(line.rfind(" ", max(0, at - 40), max(0, at - 20)) + 1 or at for at in places if at > 40)]
    start = max(starts, key=lambda at: sum(term.lower() in lowered[at : at + length] for term in terms))
    end = start + length
    if end < len(line):
        end = max(line.rfind(" ", start, end), end - 20)
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
