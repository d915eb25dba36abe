from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distmodels
from distmodels.errors import UserError
from distmodels.kernels import word2vec as kernels
from distmodels.kernels.lanes import aligned_copy
from distmodels.models.word2vec.balancing import balanced
from distmodels.models.word2vec.merging import Update, merge
from distmodels.models.word2vec.schedule import make_schedule
from distmodels.models.word2vec.settings import Word2vecSettings
from distmodels.models.word2vec.slices import spans_of
from distmodels.progress import Progress
from tests.corpora import TINY, planted, write_corpus


def train(corpus, out, config=None, progress=None, **word2vec):
    settings = TINY | {"report.enabled": False, "word2vec.dim": 20} | (config or {})
    return distmodels.train(corpus, out, settings, progress=progress, models=["word2vec"], word2vec=word2vec)


def share_with_a_neighbour_of_their_theme(model, prefix="t"):
    words = [term for term in model.terms if term.startswith(prefix)]
    return np.mean([model.most_similar(word, 1)[0][0].startswith(word[:3]) for word in words])


def slow_loss(rows, columns, contexts, targets, is_cbow):
    inputs = rows[contexts].mean(axis=0, keepdims=True) if is_cbow else rows[contexts]
    negatives = [target for target in targets[1:] if target != targets[0]]
    return np.logaddexp(0, -inputs @ columns[targets[0]]).sum() + np.logaddexp(0, inputs @ columns[negatives].T).sum()


def finite_differences(loss, vectors):
    gradient = np.zeros_like(vectors)
    for at in np.ndindex(vectors.shape):
        for change in (1e-6, -1e-6):
            vectors[at] += change
            gradient[at] += loss() / (2 * change)
            vectors[at] -= change
    return gradient


@pytest.mark.parametrize("is_cbow", [False, True])
@pytest.mark.parametrize(("dim", "reach"), [(3, 1), (40, 3)])
def test_steps_follow_the_gradient_by_finite_differences(is_cbow, dim, reach):
    random = np.random.default_rng(0)
    rows, columns = random.normal(0, dim**-0.25, (2, 9, dim))
    words = random.permutation(8).astype(np.uint32)
    windows = np.array([(max(0, at - reach), min(8, at + reach + 1)) for at in range(8)], np.int32)
    # So few terms that negatives repeat, and hit the centre.
    targets = np.column_stack([words, random.integers(8, size=(8, 5))]).astype(np.uint32)
    trained = [aligned_copy(vectors.astype(np.float32)) for vectors in (rows, columns)]
    work = kernels.workspace(reach, trained[0].shape[1])
    total, _ = kernels.train_windows(*trained, words, windows, targets, (0.1, 0.02), is_cbow, work)

    for centre, (first, last) in enumerate(windows):
        contexts = np.delete(words[first:last], centre - first)
        loss = partial(slow_loss, rows, columns, contexts, targets[centre], is_cbow)
        if centre == 0:
            assert total == pytest.approx(loss(), rel=1e-4)
        rate = 0.1 - 0.01 * centre
        row_gradient, column_gradient = finite_differences(loss, rows), finite_differences(loss, columns)
        rows -= rate * row_gradient * (len(contexts) if is_cbow else 1)
        columns -= rate * column_gradient
    np.testing.assert_allclose(trained[0][:8, :dim], rows[:8], atol=2e-5)
    np.testing.assert_allclose(trained[1][:, :dim], columns, atol=2e-5)
    assert not trained[0][:, dim:].any()


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=30))
def test_the_alias_table_holds_its_chances(counts):
    chances = np.array(counts) / sum(counts)
    thresholds, others = kernels.alias_table(chances).T
    kept = thresholds / 2**32
    np.testing.assert_allclose((kept + np.bincount(others, 1 - kept, len(counts))) / len(counts), chances, atol=1e-8)


def test_draws_have_their_chances_and_windows_stay_in_their_document():
    stream = np.tile(np.arange(4, dtype=np.uint32), 20_000) % 3 + np.repeat(np.arange(4000, dtype=np.uint32) * 3, 20)
    runs = np.arange(4000)[:, None] * 20 + np.array([0, 20])
    words, windows = kernels.subsample(stream, runs, np.tile(np.float32([1, 0.3, 0]), 4000), 3, 7)
    np.testing.assert_allclose(np.bincount(words % 3, minlength=3), [40_000, 6000, 0], rtol=0.03)
    assert np.array_equal(words[windows[:, 0]] // 3, words // 3)
    assert np.array_equal(words[windows[:, 1] - 1] // 3, words // 3)
    reaches = np.abs(windows - np.arange(len(words))[:, None] - [0, 1]).max(axis=1)
    np.testing.assert_allclose(np.bincount(reaches) / len(words), [0, 1 / 3, 1 / 3, 1 / 3], atol=0.01)

    chances = np.array([0.6, 0.3, 0.09, 0.01])
    targets = kernels.draw_targets(words, kernels.alias_table(chances), 7)
    assert np.array_equal(targets[:, 0], words)
    np.testing.assert_allclose(np.bincount(targets[:, 1:].ravel()) / targets[:, 1:].size, chances, rtol=0.1)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=6).filter(sum), st.integers(1, 9), st.integers(1, 40))
def test_each_token_is_trained_once_an_epoch(block_tokens, epochs, shards):
    bounds = np.cumsum([0, *block_tokens])
    schedule = make_schedule(Word2vecSettings(epochs=epochs, shards=shards), sum(block_tokens), None, 0)
    visits = [np.zeros(size, int) for size in block_tokens]
    for number in range(len(schedule)):
        for start, stop in schedule[number].slices:
            for file, first, last in spans_of(start, stop, bounds):
                visits[file][first:last] += 1
    assert (np.concatenate(visits) == epochs).all()
    assert max(len(schedule[number].slices) for number in range(len(schedule))) == shards


def test_merged_shards_land_where_one_would_on_a_quadratic_loss():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    strengths, visits, goal = np.array([1e-4, 1e-2, 1]), np.float32([[1], [30], [5000]]), np.array([0.3, -0.5, 0.2])

    def descent(n_visits):
        return ((goal @ axes * -np.expm1(-n_visits * strengths)) @ axes.T).astype(np.float32)

    shard = Update(np.arange(3), descent(visits), np.hstack([visits, visits**2]), axes * strengths @ axes.T, 1)
    merged = merge({"vectors": np.zeros((4, 3), np.float32)}, [shard] * 16)["vectors"]
    np.testing.assert_allclose(merged, np.vstack([descent(16 * visits), np.zeros(3)]), atol=1e-4)


@pytest.mark.parametrize("n_terms", [4, 50])
def test_balanced_vectors_are_the_halves_of_their_products_svd(n_terms):
    rows, columns = np.random.default_rng(0).normal(1, 1, (2, n_terms, 6)).astype(np.float32)
    left, values, right = np.linalg.svd((rows - rows.mean(axis=0)) @ (columns - columns.mean(axis=0)).T)
    stretch = np.float32([1, 5, 1, 0.2, 1, 1])
    rows, columns = balanced(rows * stretch, columns / stretch)
    np.testing.assert_allclose(rows @ columns.T, left * values @ right, atol=1e-3)
    np.testing.assert_allclose(rows @ rows.T, left * values @ left.T, atol=1e-3)


@pytest.mark.parametrize("settings", [{}, {"shards": 12, "epochs": 30}, {"method": "cbow"}])
def test_planted_themes_become_neighbours(tmp_path, settings):
    model = train(planted(), tmp_path, **settings)["word2vec"]
    assert share_with_a_neighbour_of_their_theme(model) > 0.98
    assert model.history[-1]["loss"] < 0.6 * 6 * np.log(2)  # what zero vectors cost


def test_published_vectors_are_rows_columns_or_both(tmp_path):
    found = {
        kind: train(planted(50), tmp_path / kind, vectors=kind, epochs=2)["word2vec"].vectors
        for kind in ("row", "sum", "concat")
    }
    rows, columns = np.hsplit(found["concat"], 2)
    assert np.array_equal(found["row"], rows)
    assert np.array_equal(found["sum"], rows + columns)


@pytest.mark.parametrize("shards", [1, 4])
def test_repetitive_text_does_not_diverge(tmp_path, shards):
    texts = ["ha " * 3000, "tick tock " * 3000, *planted(50)["text"].to_pylist()]
    model = train(texts, tmp_path, sample=1, window=50, epochs=10, shards=shards)["word2vec"]
    assert np.abs(model.vectors).max() < 20


def test_what_cannot_be_learned_is_not_published(tmp_path):
    with pytest.raises(UserError, match="no document has two words"):
        train(["one", "word", "each"], tmp_path)
    assert not (tmp_path / "current.json").exists()


def test_an_interrupted_run_resumes_to_the_same_bits(tmp_path):
    corpus, settings = write_corpus(tmp_path / "in", planted(100)), {"shards": 2, "epochs": 4}
    whole = train(corpus, tmp_path / "whole", {"cluster.workers": 1}, **settings)["word2vec"]

    class Interrupting(Progress):
        def __init__(self, step):
            self.step = step

        def advanced(self, done, total):
            if (done, total) == (self.step, len(whole.history)):
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(corpus, tmp_path / "cut", {"cluster.checkpoint_seconds": 0}, Interrupting(5), **settings)
    # Were it to start again, it would be interrupted again.
    resumed = train(corpus, tmp_path / "cut", None, Interrupting(1), **settings)["word2vec"]
    assert np.array_equal(resumed.vectors, whole.vectors)
    assert resumed.history == whole.history


def test_a_warm_start_is_short_keeps_its_space_and_learns_new_words(tmp_path):
    corpus = write_corpus(tmp_path / "in", planted(1000))
    before = train(corpus, tmp_path / "out")["word2vec"]
    more = planted(250, n_themes=5, seed=1, first_id=1000)
    write_corpus(corpus, more.filter(np.array(more["label"]) == "theme4").slice(0, 50), name="more")
    after = train(corpus, tmp_path / "out")["word2vec"]
    assert after.metrics["epochs"] == before.metrics["epochs"] / 5
    assert share_with_a_neighbour_of_their_theme(after, "t4") > 0.95
    same = [
        after.unit_vectors[after.rows[term]] @ vector
        for term, vector in zip(before.terms, before.unit_vectors, strict=True)
    ]
    assert np.mean(same) > 0.9


@pytest.mark.slow
def test_quality_on_wikipedia(tmp_path, data, judge):
    model = train(data / "english", tmp_path, {"vocabulary.max_terms": 30720}, dim=100, shards=8)["word2vec"]
    scores = judge.score_words(model.terms, model.vectors)
    assert scores["en_wordsim353"]["score"] >= 0.667
    assert scores["questions-words"]["score"] >= 0.463


@pytest.mark.slow
def test_defaults_converge_on_a_small_corpus(tmp_path, data):
    model = train(data / "ptb", tmp_path, {"text.tokenizer": "whitespace"}, dim=100)["word2vec"]
    for word, expected in {"toyota": {"nissan", "honda", "mazda"}, "car": {"cars", "truck", "auto"}}.items():
        assert len(expected & {term for term, _ in model.most_similar(word)}) >= 2
