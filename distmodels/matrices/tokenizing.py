"""A worker's part in reading the corpus: from spans of input files to pieces in the cache."""

import re
from typing import Any

import numpy as np

from distmodels.errors import BadFileError
from distmodels.storage.arrays import digest_arrays, save_arrays
from distmodels.storage.bundles import Bundle
from distmodels.storage.columns import ID, LABEL, Columns
from distmodels.storage.corpus import InputFile
from distmodels.storage.filtering import FOR_EVER
from distmodels.storage.location import Location
from distmodels.storage.reading import Chunk, Span, days_valid, read_chunks
from distmodels.text.analyzer import Analyzer

Job = tuple[str, InputFile, Columns, Span]  # with the key that the file's pieces go under
PIECE_NAME = re.compile(r"[0-9a-f]+-\d+\.arrays")


def piece_name(key: str, first_row: int) -> str:
    return f"{key}-{first_row}.arrays"


def _write_piece(
    file: InputFile, columns: Columns, chunk: Chunk, analyzer: Analyzer, location: Location
) -> dict[str, Any]:
    tokens, rows = analyzer.tokenize(chunk.text), analyzer.cleaned_rows(chunk.rows, is_numbered=ID not in columns.kept)
    content, lengths = tokens.to_arrays(), np.diff(tokens.offsets)
    hashes = tokens.document_hashes()
    save_arrays(location, content | {"rows": rows, "hashes": hashes})
    labels = {LABEL} & set(rows.column_names)
    members = []
    if isinstance(file, Bundle):
        described = zip(chunk.row_numbers, lengths.tolist(), hashes.tolist(), strict=True)
        members = [[file.members[row].name, length, f"{value:016x}"] for row, length, value in described]
    return {
        "first_row": chunk.first_row,
        "n_docs": len(tokens),
        "n_tokens": len(tokens.ids),
        "n_terms": len(tokens.terms),
        "n_empty": int((lengths == 0).sum()),
        "null_id_rows": chunk.row_numbers[rows[ID].is_null(nan_is_null=True).to_numpy()][:3].tolist(),
        "digest": digest_arrays(content | {"rows": rows.drop_columns(labels)}),
        "label_digest": digest_arrays({name: rows.select([name]) for name in labels}),
        "members": members,
    }


def tokenize_jobs(jobs: list[Job], analyzer: Analyzer, folder: Location, tolerant: bool) -> list[Any]:
    """For each job, its pieces and for how many days the filter keeps their rows; or why its file is bad."""
    results: list[Any] = []
    for key, file, columns, span in jobs:
        try:
            pieces = [
                _write_piece(file, columns, chunk, analyzer, folder / piece_name(key, chunk.first_row))
                for chunk in read_chunks(file, columns, span)
            ]
            moves = span.settings.is_relative and span.reader == 0
            results.append((pieces, days_valid(file, columns, span) if moves else FOR_EVER))
        except BadFileError as error:
            if not tolerant:
                raise
            results.append(str(error))
    return results
