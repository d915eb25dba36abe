"""The truncated SVD, and LSA and PPMI on top of it."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import svds

import distmodels
from distmodels.linalg.lanczos import Goal
from distmodels.linalg.svd import RowBlocks, truncated_svd
from distmodels.storage.arrays import save_arrays
from distmodels.storage.location import Location
from tests.corpora import TINY, planted, stored_documents, vectors_of

QUIET = {"report.enabled": False}


def decomposed(cluster, folder, matrix, rank):
    blocks = [sp.csr_array(matrix[start::3], dtype=np.float32) for start in range(3)]
    files = [Location.of(folder / f"{number}.arrays") for number in range(3)]
    for file, block in zip(files, blocks, strict=True):
        arrays = {"indptr": block.indptr.astype(np.int64), "indices": block.indices.astype(np.uint32)}
        save_arrays(file, arrays | {"values": block.data})
    rows = RowBlocks(files, [block.nnz for block in blocks], matrix.shape[1])
    return truncated_svd(cluster, rows, Goal(rank, 2e-3, 0), Location.of(folder / "work"))


@pytest.mark.parametrize(
    "spectrum",
    [
        1 / np.arange(1, 301),
        np.linspace(1, 0.5, 300),
        0.7 ** np.arange(300),
        np.repeat([3, 2, 1], [5, 45, 250]),
        [4, 2, 1],
    ],
    ids=["power law", "flat", "steep", "repeated", "low rank"],
)
def test_planted_singular_values_are_found(cluster, tmp_path, spectrum):
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.standard_normal((n, len(spectrum))))[0] for n in (320, 700))
    matrix = (left * spectrum) @ right.T
    found = decomposed(cluster, tmp_path, matrix, 20)
    np.testing.assert_allclose(found.values, spectrum[:20], rtol=1e-3)
    np.testing.assert_allclose(found.vectors.T @ found.vectors, np.eye(len(found.values)), atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(matrix @ found.vectors, axis=0), found.values, rtol=1e-3)


def test_lsa_matches_scipy_on_real_text(data, tmp_path):
    run = distmodels.train(data / "newsgroups", tmp_path, QUIET, models="lsa,dtm")
    expected = svds(run.dtm("tfidf").matrix, 100, solver="propack", return_singular_vectors=False, rng=0)
    np.testing.assert_allclose(run["lsa"].singular_values, np.sort(expected)[::-1], rtol=1e-3)


def test_lsa_vectors_are_the_scaled_singular_vectors(tmp_path):
    run = distmodels.train(planted(n_docs=200), tmp_path, QUIET, models="lsa,dtm", lsa={"dim": 5})
    left, values, right = np.linalg.svd(run.dtm("tfidf").matrix.toarray(), full_matrices=False)
    signs = np.sign((right[:5].T * run["lsa"].vectors).sum(axis=0))
    np.testing.assert_allclose(run["lsa"].vectors, right[:5].T * values[:5] * signs, atol=1e-4)
    np.testing.assert_allclose(vectors_of(stored_documents(run, "lsa")), left[:, :5] * values[:5] * signs, atol=1e-4)


def test_a_dim_above_the_rank_is_lowered_and_noted(tmp_path):
    run = distmodels.train(["a b", "a b", "c d", "e"], tmp_path, TINY | QUIET, models="lsa")
    assert run["lsa"].vectors.shape == (5, 3)
    assert "lowered from 100 to 3" in run.manifest["notes"][0]


@pytest.mark.parametrize(("smoothing", "power", "vectors"), [(0.75, 0.5, "sum"), (1, 1, "row"), (0.5, 0, "concat")])
def test_ppmi_equals_a_dense_computation(tmp_path, smoothing, power, vectors):
    chosen = {"dim": 6, "smoothing": smoothing, "power": power, "vectors": vectors}
    run = distmodels.train(planted(n_docs=200), tmp_path, QUIET, models="ppmi,cooccurrence", ppmi=chosen)
    counts = run.cooccurrence().matrix.toarray().astype(float)
    contexts = counts.sum(axis=0) ** smoothing
    ppmi = np.log((counts / counts.sum(axis=1, keepdims=True) / (contexts / contexts.sum())).clip(1))
    left, values, right = np.linalg.svd(ppmi)
    signs = np.sign((left[:, :6] * run["ppmi"].state["word_basis"]).sum(axis=0))
    rows, columns = (side[:, :6] * values[:6] ** power * signs for side in (left, right.T))
    expected = {"sum": rows + columns, "row": rows, "concat": np.hstack([rows, columns])}[vectors]
    np.testing.assert_allclose(run["ppmi"].vectors, expected, atol=2e-3)


def test_a_wide_matrix_gives_the_same_bits_on_any_number_of_threads(tmp_path):
    corpus, chosen = planted(n_docs=3000, n_themes=60, words_a_theme=400), QUIET | {"vocabulary.min_count": 1}
    one, three = (distmodels.train(corpus, tmp_path / str(n), chosen, models="lsa", workers=n)["lsa"] for n in (1, 3))
    assert len(one.terms) > 3 * 4096
    assert np.array_equal(one.vectors, three.vectors)
