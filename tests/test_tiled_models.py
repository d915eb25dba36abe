"""Swivel and GloVe: their kernels against the papers' losses, and the vectors that they arrive at."""

import tracemalloc

import numba
import numpy as np
import pytest
import scipy.sparse as sp

import distmodels
from distmodels.kernels import functions, glove, swivel
from distmodels.kernels.lanes import aligned_copy, aligned_zeros
from distmodels.models.swivel.fit import importances, term_facts
from tests.corpora import TINY, neighbour_purity, planted

QUIET = {"report.enabled": False}
SIZE, DIM = 150, 5  # more rows than one chunk
HUGE = 1e14  # as the optimiser's sum, it makes a step a fixed multiple of the gradient


@pytest.fixture(scope="module")
def tile():
    """Counts with one term that never occurs, and random vectors for both sides."""
    random = np.random.default_rng(0)
    counts = random.poisson(40 / np.outer(np.arange(1, SIZE + 1), np.arange(1, SIZE + 1)) ** 0.6) / 2
    counts = counts + counts.T
    counts[7], counts[:, 7] = 0, 0
    return counts, *(random.normal(0, 0.3, (SIZE, DIM)).astype(np.float32).astype(float) for _ in range(2))


def cells_of(counts):
    matrix = sp.csr_array(counts)
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint16), matrix.data.astype(np.float32)


def swivel_loss(counts, rows, columns):
    seen = counts.sum(axis=1) > 0
    x, products = counts[seen][:, seen], rows[seen] @ columns[seen].T
    pmi = np.log(np.where(x > 0, x, 1) * x.sum() / np.outer(x.sum(axis=1), x.sum(axis=0)))
    return np.where(x > 0, (0.1 + 0.25 * np.sqrt(x)) * (products - pmi) ** 2 / 2, np.logaddexp(0, products - pmi)).sum()


def swivel_step(counts, rows, columns, n_pairs, seed=0, moves_columns=True):
    """The kernel's loss, and the gradients that its step reveals."""
    facts = term_facts(counts.sum(axis=1), n_pairs)
    sides = [(aligned_copy(v.astype(np.float32)), np.full((SIZE, 1), HUGE, np.float32), facts) for v in (rows, columns)]
    slopes = aligned_zeros((swivel.CHUNK, 16)), aligned_zeros((SIZE, 16))
    loss = swivel.train_tile(cells_of(counts), *sides, *slopes, DIM, (0.9 * HUGE) ** 0.5, 0.0, moves_columns, seed)
    return loss, rows - sides[0][0][:, :DIM], columns - sides[1][0][:, :DIM]


def slopes_by_differences(loss, point, step=1e-5):
    slopes = np.zeros_like(point)
    for index in np.ndindex(point.shape):
        nudge = np.zeros_like(point)
        nudge[index] = step
        slopes[index] = (loss(point + nudge) - loss(point - nudge)) / (2 * step)
    return slopes


def test_exact_swivel_follows_the_papers_loss(tile):
    counts, rows, columns = tile
    loss, row_slopes, column_slopes = swivel_step(*tile, SIZE**2)
    assert loss == pytest.approx(swivel_loss(*tile), rel=1e-4)
    expected = slopes_by_differences(lambda moved: swivel_loss(counts, moved, columns), rows)
    np.testing.assert_allclose(row_slopes, expected, atol=1e-3)
    expected = slopes_by_differences(lambda moved: swivel_loss(counts, rows, moved), columns)
    np.testing.assert_allclose(column_slopes, expected, atol=1e-3)


def test_sampled_swivel_has_the_exact_gradient_on_average(tile):
    exact = swivel_step(*tile, SIZE**2)
    samples = [swivel_step(*tile, SIZE**2 / 4, seed) for seed in range(2000)]
    for expected, sampled in zip(exact, zip(*samples, strict=True), strict=True):
        error_of_one, error_of_mean = (
            np.linalg.norm(found - expected) for found in (sampled[0], np.mean(sampled, axis=0))
        )
        assert error_of_mean < 0.02 * np.linalg.norm(expected)
        assert error_of_mean < error_of_one / 3


def test_rows_take_the_same_step_when_the_columns_are_held_still(tile):
    (loss, row_slopes, _), alone = (swivel_step(*tile, SIZE**2 / 4, 0, moves) for moves in (True, False))
    assert alone[0] == loss and np.array_equal(alone[1], row_slopes) and not alone[2].any()


def test_importances_spend_the_budget():
    totals = 1e6 / np.arange(1, 5001)
    chances = np.minimum(1, np.outer(*[importances(totals, 1e6)] * 2))
    assert chances.sum() == pytest.approx(1e6, rel=0.05)


def test_glove_follows_the_papers_loss(tile):
    counts, rows, columns = tile
    biases = np.random.default_rng(1).normal(0, 0.3, (2, SIZE, 1))
    left, right = np.hstack([rows, biases[0]]), np.hstack([columns, biases[1]])

    def loss(left, right):
        errors = left[:, :-1] @ right[:, :-1].T + left[:, -1:] + right[:, -1] - np.log(np.where(counts, counts, 1))
        return (np.minimum(1, counts / 10) ** 0.75 * errors**2).sum() / 2

    rate, facts, sides = 1e-4, np.zeros((SIZE, 1), np.float32), []
    for start in (left, right):
        scalars = np.hstack([np.full((SIZE, 1), HUGE), start[:, -1:], np.full((SIZE, 1), HUGE)]).astype(np.float32)
        sides.append((aligned_copy(start[:, :-1].astype(np.float32)), scalars, facts))
    found = glove.train_tile(cells_of(counts), *sides, DIM, 10.0, rate * HUGE**0.5, 0.0, True, 0)
    assert found == pytest.approx(loss(left, right), rel=5e-3)
    expected = slopes_by_differences(lambda moved: loss(moved, right), left)
    expected = expected, slopes_by_differences(lambda moved: loss(left, moved), right)
    for start, (vectors, scalars, _), slopes in zip((left, right), sides, expected, strict=True):
        stepped = (start - np.hstack([vectors[:, :DIM], scalars[:, [glove.BIAS]]])) / rate
        assert np.linalg.norm(stepped - slopes) < 0.01 * np.linalg.norm(slopes)


def test_arithmetic_exp_and_log_agree_with_numpy():
    both = numba.njit(lambda x: (functions.exp(x), functions.log(abs(x) + np.float32(1e-6))))
    points = np.linspace(-59, 59, 2001, dtype=np.float32)
    exps, logs = zip(*map(both, points), strict=True)
    np.testing.assert_allclose(exps, np.exp(points), rtol=2e-5)
    np.testing.assert_allclose(logs, np.log(abs(points) + 1e-6), atol=2e-5)


@pytest.mark.parametrize("name", ["swivel", "glove"])
@pytest.mark.parametrize(("n_themes", "words_a_theme", "grid"), [(2, 5, None), (6, 60, 1), (6, 60, 4)])
def test_planted_themes_are_recovered_at_any_size(tmp_path, name, n_themes, words_a_theme, grid):
    texts = planted(n_docs=3000, n_themes=n_themes, words_a_theme=words_a_theme)["text"].to_pylist()
    # GloVe learns from observed pairs alone, so the themes must meet now and then.
    corpus = [" ".join(texts[start : start + 10]) for start in range(0, len(texts), 10)]
    model = distmodels.train(corpus, tmp_path, QUIET | {name: {"dim": 8, "grid": grid}}, models=name)[name]
    assert neighbour_purity(model) > 0.97
    assert model.history[-1]["loss"] < model.history[0]["loss"]


@pytest.mark.parametrize("name", ["swivel", "glove"])
def test_a_term_with_no_neighbour_gets_a_zero_vector(tmp_path, name):
    model = distmodels.train(["alone", *["a b c"] * 3], tmp_path, TINY | QUIET, models=name)[name]
    assert [term for term, vector in zip(model.terms, model.vectors, strict=True) if not vector.any()] == ["alone"]


@pytest.mark.parametrize("name", ["swivel", "glove"])
def test_a_model_that_diverges_is_not_published(tmp_path, name):
    with pytest.raises(distmodels.DistmodelsError, match="diverged"):
        distmodels.train(planted(), tmp_path, QUIET | {name: {"learning_rate": 1e30}}, models=name)
    assert not (tmp_path / "current.json").exists()
    assert not list(tmp_path.glob("versions/*"))


@pytest.mark.slow
def test_scores_on_english(data, judge, tmp_path):
    run = distmodels.train(
        data / "english", tmp_path, QUIET | {"vocabulary.max_terms": 30720}, models="swivel,glove,ppmi"
    )
    for name, floors in {"swivel": (0.68, 0.48), "glove": (0.56, 0.38), "ppmi": (0.65, 0.3)}.items():
        scores = judge.score_words(run[name].terms, run[name].vectors)
        assert scores["en_wordsim353"]["score"] >= floors[0], name
        assert scores["questions-words"]["score"] >= floors[1], name


@pytest.mark.slow
def test_swivels_defaults_have_converged_on_a_small_corpus(data, judge, tmp_path):
    def mean_score(**settings):
        model = distmodels.train(data / "ptb", tmp_path, QUIET, models="swivel", swivel=settings)["swivel"]
        scores = judge.score_words(model.terms, model.vectors)
        return np.mean([scores[name]["score"] for name in ("en_wordsim353", "en_men3000", "en_simlex999")])

    assert mean_score() > mean_score(epochs=25) - 0.02


@pytest.mark.slow
def test_memory_does_not_grow_with_the_grid(tmp_path):
    def peak(grid):
        tracemalloc.start()
        distmodels.train(
            corpus, tmp_path, TINY | QUIET, models="swivel", swivel={"dim": 512, "epochs": 2, "grid": grid}
        )
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    corpus = planted(n_docs=400, n_themes=60, words_a_theme=100)
    distmodels.train(corpus, tmp_path, TINY | QUIET, models="swivel", swivel={"epochs": 1})
    assert peak(16) < 1.5 * peak(2)
