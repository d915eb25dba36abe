"""Small corpora with known structure."""

from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from distmodels.storage.formats.parquet import ParquetReader

# Settings under which a handful of sentences keep every word.
TINY = {"vocabulary.min_count": 1, "dtm.max_df": 1.0, "dtm.stop_words": []}


def planted(n_docs=600, n_themes=4, words_a_theme=40, length=40, seed=0, first_id=0):
    """Documents that each draw four words in five from one theme (t0w0, t0w1, ...) and the rest from common ones."""
    random = np.random.default_rng(seed)
    chances = 1 / np.arange(2, words_a_theme + 2)
    themes = random.integers(n_themes, size=n_docs)
    words = random.choice(words_a_theme, (n_docs, length), p=chances / chances.sum())
    is_common = random.random((n_docs, length)) < 0.2
    texts = [
        " ".join(f"common{word}" if common else f"t{theme}w{word}" for word, common in zip(*row, strict=True))
        for theme, *row in zip(themes, words, is_common, strict=True)
    ]
    ids = [f"doc{first_id + number}" for number in range(n_docs)]
    return pa.table({"id": ids, "text": texts, "label": [f"theme{theme}" for theme in themes]})


def write_corpus(folder, table, n_files=1, name="part", **options):
    folder.mkdir(parents=True, exist_ok=True)
    bounds = np.linspace(0, len(table), n_files + 1).astype(int)
    for number in range(n_files):
        part = table.slice(bounds[number], bounds[number + 1] - bounds[number])
        pq.write_table(part, folder / f"{name}-{number:03d}.parquet", **options)
    return folder


@contextmanager
def unreadable(name):
    """A passing fault of the disk, which leaves the file's size and times as they are."""
    describe = ParquetReader.describe

    def failing(reader):
        if reader.file.name == name:
            raise OSError(5, "Input/output error")
        return describe(reader)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ParquetReader, "describe", failing)
        yield


def stored_documents(root, model):
    """A model's document rows, from a run or from a folder that `apply` wrote."""
    return pq.read_table(f"{getattr(root, 'folder', root)}/{model}/documents")


def vectors_of(table):
    return table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)


def theme_of(term):
    return term.partition("w")[0] if term.startswith("t") else None


def neighbour_purity(model):
    """The share of planted theme words whose nearest theme word is of the same theme."""
    rows = [row for row, term in enumerate(model.terms) if theme_of(term)]
    themes, unit = np.array([theme_of(model.terms[row]) for row in rows]), model.unit_vectors[rows]
    return (themes[(unit @ unit.T - 2 * np.eye(len(rows))).argmax(axis=1)] == themes).mean()
