import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.naive_bayes import ComplementNB, MultinomialNB

import distmodels
from distmodels.errors import UserError
from distmodels.matrices.held_out import is_held_out
from tests.corpora import TINY, planted, stored_documents, write_corpus

PEERS = {"multinomial": MultinomialNB, "complement": ComplementNB}


def train(corpus, out, **settings):
    return distmodels.train(
        corpus, out, TINY | {"report.enabled": False}, models=["bayes"], label_column="label", **settings
    )


def relabelled(table, labels):
    return table.set_column(2, "label", labels)


def counts_for(model, texts):
    return CountVectorizer(vocabulary=model.terms, token_pattern=r"[^\W_]+").transform(texts)


@pytest.mark.parametrize("method", PEERS)
def test_probabilities_and_held_out_scores_equal_scikit_learns(tmp_path, method):
    table = planted(4000, length=2)
    texts, labels = np.array(table["text"]), np.array(table["label"])
    is_labelled = (np.arange(4000) % 5 > 0) & ((labels != "theme0") | (np.arange(4000) % 2 == 0))
    corpus = write_corpus(tmp_path / "in", relabelled(table, pa.array(labels, mask=~is_labelled)), 5)
    run = train(corpus, tmp_path / "out", bayes={"method": method, "alpha": 0.3}, input={"piece_bytes": 4000})
    model = run["bayes"]
    counts = counts_for(model, texts)

    peer = PEERS[method](alpha=0.3).fit(counts[is_labelled], labels[is_labelled])
    assert model.labels == list(peer.classes_)
    np.testing.assert_allclose(model.predict_proba(texts), peer.predict_proba(counts), atol=1e-12)
    stored = stored_documents(run, "bayes")
    assert stored.column_names == ["id", "n_tokens", "label", "probability"]
    assert stored["label"].to_pylist() == list(peer.predict(counts)) == list(model.transform(texts))
    assert stored["probability"].to_pylist()[:50] == [model.predict_proba([text]).max() for text in texts[:50]]

    is_held = is_held_out(model.read(texts).words.document_hashes(), is_labelled.sum()) & is_labelled
    without = PEERS[method](alpha=0.3).fit(counts[is_labelled & ~is_held], labels[is_labelled & ~is_held])
    truth, predicted = labels[is_held], without.predict(counts[is_held])
    assert model.info["confusion"] == {"labels": model.labels, "counts": confusion_matrix(truth, predicted).tolist()}
    assert model.metrics["accuracy"] == np.mean(truth == predicted) < 1
    scores = [[entry[name] for entry in model.classes()] for name in ("precision", "recall", "f1", "support")]
    np.testing.assert_allclose(scores, precision_recall_fscore_support(truth, predicted, average=None))


def test_held_out_documents_are_not_learned_from(tmp_path):
    texts = [f"only{number} " * 5 for number in range(4000)]
    labels = np.random.default_rng(0).integers(2, size=4000)
    model = train(pa.table({"text": texts, "label": labels}), tmp_path)["bayes"]
    assert np.array_equal(model.transform(texts), labels)
    assert model.metrics["accuracy"] < 0.65


def test_telling_terms_are_the_classes_own(tmp_path):
    run = train(planted(), tmp_path)
    published = pq.read_table(f"{run.folder}/bayes/classes.parquet").to_pylist()
    assert published == run["bayes"].classes(20)
    for number, entry in enumerate(published):
        assert entry["top_terms"][0] == f"t{number}w0"
        assert all(term.startswith(f"t{number}w") for term in entry["top_terms"])


@pytest.mark.parametrize(
    ("classes", "missing"),
    [
        (pa.array([-3, 7], pa.int8()), None),
        (pa.array([False, True]), None),
        (pa.array([0.5, 2.0]), float("nan")),
        (pa.array(["007", "7"]), ""),
        (pa.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]), None),
    ],
)
def test_labels_keep_their_type_and_unlabelled_rows_get_one(tmp_path, classes, missing):
    table = planted(400, n_themes=2)
    truth = classes.take(pc.equal(table["label"], "theme1").cast(pa.int8()).combine_chunks()).to_pylist()
    run = train(relabelled(table, pa.array([missing] * 50 + truth[50:], classes.type)), tmp_path)
    stored = stored_documents(run, "bayes")["label"]
    assert stored.type == classes.type
    assert stored.to_pylist() == truth
    assert run["bayes"].labels == classes.to_pylist()
    assert run["bayes"].metrics["labelled_documents"] == 350


def test_a_text_without_known_terms_gets_the_prior_and_a_small_corpus_no_scores(tmp_path):
    run = train(pa.table({"text": ["a b", "a", None, "c"], "label": ["y", "y", "y", "x"]}), tmp_path)
    model = run["bayes"]
    np.testing.assert_allclose(model.predict_proba(["", "unheard", None]), [[0.25, 0.75]] * 3)
    assert model.predict_proba([]).shape == (0, 2)
    assert model.predict_proba(["c " * 100_000]).tolist() == [[1, 0]]
    assert "accuracy" not in model.metrics
    assert "no held-out scores" in run.manifest["notes"][0]
    assert [entry["recall"] for entry in model.classes()] == [None, None]


@pytest.mark.parametrize(
    ("labels", "message"),
    [(np.arange(1200.0), "bayes.max_classes=1,000"), (["same"] * 1200, "only one"), ([None] * 1200, "no label")],
)
def test_a_column_that_holds_no_classes_is_refused(tmp_path, labels, message):
    with pytest.raises(UserError, match=message):
        train(relabelled(planted(1200, length=3), pa.array(labels)), tmp_path)
    assert not (tmp_path / "current.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("method", PEERS)
def test_probabilities_equal_scikit_learns_on_newsgroups(tmp_path, data, method):
    corpus = data / "newsgroups/train-000.parquet"
    settings = {"report.enabled": False, "bayes.method": method}
    model = distmodels.train(corpus, tmp_path, settings, models=["bayes"], label_column="label")["bayes"]
    known, new = (pq.read_table(data / f"newsgroups/{part}-000.parquet").to_pydict() for part in ("train", "test"))
    peer = PEERS[method]().fit(counts_for(model, known["text"]), known["label"])
    is_ascii = [text.isascii() for text in new["text"]]  # elsewhere the pattern above is not our tokenizer
    expected = peer.predict_proba(counts_for(model, new["text"]))
    np.testing.assert_allclose(model.predict_proba(new["text"])[is_ascii], expected[is_ascii], atol=1e-9)
    assert np.mean(model.transform(new["text"]) == new["label"]) > 0.77
