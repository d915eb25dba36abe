"""Shorthands for the tests of text handling."""

import pyarrow as pa

import distmodels
from distmodels.storage.columns import as_text
from distmodels.text.analyzer import Analyzer
from distmodels.text.settings import TextSettings
from tests.corpora import TINY


def analyzer_with(**settings):
    return Analyzer.from_settings(TextSettings(**settings))


def tokens_of(texts, **settings):
    return analyzer_with(**settings).tokenize(as_text(pa.array(texts)))


def terms_of(text, **settings):
    analyzer = analyzer_with(**settings)
    return analyzer.words(analyzer.tokenize(as_text(pa.array([text])))).to_lists()[0]


def train_tiny(corpus, out, models="dtm", **settings):
    return distmodels.train(corpus, out, TINY | {"report.enabled": False}, models=models, **settings)


def counts_of(run):
    return dict(zip(run.vocabulary["term"].to_pylist(), run.vocabulary["count"].to_pylist(), strict=True))


def rows_of(run, weighting="count"):
    """Each document of the published matrix, as its non-zero terms."""
    matrix, _, terms = run.dtm(weighting)
    return [{term: value for term, value in zip(terms, row, strict=True) if value} for row in matrix.toarray()]
