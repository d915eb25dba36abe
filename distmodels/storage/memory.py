"""A corpus given in memory, as files that travel inside tasks: its raw text is never written anywhere."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_128_hexdigest

from distmodels.errors import UserError
from distmodels.storage.corpus import IN_MEMORY, Corpus, InputFile, find_corpus
from distmodels.storage.location import Location
from distmodels.storage.settings import InputSettings


def text_array(texts: Iterable[Any]) -> pa.Array:
    """Strings or token lists as an Arrow array. None and pandas' NaN are null."""
    if isinstance(texts, str | bytes):
        raise UserError("Expected a list of texts but got one string. Wrap it in a list.")
    if has_columns(texts):
        raise UserError('Expected a list of texts but got a table. Pass one column, such as table["text"].')
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    try:
        return text_array(pa.array(list(texts), from_pandas=True))
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise UserError(f"Texts must be all strings or all lists of tokens: {error}") from error


def has_columns(data: Any) -> bool:
    return hasattr(data, "columns") or isinstance(data, Mapping)


def _as_table(data: Any, settings: InputSettings) -> pa.Table:
    if not has_columns(data):
        return pa.table({settings.text_columns[0]: text_array(data)})
    if hasattr(data, "iloc"):  # pandas: a named index is a column, and columns that we do not read may hold anything
        frame = data.reset_index() if any(data.index.names) and data.index.name not in data.columns else data
        wanted = settings.column_names
        chosen = [name for name in frame.columns if str(name).lower() in wanted]
        has_text = {name.lower() for name in settings.text_columns} <= {str(name).lower() for name in chosen}
        data = frame[chosen] if has_text else frame.head(1).astype(str)
    try:
        return pa.Table.from_pandas(data, preserve_index=False) if hasattr(data, "iloc") else pa.table(data)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UserError(f"The table cannot be converted to Arrow: {error}. Give each column one type.") from error


def corpus_in_memory(data: Any, settings: InputSettings) -> Corpus:
    """From a pandas, polars or Arrow table, or a list of texts. Without an id column, the id is the row number."""
    table = _as_table(data, settings).replace_schema_metadata()
    if settings.id_column is None and "id" not in map(str.lower, table.column_names):
        table = table.append_column("id", pa.array(np.arange(len(table))))
    n_rows = max(1, len(table) * min(settings.piece_bytes, 4 << 20) // max(1, table.nbytes))
    files = []
    for start in range(0, max(1, len(table)), n_rows):
        sink = io.BytesIO()
        pq.write_table(table.slice(start, n_rows), sink, use_dictionary=False, write_statistics=False)
        content, name = sink.getvalue(), f"rows-{start:09d}.parquet"
        files.append(InputFile(Location("the table"), name, len(content), xxh3_128_hexdigest(content), 0, content))
    return Corpus(IN_MEMORY, tuple(files))


def open_source(source: Any, settings: InputSettings, outputs: Sequence[Location] = ()) -> Corpus:
    """From a path, a URL, or data in memory."""
    if isinstance(source, str | os.PathLike | Location):
        return find_corpus(Location.of(source), outputs, settings.format)
    return corpus_in_memory(source, settings)
