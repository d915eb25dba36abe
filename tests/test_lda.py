"""LDA through the public interface, on corpora whose themes are known."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import distmodels
from distmodels.errors import UserError
from distmodels.matrices.held_out import is_held_out
from tests.corpora import TINY, planted, stored_documents, vectors_of, write_corpus

METHODS = ["online", "vb", "gibbs"]


def train(corpus, out, config=None, client=None, seed=0, fresh=False, **lda):
    config = {"report.enabled": False} | (config or {})
    return distmodels.train(corpus, out, config, client=client, models=["lda"], seed=seed, fresh=fresh, lda=lda)


def themes_by_id(model):
    """The planted theme of each topic whose top words, the common ones aside, all come from one."""
    found = {}
    for topic in model.topics(15):
        themes = {term.partition("w")[0] for term in topic["top_terms"] if not term.startswith("common")}
        found[topic["topic_id"]] = themes.pop() if len(themes) == 1 else None
    return found


def mixed_corpus(n_docs, n_topics, concentration, seed=0):
    """Drawn from LDA's own model, with overlapping topics. Returns the texts and P(term | topic) by term."""
    random = np.random.default_rng(seed)
    chances = random.dirichlet(np.full(400, 0.05), n_topics)
    mixtures = random.dirichlet(np.asarray(concentration) * np.ones(n_topics), n_docs)
    terms = np.array([f"w{number}" for number in range(400)])
    texts = [" ".join(np.repeat(terms, counts)) for counts in random.multinomial(80, mixtures @ chances)]
    return texts, dict(zip(terms, chances.T, strict=True))


def overlaps(model, truth):
    """Bhattacharyya coefficients: (true topics, found topics)."""
    return np.sqrt([truth[term] for term in model.terms]).T @ np.sqrt(model.vectors)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(planted(), tmp_path_factory.mktemp("lda"), topics=4)


@pytest.mark.parametrize("method", METHODS)
def test_planted_topics_are_recovered(tmp_path, method):
    texts, truth = mixed_corpus(2000, 15, 0.1)
    model = train(texts, tmp_path, TINY, topics=15, method=method)["lda"]
    assert overlaps(model, truth).max(axis=1).min() > 0.93
    assert model.history[-1]["loss"] < model.history[0]["loss"] + 0.01


def test_the_document_prior_is_learned(tmp_path):
    prior = np.array([1.2, 0.4, 0.2, 0.1, 0.1])
    texts, truth = mixed_corpus(3000, 5, prior)
    model = train(texts, tmp_path / "learned", TINY, topics=5)["lda"]
    np.testing.assert_allclose(model.prior[overlaps(model, truth).argmax(axis=1)], prior, rtol=0.5)
    fixed = train(texts[:300], tmp_path / "fixed", TINY, topics=5, document_prior=0.25)["lda"]
    assert fixed.prior.tolist() == [0.25] * 5


def test_published_files_agree(run):
    model = run["lda"]
    table = pq.read_table(f"{run.folder}/lda/topics.parquet")
    assert table["topic_id"].to_pylist() == model.topic_ids.tolist() == [0, 1, 2, 3]
    assert sorted(themes_by_id(model).values()) == ["t0", "t1", "t2", "t3"]
    assert [terms[0] for terms in table["top_terms"].to_pylist()] == [model.terms[i] for i in model.vectors.argmax(0)]
    np.testing.assert_allclose(model.vectors.sum(axis=0), 1, rtol=1e-4)
    mixtures = vectors_of(stored_documents(run, "lda"))
    np.testing.assert_allclose(table["share"], mixtures.mean(axis=0), atol=0.02)
    assert (mixtures.max(axis=1) > 0.8).all()


def test_a_documents_mixture_never_depends_on_its_batch(run):
    model, texts = run["lda"], planted()["text"].to_pylist()
    stored = vectors_of(stored_documents(run, "lda"))
    np.testing.assert_array_equal(model.transform(texts[::-1])[::-1], stored)
    np.testing.assert_array_equal([model.transform([text])[0] for text in texts[:5]], stored[:5])
    np.testing.assert_allclose(model.transform(["", "unheard", None]), [model.prior / model.prior.sum()] * 3, rtol=1e-6)


def test_relevance_ranks_as_sievert_and_shirley_define_it(run):
    model = run["lda"]
    chances = model.vectors.astype(np.float64)
    relevance = 0.6 * np.log(chances) + 0.4 * np.log(chances / (chances @ model.shares)[:, None])
    for column, topic in enumerate(model.topics(12, relevance=0.6)):
        ranked = relevance[[model.terms.index(term) for term in topic["top_terms"]], column]
        np.testing.assert_allclose(ranked, np.sort(relevance[:, column])[::-1][:12], atol=1e-5)
    with pytest.raises(UserError, match="between 0 and 1"):
        model.topics(relevance=2)


@pytest.mark.parametrize("method", METHODS)
def test_workers_order_and_checkpoints_change_no_bit(tmp_path, process_client, method):
    table, settings = planted(900), {"topics": 4, "method": method, "tasks": 6, "passes": 4}
    alone = train(table, tmp_path / "alone", {"cluster.workers": 1}, **settings)["lda"]
    corpus = write_corpus(tmp_path / "corpus", table.sort_by("label"), n_files=3)
    shared = train(corpus, tmp_path / "shared", {"cluster.checkpoint_seconds": 0}, process_client, **settings)["lda"]
    np.testing.assert_array_equal(alone.vectors, shared.vectors)
    assert alone.history == shared.history
    assert alone.metrics["passes"] == 4


def test_a_list_of_topic_counts_keeps_the_best(tmp_path):
    model = train(mixed_corpus(1500, 8, 0.1)[0], tmp_path, TINY, topics=[8, 2, 4])["lda"]
    curve = model.info["curve"]
    assert [row["topics"] for row in curve] == [2, 4, 8]
    assert curve[0]["perplexity"] > curve[1]["perplexity"] > curve[2]["perplexity"] == model.metrics["perplexity"]
    assert model.vectors.shape[1] == 8


def test_tfidf_input_lowers_the_common_words(tmp_path):
    def common_mass(model):
        return model.vectors[[term.startswith("common") for term in model.terms]].sum() / 4

    table = planted()
    table = table.set_column(1, "text", [[f"{text} commonplace commonplace" for text in table["text"].to_pylist()]])
    counted = train(table, tmp_path / "counted", TINY, topics=4)["lda"]
    run = train(table, tmp_path / "weighted", TINY, topics=4, weighting="textbook")
    assert common_mass(run["lda"]) < 0.8 * common_mass(counted)
    assert sorted(themes_by_id(run["lda"]).values()) == ["t0", "t1", "t2", "t3"]
    np.testing.assert_array_equal(run["lda"].transform(table["text"]), vectors_of(stored_documents(run, "lda")))


@pytest.mark.parametrize("seed", range(4))
def test_three_sentences_give_two_themes_and_a_mixture(tmp_path, seed):
    texts = ["apple banana eat", "cute puppy like", "tiny cute puppy banana eat"]
    fruit, puppy, both = train(texts, tmp_path, TINY, seed=seed, topics=2)["lda"].transform(texts)
    assert min(fruit.max(), puppy.max()) > 0.7
    assert fruit.argmax() != puppy.argmax()
    assert both.min() > 0.3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "texts",
    [["word"], ["a", "b", "", "a"], [" ".join(f"w{i % 5000}" for i in range(200_000)), "w1 w2", "w3"]],
    ids=["one word", "single words", "one huge document"],
)
def test_awkward_corpora_give_distributions(tmp_path, method, texts):
    run = train(texts, tmp_path, TINY, topics=5, method=method, **({"passes": 5} if method == "gibbs" else {}))
    np.testing.assert_allclose(run["lda"].vectors.sum(axis=0), 1, rtol=1e-3)
    np.testing.assert_allclose(vectors_of(stored_documents(run, "lda")).sum(axis=1), np.ones(len(texts)), rtol=1e-5)


def test_copies_of_a_held_out_text_are_still_learned(tmp_path, run):
    texts = [f"first{number} second{number}" for number in range(200)]
    held = texts[is_held_out(run["lda"].read(texts).words.document_hashes(), 300).argmax()]
    model = train([held] * 300, tmp_path, TINY, topics=2)["lda"]
    assert model.state["totals"].sum() == pytest.approx(600)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topics": 0}, "from 1 to 4096"),
        ({"topics": []}, "from 1 to 4096"),
        ({"topics": "many"}, "from 1 to 4096"),
        ({"method": "gibbs", "weighting": "tfidf"}, "whole counts"),
        ({"weighting": "textbook"}, "every textbook weight is zero"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        train(["same words", "same words"], tmp_path, TINY, **settings)


def renamed(table, old, new):
    return table.set_column(1, "text", [[text.replace(old, new) for text in table["text"].to_pylist()]])


@pytest.mark.parametrize("method", METHODS)
def test_a_new_theme_wins_a_topic_and_the_others_keep_their_ids(tmp_path, method):
    corpus, out = write_corpus(tmp_path / "corpus", planted(1200)), tmp_path / "out"
    first = train(corpus, out, topics=5, method=method)["lda"]
    write_corpus(corpus, planted(60, seed=1, first_id=2000), name="more")
    second = train(corpus, out, topics=5, method=method)["lda"]
    assert second.topic_ids.tolist() == first.topic_ids.tolist()
    assert second.metrics["passes"] <= first.metrics["passes"] / 4

    write_corpus(corpus, renamed(planted(100, n_themes=1, seed=2, first_id=3000), "t0w", "t9w"), name="novel")
    third = train(corpus, out, topics=5, method=method)["lda"]
    before, after = themes_by_id(second), themes_by_id(third)
    assert after.pop(5) == "t9"
    assert sorted(after.values()) == ["t0", "t1", "t2", "t3"]
    assert all(before[label] == theme for label, theme in after.items())


def test_a_cold_start_keeps_ids_too(tmp_path):
    corpus, out = write_corpus(tmp_path / "corpus", planted()), tmp_path / "out"
    first = themes_by_id(train(corpus, out, topics=4)["lda"])
    assert themes_by_id(train(corpus, out, topics=4, seed=7)["lda"]) == first
    write_corpus(corpus, renamed(planted(200, n_themes=1, first_id=3000), "t0w", "t9w"), name="novel")
    assert themes_by_id(train(corpus, out, topics=5)["lda"]) == first | {4: "t9"}


def judged(judge, model, texts):
    return judge.score_topics(model.terms, model.vectors, [judge.tokens(text) for text in texts])


@pytest.fixture(scope="module")
def newsgroups(data):
    held_out = pq.read_table(data / "newsgroups/test-000.parquet")["text"][:2000].to_pylist()
    return pq.read_table(data / "newsgroups/train-000.parquet", columns=["id", "text", "label"]), held_out


@pytest.mark.slow
def test_real_text_scores_as_well_as_tomotopy(tmp_path, judge, newsgroups):
    tomotopy = pytest.importorskip("tomotopy")
    table, held_out = newsgroups
    ours = [train(table, tmp_path / method, method=method)["lda"] for method in ("online", "gibbs")]
    peer, terms = tomotopy.LDAModel(k=20, seed=1), ours[0].terms
    known = set(terms)
    for text in table["text"].to_pylist():
        peer.add_doc([token for token in judge.tokens(text) if token in known])
    peer.train(200, workers=1)
    chances = np.transpose([peer.get_topic_word_dist(topic) for topic in range(20)])
    theirs = judge.score_topics(list(peer.used_vocabs), chances, [judge.tokens(text) for text in held_out])
    for model in ours:
        scores = judged(judge, model, held_out)
        assert scores["perplexity"] < 1.02 * theirs["perplexity"]
        assert scores["npmi"] > theirs["npmi"] - 0.03  # the seed alone moves either side's by 0.02


@pytest.mark.slow
def test_ten_warm_starts_match_a_cold_one(tmp_path, judge, newsgroups):
    table, held_out = newsgroups
    bounds = (len(table) / 1.05 ** np.arange(10, -1, -1)).astype(int)
    corpus = write_corpus(tmp_path / "corpus", table[: bounds[0]])
    first_ids = train(corpus, tmp_path / "warm")["lda"].topic_ids
    for night in range(10):
        write_corpus(corpus, table[bounds[night] : bounds[night + 1]], name=f"night{night}")
        warm = train(corpus, tmp_path / "warm")["lda"]
    cold = train(table, tmp_path / "cold")["lda"]
    assert judged(judge, warm, held_out)["perplexity"] < 1.02 * judged(judge, cold, held_out)["perplexity"]
    assert warm.metrics["passes"] <= cold.metrics["passes"] / 5
    assert len(set(warm.topic_ids) & set(first_ids)) >= 19
