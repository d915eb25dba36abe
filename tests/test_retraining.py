"""A run on a corpus that has changed: what it pays for, and what keeps its identity."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distmodels
from distmodels.pipeline.changes import _moved
from tests.corpora import neighbour_purity, planted, stored_documents, write_corpus

SETTINGS = {"report.enabled": False, "lsa.dim": 5, "lda.topics": 4, "clusters.k": 4, "gate.enabled": False} | {
    f"{name}.dim": 12 for name in ("swivel", "glove", "ppmi", "word2vec")
}


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", planted(n_docs=1000), 4)


@pytest.fixture
def train(corpus, tmp_path):
    return lambda models, **options: distmodels.train(corpus, tmp_path / "out", SETTINGS, models=models, **options)


def add(corpus, name, texts):
    write_corpus(corpus, pa.table({"id": [f"{name}{n}" for n in range(len(texts))], "text": texts}), name=name)


def grow(corpus):
    add(corpus, "more", planted(n_docs=50, seed=9)["text"].to_pylist() + ["t0w0 t0w1 t0w999 t0w2 t0w3"] * 10)


def ids_of(run):
    return dict(zip(run.vocabulary["term"].to_pylist(), run.vocabulary["term_id"].to_pylist(), strict=True))


def starts(run):
    return {name: model["start"] for name, model in run.manifest["models"].items()}


def test_an_unchanged_or_only_touched_corpus_makes_no_version(train, corpus):
    class Stages(distmodels.progress.Progress):
        def stage_started(self, name):
            seen.append(name)

    first, seen = train("lsa"), []
    assert train("lsa", progress=Stages(), workers=1).version == first.version and seen == []
    os.utime(next(corpus.iterdir()), (1, 1))
    for _ in range(2):
        assert train("lsa", progress=Stages()).version == first.version and seen == ["tokens"]


def test_search_finds_snippets_in_a_corpus_that_has_moved(train, corpus, tmp_path):
    first = train("lsa")
    moved = distmodels.train(shutil.move(corpus, tmp_path / "moved"), tmp_path / "out", SETTINGS, models="lsa")
    assert moved.version == first.version
    assert "t0w" in str(moved.search("t0w0 t0w1")[0])


def test_a_skipped_file_is_reported_when_it_is_the_only_change(train, corpus, command, tmp_path):
    line = ("run", corpus, tmp_path / "out", "--models", "dtm", "--set", "input.max_bad_files=1")
    assert command(*line).returncode == 0
    (corpus / "broken.parquet").write_bytes(b"PAR1")
    for _ in range(2):
        assert "broken.parquet" in command(*line).stdout


def test_a_file_that_was_written_again_counts_as_changed_by_its_texts(tmp_path):
    def epochs(table):
        run = distmodels.train(write_corpus(tmp_path / "one", table), tmp_path / "out", SETTINGS, models="swivel")
        return run["swivel"].metrics["epochs"]

    table = planted(n_docs=4200)
    cold = epochs(table[:4000])
    assert epochs(table) <= cold / 4
    assert epochs(planted(n_docs=4200, seed=1)) == cold


def test_a_model_is_not_reused_over_a_base_that_was_trained_again(train, corpus, tmp_path):
    class Stopping(distmodels.progress.Progress):
        def stage_started(self, name):
            if name == "documents":
                raise KeyboardInterrupt

    train("swivel")
    grow(corpus)
    train("swivel")
    with pytest.raises(KeyboardInterrupt):
        train("sif", progress=Stopping())
    new = distmodels.train(corpus, tmp_path / "new", SETTINGS, models="sif")
    assert np.array_equal(train("sif", fresh=True)["sif"].components, new["sif"].components)


@pytest.mark.parametrize("name", ["lda", "clusters"])
def test_group_ids_of_a_rolled_back_version_are_not_given_out_again(train, corpus, tmp_path, name):
    def ids_with_new_theme(theme):
        add(corpus, "extra", [text.replace("t0w", theme) for text in planted(n_themes=1)["text"].to_pylist()])
        return set(train(name, fresh=True, lda={"topics": 5}, clusters={"k": 5})[name].state["ids"].tolist())

    first = set(train(name)[name].state["ids"].tolist())
    second = ids_with_new_theme("x") - first
    distmodels.rollback(tmp_path / "out")
    third = ids_with_new_theme("y") - first
    assert second and third and not second & third


@pytest.mark.parametrize("name", ["lda", "clusters"])
def test_a_theme_that_takes_over_night_by_night_gets_a_new_id(tmp_path, name):
    texts, seen = planted(n_docs=1000)["text"].to_pylist(), []
    chances = np.random.default_rng(0).random((len(texts), 40))
    for share in np.linspace(0, 1, 6):
        shifted = [
            " ".join(word.replace("t0w", "t9w") if chance < share else word for word, chance in zip(*pair, strict=True))
            for pair in zip(map(str.split, texts), chances, strict=True)
        ]
        run = distmodels.train(shifted, tmp_path, SETTINGS, models=name)
        seen.append(set(run[name].state["ids"].tolist()))
    assert seen[1] == seen[0] and seen[-1] - seen[0] == {4} and len(seen[-1] & seen[0]) == 3


def test_matrices_after_changes_equal_a_full_rebuild(train, corpus, tmp_path):
    train("dtm,cooccurrence")
    grow(corpus)
    (corpus / "part-000.parquet").unlink()
    pq.write_table(planted(n_docs=90, n_themes=5, seed=3, first_id=5000), corpus / "part-002.parquet")
    updated = train("dtm,cooccurrence")
    rebuilt = distmodels.train(corpus, tmp_path / "rebuilt", SETTINGS, models="dtm,cooccurrence")
    assert updated.manifest["statistics"]["files_read"] == 2
    assert ids_of(updated) != ids_of(rebuilt)
    assert updated.vocabulary.drop_columns("term_id") == rebuilt.vocabulary.drop_columns("term_id")
    for ours, theirs in ((updated.dtm(), rebuilt.dtm()), (updated.cooccurrence(), rebuilt.cooccurrence())):
        assert ours[1:] == theirs[1:] and (ours.matrix != theirs.matrix).nnz == 0


def test_only_a_changed_corpus_starts_warm(train, corpus):
    first = train("lsa,swivel")
    grow(corpus)
    second = train("lsa,swivel")
    assert (starts(second), second.manifest["parent"]) == ({"lsa": "warm", "swivel": "warm"}, first.version)
    assert second["swivel"].metrics["epochs"] <= first["swivel"].metrics["epochs"] / 4
    assert starts(train("lsa,swivel", swivel={"dim": 8})) == {"lsa": "carried", "swivel": "cold"}
    for options in ({"seed": 1}, {"seed": 1, "fresh": True}):
        cold = train("lsa,swivel", **options)
        assert (set(starts(cold).values()), cold.manifest["parent"]) == ({"cold"}, None)
        assert cold.manifest["statistics"]["files_read"] == 0


def test_fresh_and_a_deleted_cache_give_what_a_new_folder_does(train, corpus, tmp_path):
    train("lsa,swivel")
    grow(corpus)
    shutil.copytree(tmp_path / "out", tmp_path / "copy", symlinks=True, ignore=shutil.ignore_patterns("cache"))
    warm, fresh = train("lsa,swivel"), train("lsa,swivel", fresh=True)
    uncached, new = (
        distmodels.train(corpus, tmp_path / name, SETTINGS, models="lsa,swivel") for name in ("copy", "new")
    )
    for name in ("lsa", "swivel"):
        assert np.array_equal(warm[name].vectors, uncached[name].vectors)
        assert np.array_equal(fresh[name].vectors, new[name].vectors)


def test_valid_models_carry_forward_and_dropping_one_needs_a_flag(train, corpus):
    first, second = train("swivel"), train("glove")
    assert list(second) == ["swivel", "glove"]
    assert np.array_equal(first["swivel"].vectors, second["swivel"].vectors)
    grow(corpus)
    with pytest.raises(distmodels.UserError, match=r"would drop swivel.*--models glove,swivel.*--drop-models"):
        train("glove")
    assert list(train("glove", drop_models=True)) == ["glove"]


def test_a_change_that_touches_no_model_still_reaches_the_output(train):
    train("lsa")
    assert "label" in stored_documents(train("lsa", input={"carry": ["label"]}), "lsa").column_names
    assert "report.html" in train("lsa", input={"carry": ["label"]}, report={"enabled": True}).manifest["files"]


def test_term_ids_are_never_reused(train, corpus, tmp_path):
    out, meanings = tmp_path / "out", {}
    first = ids_of(train("dtm"))
    for word in ("apple", "pear", "plum", "apple"):
        add(corpus, "extra", [word] * 2000)
        ids = ids_of(train("dtm", fresh=True))
        assert first.items() <= ids.items()
        assert meanings.setdefault(ids[word], word) == word
        distmodels.rollback(out)
        distmodels.prune(out, keep=0)
        shutil.rmtree(out / "cache")
    assert len(meanings) == 3


@pytest.mark.parametrize("name", ["swivel", "glove", "ppmi", "word2vec"])
def test_a_retrained_word_space_faces_the_last_one(train, corpus, name):
    before = train(name)[name]
    grow(corpus)
    run = train(name)
    now = run[name]
    rows = [now.rows[term] for term in before.terms]
    assert (now.unit_vectors[rows] * before.unit_vectors).sum(axis=1).mean() > 0.95
    assert neighbour_purity(now) >= neighbour_purity(before) - 0.05
    if name in ("swivel", "glove"):
        unturned = now.state["rows"] + now.state["columns"]
        np.testing.assert_allclose(now.vectors @ now.vectors.T, unturned @ unturned.T, atol=1e-3)
    assert run.manifest["changes"]["new_terms"] == {"count": 1, "examples": ["t0w999"]}


def test_lsa_keeps_its_axes_and_stores_the_rotation(train, corpus):
    before = train("lsa,dtm")["lsa"]
    grow(corpus)
    run = train("lsa,dtm")
    now = run["lsa"]
    shared = now.vectors[[now.rows[term] for term in before.terms]]
    weighted = run.dtm("tfidf").matrix
    np.testing.assert_allclose(np.linalg.norm(weighted @ now.components, axis=0), now.singular_values, rtol=1e-3)
    assert ((shared * before.vectors).sum(axis=0) > 0).all()
    assert np.linalg.norm(shared @ now.rotation - before.vectors) < np.linalg.norm(shared - before.vectors)


def test_what_changed_is_published(train, corpus):
    add(corpus, "old", ["t1w0 t1w1 wanderer t1w2 t1w3 vanishing"] * 40)
    first = train("swivel,lda,clusters")
    add(corpus, "old", ["t2w0 t2w1 wanderer t2w2 t2w3 arriving"] * 40)
    run = train("swivel,lda,clusters")
    terms, words, groups = (
        pq.read_table(f"{run.folder}/changes/{n}.parquet").to_pylist() for n in ("terms", "words", "groups")
    )
    assert [(row["term"], row["status"]) for row in terms] == [("arriving", "new"), ("vanishing", "lost")]
    assert next(row["term"] for row in words if row["model"] == "swivel") == "wanderer"
    for name, ids in (("lda", first["lda"].topic_ids), ("clusters", first["clusters"].state["ids"])):
        rows = [row for row in groups if row["model"] == name]
        assert [(row["id"], row["status"]) for row in rows] == [(number, "kept") for number in sorted(ids)]
        assert sum(row["share"] for row in rows) == pytest.approx(1)


def test_a_word_that_turns_right_round_has_moved_by_two(train):
    model = train("swivel")["swivel"]
    vectors = model.vectors.copy()
    vectors[7] *= -1
    furthest = _moved(model, SimpleNamespace(own_vocabulary=model.own_vocabulary, vectors=vectors)).to_pylist()[0]
    assert (furthest["term"], furthest["moved"]) == (model.terms[7], pytest.approx(2, abs=0.05))


@pytest.mark.slow
def test_ten_warm_steps_keep_quality_and_direction(data, judge, tmp_path):
    table, corpus = pq.read_table(data / "english"), tmp_path / "corpus"
    bounds = [round(len(table) / 1.05**steps) for steps in range(10, -1, -1)]
    settings = {"report.enabled": False, "vocabulary.max_terms": 30720, "models": "swivel", "publish.keep_versions": 1}
    before = None
    for number, (start, end) in enumerate(zip([0, *bounds], bounds, strict=False)):
        write_corpus(corpus, table[start:end], name=f"day{number:02d}")
        model = distmodels.train(corpus, tmp_path / "out", settings)["swivel"]
        if before:
            common = [term for term in model.terms[:5000] if term in before.rows]
            pairs = (side.unit_vectors[[side.rows[term] for term in common]] for side in (model, before))
            assert np.einsum("ij,ij->i", *pairs).mean() >= 0.95
        before = model
    scores = judge.score_words(model.terms, model.vectors)
    assert scores["en_wordsim353"]["score"] >= 0.68 and scores["questions-words"]["score"] >= 0.48
