"""Counts and indices past 2³¹, and sums past 2²⁴, on inputs built up to reach them."""

import numpy as np
import pyarrow as pa
import pytest

import distmodels
from distmodels.kernels.cooccurrence import UNIT, window_totals
from distmodels.kernels.lanes import aligned_zeros
from distmodels.kernels.sparse import BLOCK, add_gram_product, add_product
from distmodels.matrices.counting import _TALLIES, _merge_counts
from distmodels.matrices.settings import VocabularySettings
from distmodels.matrices.tiles import Tiling
from tests.corpora import TINY, planted


def test_a_sum_past_float32s_whole_numbers_is_exact(tmp_path):
    # Adding 1 to a float32 stops having an effect at 2²⁴.
    length, window = 1_000_000, 10
    chosen = TINY | {"cooccurrence.weighting": "flat", "report.enabled": False}
    run = distmodels.train(["a " * length], tmp_path, chosen, models="cooccurrence")
    expected = 2 * sum(length - distance for distance in range(1, window + 1))
    assert expected > 2**24
    assert run.cooccurrence().matrix[0, 0] == expected


def test_term_counts_merge_past_32_bits():
    part = pa.table({"term": pa.array(["a", "b"], pa.large_string())} | {name: [2**31 - 1, 3] for name in _TALLIES})
    merged, _, n_words = _merge_counts(iter([{"counts": part}] * 5), 0, VocabularySettings(), None, None)
    assert merged["count"].to_pylist() == [5 * (2**31 - 1), 15]
    assert n_words == 5 * (2**31 + 2)


def test_marginals_past_32_bits_are_exact():
    length, weight = 5_000_000, 1000
    stream, weights = np.zeros(length, np.uint32), np.full(3, weight * UNIT)
    assert window_totals(stream, np.array([0, length]), weights, 1)[1].tolist() == [2 * weight * (2 * length - 3)]


def test_cells_past_32_bits_survive_tiling():
    weights = [3 * 2**32, 2**33, 2**33, 1]
    counted = np.array([0, 2, 4]), np.array([0, 1, 0, 1], np.uint32), np.array(weights) * UNIT
    tiling = Tiling(2, 2, 1)
    sections = tiling.cut(counted)
    rows = tiling.rows({f"{tile}/{name}": array for tile in sections for name, array in sections[tile].items()}, 0)
    assert rows["weights"].tolist() == weights


def test_sparse_products_reach_cells_and_columns_past_31_bits(tmp_path):
    def mostly_holes(name, shape, dtype):
        return np.asarray(np.memmap(tmp_path / name, dtype, "w+", shape=shape))

    first, column = 2**31 + 5, 2**32 // BLOCK + 3
    indices, values = mostly_holes("indices", first + 2, np.uint32), mostly_holes("values", first + 2, np.float32)
    dense, gram = (mostly_holes(name, (column + 1, BLOCK), np.float32) for name in ("dense", "gram"))
    indices[first:], values[first:], dense[1], dense[column] = [1, column], [2, 3], 5, 7
    product = aligned_zeros((1, BLOCK))
    add_product(np.array([first, first + 2]), indices, values, dense, product)
    add_gram_product(np.array([first, first + 2]), indices, values, dense, gram)
    assert set(product[0]) == {31}
    assert (set(gram[1]), set(gram[column])) == ({62}, {93})


def test_a_model_that_cannot_fit_is_refused_with_the_estimate(tmp_path):
    corpus = planted(n_docs=900, n_themes=200, words_a_theme=100)
    with pytest.raises(distmodels.UserError, match=r"swivel on [\d,]+ terms needs about [\d.]+ [MG]iB in one worker"):
        distmodels.train(corpus, tmp_path, TINY, models="swivel", swivel={"dim": 4096}, memory_limit="400MB", workers=1)
    assert not (tmp_path / "current.json").exists()
