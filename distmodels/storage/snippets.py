"""Finding documents' text again in the corpus that a version was trained on."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from distmodels.errors import UserError
from distmodels.storage.columns import ID, Columns
from distmodels.storage.conditions import parse_condition
from distmodels.storage.corpus import IN_MEMORY, InputFile, corpus_root
from distmodels.storage.location import Location
from distmodels.storage.reading import Chunk, Span, plan_file, read_batches
from distmodels.storage.settings import InputSettings

_SPAN_BYTES = 1 << 20  # small, so that a span is one row group of any usual size


def _hits(chunk: Chunk, wanted: set[Any]) -> list[tuple[int, Any]]:
    return [(at, value) for at, value in enumerate(chunk.rows[ID].to_pylist()) if value in wanted]


def _texts_in(file: InputFile, columns: Columns, span: Span, wanted: set[Any]) -> Iterator[tuple[Any, str]]:
    last_row = np.inf
    if span.n_rows:  # Parquet, where the ids can be read without the text
        ids_alone = read_batches(file, replace(columns, texts=()), replace(span, batch_rows=1 << 16))
        last_row = max((chunk.row_numbers[at] for chunk in ids_alone for at, _ in _hits(chunk, wanted)), default=-1)
    for chunk in read_batches(file, columns, span) if last_row >= 0 else ():
        for at, value in _hits(chunk, wanted):
            text = chunk.text[at].as_py() or ""
            yield value, text if isinstance(text, str) else " ".join(filter(None, text))
        if chunk.row_numbers[-1] >= last_row:
            return


def _may_hold(file: InputFile, settings: InputSettings, wanted: set[Any]) -> bool:
    """Most ids that are made of a file's name spare opening the others."""
    is_named = settings.id_column in (None, "file") and settings.format_of(file) in ("text", "lines")
    return not (is_named or settings.id_column == "none") or any(str(key).startswith(file.name) for key in wanted)


def _search(file: InputFile, settings: InputSettings, created: str, wanted: set[Any]) -> dict[Any, str]:
    file.check_unchanged()
    layout = plan_file(file, settings, _SPAN_BYTES)
    columns, found = layout.columns, {}
    if settings.where:  # as it stood then: a row that it left out may share an id with one that it kept
        day = datetime.fromisoformat(created).date()
        columns = replace(columns, condition=parse_condition(settings.where, day))
    last_wins = settings.duplicate_ids == "last"
    for span in layout.spans:
        for value, text in _texts_in(file, columns, span, wanted):
            if last_wins or value not in found:
                found[value] = text
            if len(found) == len(wanted) and not last_wins:
                return found
    return found


def find_texts(manifest: Mapping[str, Any], sources: str | Sequence[str], ids: Iterable[Any]) -> dict[Any, str]:
    """The raw text of those `ids` that are in the named input files, if these are still as they were.

    `sources` is a documents file's SOURCES_KEY, as it is stored or parsed. Clean the texts before showing them.
    """
    wanted = set(ids.to_pylist() if isinstance(ids, pa.Array | pa.ChunkedArray) else ids) - {None}
    names = set(json.loads(sources) if isinstance(sources, str) else sources)
    inputs = [known for known in manifest["inputs"] if known["path"] in names]
    found: dict[Any, str] = {}
    if manifest["corpus"] == IN_MEMORY:
        return found
    settings = InputSettings(**manifest["config"]["input"] | {"label_column": None, "carry": ()})
    corpus = Location(manifest["corpus"])
    try:
        corpus.require_reachable()
        root = corpus_root(corpus)
    except UserError, OSError:
        return found
    for known in reversed(inputs) if settings.duplicate_ids == "last" else inputs:
        file = InputFile(root / known["path"], known["path"], known["size"], known["stamp"])
        if wanted and _may_hold(file, settings, wanted):
            with suppress(UserError, OSError):
                found |= _search(file, settings, manifest["created"], wanted)
            wanted -= found.keys()
    return found
