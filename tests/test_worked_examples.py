"""The examples of docs/tutorial.md, against values worked out by hand."""

from math import log, sqrt
from pathlib import Path

import numpy as np
import pytest

import distmodels
from tests.corpora import stored_documents, vectors_of
from tests.texts import rows_of

EXAMPLES = Path(__file__).resolve().parents[1] / "docs/examples"


def run_example(name, corpus, out, **settings):
    return distmodels.train(corpus, out, EXAMPLES / f"{name}.toml", report={"enabled": False}, **settings)


def cells_of(matrix, terms):
    return {(terms[row], terms[column]): matrix[row, column] for row, column in np.argwhere(abs(matrix) > 1e-4)}


def both_ways(cells):
    return cells | {(second, first): value for (first, second), value in cells.items()}


def pairs_of(run):
    matrix, terms, _ = run.cooccurrence()
    return cells_of(matrix.toarray(), terms)


def test_counts(tmp_path):
    run = run_example("counts", ["I really really like DL"], tmp_path)
    assert rows_of(run) == [{"i": 1, "really": 2, "like": 1, "dl": 1}]


def test_ordered_pairs(tmp_path):
    run = run_example("counts", ["I study DL"], tmp_path)
    assert pairs_of(run) == {("i", "study"): 1, ("study", "i"): 1, ("study", "dl"): 1, ("dl", "study"): 1}


def test_cooccurrence_ppmi_and_svd(tmp_path):
    run = run_example("ppmi", ["You say goodbye and I say hello."], tmp_path)
    # Of 12 ordered pairs, `say` starts 4, `you` and `hello` 1, and the others 2.
    a, b = log(12 / (1 * 4)), log(12 / (2 * 4))
    ppmi = {("you", "say"): a, ("say", "goodbye"): b, ("goodbye", "and"): a, ("and", "i"): a, ("i", "say"): b}
    ppmi[("say", "hello")] = a
    assert pairs_of(run) == both_ways(dict.fromkeys(ppmi, 1))
    model = run["ppmi"]
    words, contexts = np.hsplit(model.vectors, 2)
    assert cells_of(words @ contexts.T, model.terms) == pytest.approx(both_ways(ppmi), abs=1e-4)
    # `say` and `and` meet only the other four words, in the rows (a, b, b, a) and (0, a, a, 0).
    larger, smaller = (sqrt(2 * a * a + b * b + sign * b * sqrt(4 * a * a + b * b)) for sign in (1, -1))
    assert model.singular_values == pytest.approx([larger, larger, smaller, smaller], rel=1e-4)
    assert model.similarity("goodbye", "i") == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_fruit_and_puppy_topics(tmp_path, seed):
    pytest.importorskip("kiwipiepy")
    texts = [
        "저는 사과랑 바나나를 먹어요",
        "우리는 귀여운 강아지가 좋아요",
        "저의 깜찍하고 귀여운 강아지가 바나나를 먹어요",
    ]
    run = run_example("topics", texts, tmp_path, seed=seed)
    model, mixtures = run["lda"], vectors_of(stored_documents(run, "lda"))
    fruit = mixtures[0].argmax()
    favoured = dict(zip(model.terms, model.vectors.argmax(axis=1), strict=True))
    assert [favoured[term] for term in ("사과", "바나나", "먹다")] == [fruit] * 3
    assert [favoured[term] for term in ("강아지", "귀엽다", "좋다")] == [1 - fruit] * 3
    assert mixtures[0, fruit] > 0.75 > mixtures[2, fruit] > 0.25 > mixtures[1, fruit]


@pytest.mark.slow
def test_neighbours_in_the_penn_treebank(tmp_path, data):
    kinds = {
        "you": "i we they he she me us them anybody anyone somebody someone everybody nobody your",
        "year": "month quarter week day decade period summer spring fall months years june february",
        "car": "auto cars truck trucks vehicle vehicles automobile luxury luxury-car motor",
        "toyota": "nissan honda mazda lexus motor motors ford chrysler gm volkswagen infiniti",
    }
    model = run_example("ptb", data / "ptb", tmp_path)["ppmi"]
    assert model.vectors.shape == (9999, 100)
    for word, kind in kinds.items():
        neighbours = [term for term, _ in model.most_similar(word, 10)]
        assert neighbours[0] in kind.split()
        assert len(set(neighbours) & set(kind.split())) >= 4, neighbours


def test_textbook_tfidf_and_its_reconstruction(tmp_path):
    texts = ["the cat sat", "the dog sat down", "the cat saw the cat"]
    run = run_example("tfidf", texts, tmp_path)
    twice, once = log(3 / 2), log(3)
    expected = [
        {"cat": twice / 3, "sat": twice / 3},
        {"dog": once / 4, "sat": twice / 4, "down": once / 4},
        {"cat": 2 * twice / 5, "saw": once / 5},
    ]
    assert "the" in run.dtm()[2]
    assert rows_of(run, "textbook") == [pytest.approx(row) for row in expected]
    model = run["lsa"]
    matrix = np.array([[row.get(term, 0) for term in model.terms] for row in expected])
    u, values, vt = np.linalg.svd(matrix, full_matrices=False)
    for rank in (1, 2, 3):
        np.testing.assert_allclose(model.reconstruct(texts, rank), u[:, :rank] * values[:rank] @ vt[:rank], atol=1e-5)
