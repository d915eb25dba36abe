import json
import os
import subprocess
import sys
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distmodels
from distmodels import UserError
from distmodels.models.base import highest
from distmodels.models.spelling import nearest_spellings
from tests.corpora import TINY
from tests.questions.conftest import SMALL


@given(st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 0.5, 2.0]), max_size=12), st.integers(1, 14))
def test_highest_is_a_stable_sort_without_minus_infinity(scores, n):
    expected = sorted((at for at, score in enumerate(scores) if score > -np.inf), key=lambda at: -scores[at])[:n]
    assert highest(np.array(scores), n).tolist() == expected


def test_neighbours_and_analogies_are_gensims(run):
    model = run["swivel"]
    peer = pytest.importorskip("gensim.models").KeyedVectors(model.vectors.shape[1])
    peer.add_vectors(model.terms, model.vectors)
    for ours, theirs in [
        (model.most_similar("t1w3", 7), peer.most_similar("t1w3", topn=7)),
        (model.analogy("t0w0", "t1w0", "t0w1"), peer.most_similar(["t1w0", "t0w1"], ["t0w0"])),
    ]:
        assert [term for term, _ in ours] == [term for term, _ in theirs]
        assert dict(ours) == pytest.approx(dict(theirs), abs=1e-5)
    assert model.similarity("t0w0", "t2w5") == pytest.approx(peer.similarity("t0w0", "t2w5"), abs=1e-5)


@pytest.mark.parametrize("name", ["swivel", "ppmi", "lsa", "lda"])
def test_neighbours_share_the_words_theme(run, ask, name):
    found = ask("similar", run.out, "t2w0", "--model", name, "-n", 5, "--json")
    assert [hit["term"][:2] for hit in found] == ["t2"] * 5
    assert [(hit["term"], hit["score"]) for hit in found] == run[name].most_similar("t2w0", 5)


def test_analogy_moves_to_the_other_theme(run, ask):
    assert ask("analogy", run.out, "t0w0", "t3w0", "t0w1", "--model", "ppmi").startswith("t3w")


def test_a_query_goes_through_the_tokenizer(run):
    model = run["swivel"]
    assert model.most_similar("T1W3!") == model.most_similar("t1w3")
    assert np.allclose(model.vector("t1w3, t1w4"), (model.vector("t1w3") + model.vector("t1w4")) / 2)
    assert not {"t1w3", "t1w4"} & dict(model.most_similar("t1w3, t1w4", 1000)).keys()


def test_a_word_with_a_zero_vector_has_no_neighbours(run):
    state = dict(run["ppmi"].state)
    model = replace(
        run["ppmi"], state=state | {"vectors": state["vectors"] * (np.arange(len(state["vectors"])) > 0)[:, None]}
    )
    assert model.most_similar(model.terms[0]) == []
    assert dict(model.most_similar(model.terms[1], 1000))[model.terms[0]] == 0


def test_nearest_spellings():
    terms = ["the", "movement", "government", "governments", "café", "강아지", "고양이"]
    assert nearest_spellings("goverment", terms)[:2] == ["government", "governments"]
    assert nearest_spellings("cafe", terms) == ["café"]
    assert nearest_spellings(unicodedata.normalize("NFD", "강아치"), terms)[0] == "강아지"
    assert nearest_spellings("ㅋ" * 10_000, terms) == []


def test_an_unknown_word_is_the_users_mistake(run, command):
    result = command("similar", run.out.url, "comon12")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith('Error: swivel does not know "comon12". The nearest spellings are: common12,')


def test_refusals_say_what_to_do(run):
    with pytest.raises(UserError, match=r"lsa leaves it out.*dtm\.stop_words"):
        run["lsa"].most_similar("common0")
    with pytest.raises(UserError, match="at least 1"):
        run["lsa"].most_similar("t0w0", 0)
    with pytest.raises(UserError, match=r"bayes does not give word vectors\. Choose swivel or ppmi"):
        run.model_for("word vectors", "bayes")
    with pytest.raises(UserError, match='has no "glove"'):
        run.model_for("word vectors", "glove")


def test_highlights_name_different_words_and_their_neighbours(run):
    lines = [line.split(": ") for line in run["swivel"].highlights()]
    assert len({word for word, _ in lines}) == 3
    assert all(rest.split(", ")[0] == run["swivel"].most_similar(word)[0][0] for word, rest in lines)


def imported_by(*args):
    line = [sys.executable, "-X", "importtime", "-m", "distmodels", *map(str, args)]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    return {row.rpartition("|")[2].strip() for row in result.stderr.splitlines()}


def test_commands_import_only_what_they_need(run, tmp_path):
    cluster, slow = {"dask", "distributed", "prefect"}, {"numba", "pandas", "scipy", "sklearn"}
    assert not imported_by("--help") & (cluster | slow | {"numpy", "pyarrow", "pydantic"})
    assert not imported_by("similar", run.out, "T0w0") & (cluster | slow)
    assert "numba" in (searching := imported_by("search", run.out, "t0w0 t0w1"))
    held_out = ("--corpus", run.manifest["corpus"])
    others = imported_by("evaluate", run.out, *held_out) | imported_by("export", run.out, tmp_path / "dtm.npz")
    assert not (searching | others | imported_by("show", run.out)) & cluster


def test_a_terminal_without_hangul_still_gets_an_answer(tmp_path, command):
    distmodels.train(["rain 비", "snow 눈"], tmp_path, SMALL | TINY, models="lsa", language="none")
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert command("similar", tmp_path, "rain", env=environment).stdout.startswith("\\ube44 ")
    assert json.loads(command("similar", tmp_path, "rain", "--json", env=environment).stdout)[0]["term"] == "비"
