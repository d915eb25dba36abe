"""The vocabulary and the matrices, against scikit-learn and plain loops."""

import re
import tempfile
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

import distmodels
from distmodels.matrices import cooccurrence
from tests.corpora import TINY, planted, write_corpus

MATRICES = {"models": "dtm,cooccurrence", "report.enabled": False}


def naive_cooccurrence(documents, terms, window, weighting):
    cells = Counter()
    for words in documents:
        for i, word in enumerate(words):
            for j in range(max(0, i - window), min(len(words), i + window + 1)):
                if i != j and word in terms and words[j] in terms:
                    cells[word, words[j]] += Fraction(1, abs(i - j)) if weighting == "harmonic" else 1
    return {pair: np.float32(float(weight)) for pair, weight in cells.items()}


def labelled_cells(labelled):
    cells = labelled.matrix.tocoo()
    return {(labelled.rows[i], labelled.columns[j]): x for i, j, x in zip(*cells.coords, cells.data, strict=True)}


@pytest.mark.slow
def test_vocabulary_counts_and_tfidf_equal_scikit_learns(data, tmp_path):
    table = pq.read_table(data / "newsgroups")
    documents = [re.findall(r"[a-z0-9]+", text.lower()) for text in table["text"].to_pylist()]
    corpus = pa.table({"id": table["id"], "text": documents})
    chosen = {"vocabulary.min_count": 1, "vocabulary.min_docs": 3, "dtm.stop_words": [], "dtm.max_df": 0.5}
    run = distmodels.train(corpus, tmp_path, MATRICES | chosen, models="dtm")
    vectorizer = CountVectorizer(analyzer=list, min_df=3, max_df=0.5)
    expected = vectorizer.fit_transform(documents)

    counts, ids, terms = run.dtm()
    assert ids == table["id"].to_pylist()
    assert sorted(terms) == list(vectorizer.get_feature_names_out())
    expected = expected[:, [vectorizer.vocabulary_[term] for term in terms]]
    assert (counts != expected).nnz == 0
    assert abs(run.dtm("tfidf").matrix - TfidfTransformer().fit_transform(expected)).max() < 1e-6
    assert abs(run.dtm("sublinear").matrix - TfidfTransformer(sublinear_tf=True).fit_transform(expected)).max() < 1e-6
    listed = {row["term"]: (row["count"], row["doc_count"]) for row in run.vocabulary.to_pylist()}
    totals = zip(expected.sum(axis=0).A1, (expected > 0).sum(axis=0).A1, strict=True)
    assert [listed[term] for term in terms] == list(totals)


@settings(max_examples=15)
@given(
    documents=st.lists(st.lists(st.sampled_from("abcdefghé비"), max_size=14), min_size=1, max_size=25),
    n_files=st.integers(1, 5),
    row_group_size=st.integers(1, 9),
    piece_bytes=st.sampled_from([8, 64, 1 << 20]),
    window=st.integers(1, 5),
    weighting=st.sampled_from(["harmonic", "flat"]),
    max_terms=st.integers(1, 10),
)
def test_cutting_the_corpus_changes_no_count(
    documents, n_files, row_group_size, piece_bytes, window, weighting, max_terms
):
    documents = [*documents, ["a", "a"]]
    table = pa.table({"id": range(len(documents)), "text": [" ".join(words) for words in documents]})
    chosen = {"vocabulary": {"min_count": 2, "max_terms": max_terms}, "input.piece_bytes": piece_bytes}
    with tempfile.TemporaryDirectory() as folder:
        corpus = write_corpus(Path(folder, "corpus"), table, n_files, row_group_size=row_group_size)
        pairs = {"window": window, "weighting": weighting}
        run = distmodels.train(corpus, f"{folder}/out", MATRICES | TINY | chosen, cooccurrence=pairs, language="none")
        vocabulary, dtm, matrix = run.vocabulary.to_pylist(), run.dtm(), run.cooccurrence()

    totals = Counter(word for words in documents for word in words)
    terms = sorted((word for word in totals if totals[word] >= 2), key=lambda word: (-totals[word], word))[:max_terms]
    assert [(row["term"], row["count"]) for row in vocabulary] == [(term, totals[term]) for term in terms]
    assert labelled_cells(dtm) == Counter(
        (n, word) for n, words in enumerate(documents) for word in words if word in terms
    )
    assert labelled_cells(matrix) == naive_cooccurrence(documents, set(terms), window, weighting)


def test_cooccurrence_added_up_from_many_groups_equals_a_plain_loop(tmp_path, monkeypatch):
    monkeypatch.setattr(cooccurrence, "GROUP_TOKENS", 2000)
    monkeypatch.setattr(cooccurrence, "BLOCK_CELLS", 9000)
    table = planted(n_docs=250, n_themes=8)
    chosen = {"input.piece_bytes": 8000, "cooccurrence.window": 3, "vocabulary.min_count": 2}
    run = distmodels.train(write_corpus(tmp_path / "corpus", table), tmp_path / "out", MATRICES | chosen)
    assert len(list(Path(run.folder.url, "cooccurrence").glob("*.parquet"))) > 4
    matrix, documents = run.cooccurrence(), [text.split() for text in table["text"].to_pylist()]
    assert labelled_cells(matrix) == naive_cooccurrence(documents, set(matrix.rows), 3, "harmonic")


@pytest.mark.parametrize("weighting", ["bm25", "logentropy"])
def test_other_weightings_follow_their_formulas(tmp_path, weighting):
    run = distmodels.train(planted(n_docs=60), tmp_path, MATRICES | TINY, models="dtm")
    counts = run.dtm().matrix.toarray().astype(float)
    n_docs, df = len(counts), (counts > 0).sum(axis=0)
    if weighting == "bm25":
        relative_lengths = counts.sum(axis=1, keepdims=True) / counts.sum(axis=1).mean()
        expected = counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * relative_lengths))
        expected *= np.log(1 + (n_docs - df + 0.5) / (df + 0.5))
    else:
        shares = counts / counts.sum(axis=0)
        expected = np.log1p(counts) * (1 + (shares * np.log(shares + (shares == 0))).sum(axis=0) / np.log(n_docs))
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(run.dtm(weighting).matrix.toarray(), expected, atol=1e-5)


@pytest.mark.parametrize("group_tokens", [cooccurrence.GROUP_TOKENS, 200])
def test_phrases_leave_no_stray_pairs_between_shards(tmp_path, monkeypatch, group_tokens):
    monkeypatch.setattr(cooccurrence, "GROUP_TOKENS", group_tokens)
    words = np.random.default_rng(0).integers(40, size=(120, 4))
    texts = [f"w{a} w{b} new york w{c} w{d}" for a, b, c, d in words]
    corpus = write_corpus(tmp_path / "corpus", pa.table({"id": range(len(texts)), "text": texts}), 6)
    chosen = {"text.phrases": True, "vocabulary.min_count": 1, "input.piece_bytes": 1024}
    found = distmodels.train(corpus, tmp_path / "out", MATRICES | chosen, models="cooccurrence").cooccurrence()
    joined = [text.replace("new york", "new_york").split() for text in texts]
    assert labelled_cells(found) == naive_cooccurrence(joined, set(found.rows), 10, "harmonic")
