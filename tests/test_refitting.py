"""Warm starts of Swivel and GloVe that count and train only some of the terms."""

import shutil

import numpy as np
import pyarrow as pa
import pytest

import distmodels
from distmodels.matrices import cooccurrence
from distmodels.matrices.corpus import CorpusMatrices
from distmodels.models import refitting
from tests.corpora import neighbour_purity, planted, write_corpus

SETTINGS = {"report.enabled": False, "swivel.dim": 16, "glove.dim": 16, "swivel.grid": 4, "glove.grid": 2}
THEMES = {"n_themes": 8, "words_a_theme": 80}


def mixed(table, name):
    """GloVe learns from observed pairs alone, so the themes must meet now and then."""
    texts = table["text"].to_pylist()
    joined = [" ".join(texts[start : start + 10]) for start in range(0, len(texts), 10)]
    return pa.table({"id": [f"{name}{number}" for number in range(len(joined))], "text": joined})


@pytest.fixture(autouse=True)
def small_corpora_count_as_large(monkeypatch):
    monkeypatch.setattr(refitting, "LEAST_TOKENS", 0)


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", mixed(planted(n_docs=8000, **THEMES), "old"), 4)


def grow(corpus, night, change=lambda text: text):
    texts = [change(text) for text in planted(n_docs=400, seed=night, **THEMES)["text"].to_pylist()]
    write_corpus(corpus, mixed(pa.table({"text": texts}), f"{night}-"), name=f"night{night}")


def moved_terms(now, before):
    rows = [before.rows.get(term) for term in now.terms]
    return {
        term
        for term, vector, row in zip(now.terms, now.state["rows"], rows, strict=True)
        if row is None or not np.array_equal(vector, before.state["rows"][row])
    }


@pytest.mark.parametrize("group_tokens", [cooccurrence.GROUP_TOKENS, 50_000])
def test_counted_rows_are_those_of_the_whole_matrix(corpus, tmp_path, monkeypatch, group_tokens):
    def dense(matrix):
        cells = np.zeros((matrix.n_terms, matrix.n_terms), np.float32)
        for block, file in enumerate(matrix.files):
            rows = matrix.tiling.rows(file, block)
            owners = np.repeat(np.arange(block, matrix.n_rows, len(matrix.files)), np.diff(rows["indptr"]))
            cells[matrix.positions[owners], matrix.positions[rows["indices"]]] = rows["weights"]
        return cells

    def checked(self, rows):
        part, whole = counting(self, rows), dense(self.cooccurrence)
        assert np.array_equal(dense(part)[rows], whole[rows]) and not np.delete(dense(part), rows, axis=0).any()
        np.testing.assert_allclose(part.totals, whole.sum(axis=1, dtype=float)[part.positions], rtol=1e-6)
        seen.append(len(rows) / len(whole))
        return part

    counting, seen = CorpusMatrices.cooccurrence_rows, []
    monkeypatch.setattr(CorpusMatrices, "cooccurrence_rows", checked)
    monkeypatch.setattr(cooccurrence, "GROUP_TOKENS", group_tokens)
    chosen = SETTINGS | {"vocabulary.max_terms": 500, "input.piece_bytes": 200_000, "swivel.epochs": 1}
    distmodels.train(corpus, tmp_path / "out", chosen, models="swivel")
    grow(corpus, 1)
    distmodels.train(corpus, tmp_path / "out", chosen, models="swivel")
    assert len(seen) == 1 and 0.1 < seen[0] < 0.35


@pytest.mark.parametrize("name", ["swivel", "glove"])
def test_terms_take_turns_as_the_corpus_grows_and_common_ones_less_often(corpus, tmp_path, name):
    before = distmodels.train(corpus, tmp_path / "out", SETTINGS, models=name)[name]
    waiting, first_purity = set(before.terms), neighbour_purity(before)
    common = set(before.terms[: np.searchsorted(np.cumsum(before.vocabulary.counts), 0.65 * 320_000)])
    for night in range(1, 8):
        grow(corpus, night)
        now = distmodels.train(corpus, tmp_path / "out", SETTINGS, models=name)[name]
        moved = moved_terms(now, before)
        assert len(moved) == now.metrics["terms_trained"] < len(now.terms) / 3
        waiting, before = waiting - moved, now
    assert waiting <= common and len(waiting) < 0.8 * len(common)
    assert neighbour_purity(now) >= first_purity - 0.01


@pytest.mark.parametrize("name", ["swivel", "glove"])
def test_new_terms_and_a_new_use_are_learned_at_once(corpus, tmp_path, name):
    before = distmodels.train(corpus, tmp_path / "out", SETTINGS, models=name)[name]
    grow(corpus, 1, lambda text: text.replace("t0w", "t9w").replace("t1w0 ", "t2w70 " * 20))
    grow(corpus, 2, lambda text: text.replace("t0w", "t9w"))
    run = distmodels.train(corpus, tmp_path / "out", SETTINGS, models=name)
    now = run[name]
    assert now.metrics["terms_trained"] < len(now.terms)
    assert "t2w70" in moved_terms(now, before)
    nearest = [now.most_similar(f"t9w{number}", 1)[0][0] for number in range(20)]
    assert sum(term.startswith("t9w") for term in nearest) >= 19


def test_the_result_depends_on_neither_the_workers_nor_the_cache(corpus, tmp_path):
    distmodels.train(corpus, tmp_path / "a", SETTINGS, models="swivel,glove")
    shutil.copytree(tmp_path / "a", tmp_path / "b", symlinks=True, ignore=shutil.ignore_patterns("cache"))
    grow(corpus, 1)
    one = distmodels.train(corpus, tmp_path / "a", SETTINGS, models="swivel,glove", workers=1)
    two = distmodels.train(corpus, tmp_path / "b", SETTINGS | {"cluster.processes": True}, models="swivel,glove,ppmi")
    for name in ("swivel", "glove"):
        assert one[name].metrics["terms_trained"] < len(one[name].terms)
        assert np.array_equal(one[name].vectors, two[name].vectors)


@pytest.mark.parametrize("name", ["swivel", "glove"])
def test_a_change_that_makes_no_term_due_moves_none(corpus, tmp_path, name):
    before = distmodels.train(corpus, tmp_path / "out", SETTINGS, models=name)[name]
    write_corpus(corpus, pa.table({"id": ["last"], "text": ["t0w0"]}), name="tiny")
    now = distmodels.train(corpus, tmp_path / "out", SETTINGS, models=name)[name]
    assert now.version != before.version
    assert now.metrics["terms_trained"] == len(moved_terms(now, before)) <= 1
