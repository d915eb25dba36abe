"""LDA's kernels against slow twins, exact enumeration and other libraries."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma, gammaln

from distmodels.kernels import gibbs
from distmodels.kernels.lanes import aligned_copy, aligned_zeros, padded
from distmodels.kernels.lda_variational import add_variational_counts, expected_topics
from distmodels.matrices.held_out import held_out_share, is_held_out
from distmodels.models.base import top_rows
from distmodels.models.lda import rows as lda_rows
from distmodels.models.lda import scoring
from distmodels.models.lda.plan import make_plan
from distmodels.models.lda.settings import LdaSettings
from distmodels.models.lda.topics import Topics, padded_vector


def as_rows(dense):
    matrix = sp.csr_array(np.asarray(dense, np.float32))
    parts = {"indptr": matrix.indptr.astype(np.int64), "indices": matrix.indices.astype(np.uint32)}
    return parts | {"values": matrix.data, "counts": matrix.data.astype(np.int32)}


def as_dense(rows, n_terms):
    return sp.csr_array((rows["values"], rows["indices"], rows["indptr"]), (lda_rows.n_rows(rows), n_terms)).toarray()


def random_topics(n_terms, n_topics, seed=0):
    random = np.random.default_rng(seed)
    counts = aligned_copy(random.gamma(0.3, 20, (n_terms, n_topics)).astype(np.float32))
    prior = padded_vector(random.uniform(0.3, 1, n_topics))
    return Topics(counts, counts.sum(axis=0, dtype=np.float64), 0.05, prior)


def chances_of(topics):
    smoothed = topics.counts[:, : topics.n_topics].astype(np.float64) + topics.term_prior
    return smoothed / smoothed.sum(axis=0)


def slow_tokens(document, topics):
    """The fixed point of CVB0, one term at a time: each term's expected tokens in each topic."""
    chances, prior = chances_of(topics), topics.prior[: topics.n_topics]
    shares = np.zeros_like(chances)
    for _ in range(150):
        for term in np.flatnonzero(document):
            odds = chances[term] * (prior + document @ shares - min(document[term], 1) * shares[term])
            shares[term] = odds / odds.sum()
    return document[:, None] * shares


@pytest.mark.parametrize("n_topics", [1, 5, 16, 37])
@pytest.mark.parametrize("unit", [1, 0.4])
def test_mixtures_reach_the_collapsed_fixed_point(n_topics, unit):
    documents = unit * np.random.default_rng(1).poisson([[0], [0.05], [0.2], [0.5], [1]], (5, 30))
    topics = random_topics(30, n_topics)
    found = topics.mixtures(as_rows(documents), (300, 0.0))
    expected = [slow_tokens(document, topics).sum(axis=0) + topics.prior[:n_topics] for document in documents]
    np.testing.assert_allclose(found[:, :n_topics], expected, rtol=2e-3)
    assert not found[:, n_topics:].any()


def test_online_learning_fades_old_counts_and_adds_the_document(monkeypatch):
    monkeypatch.setattr("distmodels.models.lda.topics.ROUGHLY", (300, 0.0))
    documents, horizon = np.random.default_rng(2).poisson(0.4, (4, 30)), 25
    fast, slow = random_topics(30, 5), random_topics(30, 5)
    mass = slow.totals.sum()
    for document in documents:
        slow.counts[:, :5] = horizon * slow.counts[:, :5] + mass * slow_tokens(document, slow)
        slow.counts /= horizon + document.sum()
    fast.learn(as_rows(documents), horizon, 1)
    np.testing.assert_allclose(fast.counts * mass / fast.totals.sum(), slow.counts, rtol=5e-3, atol=1e-3)


def test_a_model_that_turns_over_thousands_of_times_stays_finite():
    topics = random_topics(30, 5)
    topics.learn(as_rows(np.random.default_rng(3).poisson(2, (20, 30))), 10, 200)
    assert np.isfinite(topics.counts).all()
    np.testing.assert_allclose(topics.counts.sum(axis=0), topics.totals, rtol=1e-3, atol=1e-6 * topics.totals.sum())


def test_counts_past_float32_precision_keep_a_mixture_positive():
    document = np.zeros((1, 30))
    document[0, :9] = [3e7, 1, 2e7, 1, 1, 5e6, 1, 1, 1]
    topics = random_topics(30, 20)
    topics.prior[:20] = 1e-4
    mixture = topics.mixtures(as_rows(document), (30, 0.0))[0, :20]
    assert (mixture > 0).all()
    assert mixture.sum() == pytest.approx(document.sum(), rel=1e-4)


def test_variational_counts_match_hoffmans_updates():
    documents, topics = np.random.default_rng(4).poisson(0.7, (6, 30)), random_topics(30, 5)
    shape = topics.counts[:, :5].astype(np.float64) + topics.term_prior
    exact = np.exp(digamma(shape) - digamma(shape.sum(axis=0)))
    table, counts = aligned_zeros((30, 16)), aligned_zeros((30, 16))
    expected_topics(topics.counts, topics.totals[:5], topics.term_prior, table)
    np.testing.assert_allclose(table[:, :5], exact, rtol=1e-3, atol=1e-9)

    expected = np.zeros((30, 5))
    for document in documents:
        weights = np.ones(5)
        for _ in range(500):
            tokens = exact * weights * (document / (exact @ weights))[:, None]
            weights = np.exp(digamma(topics.prior[:5] + tokens.sum(axis=0)))
        expected += tokens
    add_variational_counts(*lda_rows.csr(as_rows(documents)), table, topics.prior, 500, 0.0, 2.0, counts, np.zeros(16))
    np.testing.assert_allclose(counts[:, :5], 2 * expected, atol=5e-3)


def sweep_once(rows, assigned, topics, is_first, seed):
    offsets, terms = np.empty_like(rows["indptr"]), np.zeros(len(assigned) + gibbs.SPARE, np.uint32)
    gibbs.spell_out(*lda_rows.csr(rows), offsets, terms)
    width = len(topics.prior)
    model = (topics.counts, topics.totals, topics.term_prior, topics.prior)
    work = aligned_zeros((4, gibbs.STREAMS, width))
    gibbs.sweep(offsets, terms, assigned, *model, is_first, seed, np.zeros(width), work)
    return terms[: len(assigned)]


@pytest.mark.parametrize("n_topics", [3, 16, 40])
def test_gibbs_draws_follow_the_conditional(n_topics):
    topics, n_draws = random_topics(2, n_topics), 200_000
    assigned = np.zeros(n_draws, np.uint16)
    sweep_once(as_rows(np.tile([0, 1], (n_draws, 1))), assigned, topics, True, seed=1)
    odds = chances_of(topics)[1] * topics.prior[:n_topics]
    np.testing.assert_allclose(np.bincount(assigned, minlength=n_topics) / n_draws, odds / odds.sum(), atol=3e-3)


def test_gibbs_visits_a_documents_assignments_as_often_as_enumeration_says():
    """With topics too heavy for these tokens to move, each copy of the document is a chain of its own."""
    n_copies, topics = 20_000, random_topics(3, 2)
    topics.counts[:, :2] = np.array([[6, 1], [1, 3], [2, 2]]) * 1e6
    topics.totals[:2] = 9e6, 6e6
    rows, assigned = as_rows(np.tile([2, 1, 0], (n_copies, 1))), np.zeros(3 * n_copies, np.uint16)
    for seed in range(12):
        sweep_once(rows, assigned, topics, seed == 0, seed * 1_000_003)
    exact = [
        chances_of(topics)[[0, 0, 1], state].prod()
        * np.exp(gammaln(topics.prior[:2] + np.bincount(state, minlength=2)).sum())
        for state in itertools.product(range(2), repeat=3)
    ]
    found = np.bincount(assigned.reshape(-1, 3) @ [4, 2, 1], minlength=8) / n_copies
    np.testing.assert_allclose(found, exact / np.sum(exact), atol=0.012)


def test_gibbs_keeps_its_counts_in_step_with_its_assignments():
    documents = np.random.default_rng(5).poisson(np.linspace(0, 5, 23)[:, None], (23, 30))
    rows, topics, assigned = as_rows(documents), random_topics(30, 21), np.zeros(documents.sum(), np.uint16)
    terms = sweep_once(rows, assigned, topics, True, 0)
    assert terms.tolist() == np.repeat(rows["indices"], rows["counts"]).tolist()
    topics.counts[:] = 0
    gibbs.count_assigned(terms, assigned, topics.counts)
    topics.totals[:], before = topics.counts.sum(axis=0), assigned.copy()
    sweep_once(rows, assigned, topics, False, 1)
    recounted = np.zeros((30, padded(21)))
    np.add.at(recounted, (terms, assigned), 1)
    assert (assigned != before).any()
    np.testing.assert_array_equal(topics.counts, recounted)
    np.testing.assert_array_equal(topics.totals, recounted.sum(axis=0))


@given(st.lists(st.lists(st.integers(0, 9), min_size=4, max_size=4), min_size=1, max_size=6), st.integers(0, 99))
def test_halves_part_each_document_evenly(documents, seed):
    seen, unseen = (as_dense(half, 4) for half in lda_rows.halves(as_rows(documents), seed))
    np.testing.assert_array_equal(seen + unseen, documents)
    np.testing.assert_array_equal(unseen.sum(axis=1), np.sum(documents, axis=1) // 2)


@given(st.integers(1, 3000), st.integers(1, 12), st.integers(2, 50))
def test_top_rows_equal_a_stable_sort(n_terms, n, n_values):
    scores = np.random.default_rng(n_terms).integers(n_values, size=(n_terms, 3)).astype(np.float32)
    np.testing.assert_array_equal(top_rows(scores, n), np.argsort(-scores, axis=0, kind="stable")[:n].T)


def test_scores_agree_with_the_judge(judge):
    random = np.random.default_rng(6)
    chances = random.dirichlet(np.full(200, 0.1), 7).T
    documents = random.multinomial(60, random.dirichlet(np.full(7, 0.2), 700) @ chances.T)
    terms = [f"w{number}" for number in range(200)]
    expected = judge.score_topics(terms, chances, [np.repeat(terms, document).tolist() for document in documents])
    rows, top = as_rows(documents), top_rows(chances, 10)
    seen, unseen = (half | {"counts": half["values"]} for half in lda_rows.halves(lda_rows.from_counts(rows), 0))
    perplexity = np.exp(-scoring.completion_log_likelihood(seen, unseen, chances) / unseen["counts"].sum())
    assert perplexity == pytest.approx(expected["perplexity"], rel=0.02)
    assert scoring.npmi_of(scoring.pair_counts(rows, top, 200), 700).mean() == pytest.approx(expected["npmi"], abs=6e-4)


@given(st.integers(256, 10**10), st.floats(1, 100))
def test_a_growing_corpus_never_holds_out_what_it_trained_on(n_docs, growth):
    hashes = np.random.default_rng(0).integers(0, 2**64, 4000, np.uint64) >> (np.arange(4000, dtype=np.uint64) % 30)
    before, after = is_held_out(hashes, n_docs), is_held_out(hashes, int(n_docs * growth))
    assert not (after & ~before).any()
    assert min(n_docs / 32, 2048) <= held_out_share(n_docs) * n_docs <= 4096


def test_the_held_out_share_is_what_is_held_out():
    hashes = np.random.default_rng(0).integers(0, 2**64, 100_000, np.uint64)
    assert is_held_out(hashes, 100_000).mean() == pytest.approx(1 / 32, rel=0.1)
    assert not is_held_out(hashes, 255).any()


@pytest.mark.parametrize("n_cells", [10, 10**5, 10**7, 5 * 10**9])
def test_a_step_is_bounded_and_a_cold_start_visits_every_block(n_cells):
    plan = make_plan(LdaSettings(), max(1, n_cells // 100), n_cells, 100_000, None)
    assert plan.n_tasks <= 32
    assert n_cells / plan.n_blocks <= 2_000_000
    assert plan.n_steps >= max(8, plan.n_rounds)
