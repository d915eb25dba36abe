"""Reading a corpus as a run would, with no cluster."""

from distmodels.storage.reading import stream_corpus
from distmodels.storage.settings import InputSettings


def read_rows(source, **settings):
    return [
        row | {"text": text}
        for texts, rows in stream_corpus(source, InputSettings(**settings))
        for text, row in zip(texts.to_pylist(), rows.to_pylist(), strict=True)
    ]


def read_column(source, name, **settings):
    return [row[name] for row in read_rows(source, **settings)]
