from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse as sp

import distmodels
from distmodels import UserError
from tests.corpora import TINY
from tests.questions.conftest import SMALL

AWKWARD = [
    "new york",
    "new_york",
    "new\tyork",
    "two\nlines",
    "cr\r",
    "no\u00a0break",
    "next\u2028line",
    '"',
    "",
    "서울",
]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    texts = [AWKWARD[start:] * 2 + AWKWARD[:start] for start in range(len(AWKWARD))]
    table = pa.table({"id": AWKWARD, "text": texts})
    return distmodels.train(table, tmp_path_factory.mktemp("awkward"), SMALL | TINY, models="lsa,dtm,cooccurrence")


def lines_of(file):
    return Path(file).read_text("utf-8").splitlines()


@pytest.mark.parametrize("suffix", ["txt", "bin"])
def test_gensim_loads_every_term_and_bit(awkward, tmp_path, suffix):
    exported, model = awkward.export(tmp_path / f"vectors.{suffix}"), awkward["lsa"]
    load = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format
    loaded = load(exported.files[0], binary=suffix == "bin")
    assert loaded.index_to_key == [exported.respelled.get(term, term) for term in model.terms]
    assert np.array_equal(loaded.vectors, model.vectors)
    assert set(AWKWARD) & set(model.terms) - set(exported.respelled) == {"new_york", '"', "서울"}


def test_projector_files_stay_in_step(awkward, tmp_path, ask):
    assert "Respelled" in ask("export", awkward.out, tmp_path / "projector", "--format", "projector")
    labels = lines_of(tmp_path / "projector/metadata.tsv")
    assert len(labels) == len(set(labels)) == len(awkward["lsa"].terms)
    assert labels.index("new york") == awkward["lsa"].terms.index("new york")
    assert all(label.strip() and "\t" not in label for label in labels)
    assert np.array_equal(
        np.loadtxt(tmp_path / "projector/vectors.tsv", np.float32, delimiter="\t"), awkward["lsa"].vectors
    )


@pytest.mark.parametrize(("suffix", "read"), [("mtx", partial(scipy.io.mmread, spmatrix=False)), ("npz", sp.load_npz)])
@pytest.mark.parametrize(("name", "weighting"), [("dtm", "count"), ("dtm", "tfidf"), ("cooccurrence", "count")])
def test_matrices_read_back_with_their_labels(awkward, tmp_path, suffix, read, name, weighting):
    exported = awkward.export(tmp_path / f"matrix.{suffix}", model=name, weighting=weighting)
    matrix, rows, columns = awkward.dtm(weighting) if name == "dtm" else awkward.cooccurrence()
    assert np.array_equal(read(exported.files[0]).toarray().astype(matrix.dtype), matrix.toarray())
    for side, labels in (("rows", rows), ("columns", columns)):
        assert lines_of(tmp_path / f"matrix.{suffix}.{side}.txt") == [
            exported.respelled.get(label, label) for label in labels
        ]


def test_nothing_is_replaced_unasked(run, tmp_path):
    (tmp_path / "dtm.npz.rows.txt").write_text("mine")
    with pytest.raises(UserError, match=r"dtm\.npz\.rows\.txt exists.*--overwrite"):
        run.export(tmp_path / "dtm.npz")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("dtm.npz.rows.txt", "mine")]
    run.export(tmp_path / "dtm.npz", overwrite=True)
    assert lines_of(tmp_path / "dtm.npz.rows.txt")[0] == "doc0"
    for inside in (run.folder / "lsa/words.parquet", run.out / "current/vectors.txt"):
        with pytest.raises(UserError, match="must not change"):
            run.export(inside, "word2vec", overwrite=True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("vectors", {}, "Choose a --format"),
        ("vectors.txt", {"format": "glove"}, "Choose a --format"),
        ("vectors.txt", {"model": "dtm"}, "does not give word vectors"),
        ("matrix.npz", {"model": "lsa"}, "Choose dtm or cooccurrence"),
        ("matrix.npz", {"weighting": "tf-idf"}, "no weighting.*tfidf"),
        ("vectors.txt", {"weighting": "tfidf"}, "Only dtm"),
    ],
)
def test_bad_exports(run, tmp_path, name, options, message):
    with pytest.raises(UserError, match=message):
        run.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def globbed(path):
    return path if path.endswith(".parquet") else f"{path}/*.parquet"


READERS = {
    "pandas": pd.read_parquet,
    "polars": lambda path: pl.read_parquet(globbed(path)).to_pandas(),
    "duckdb": lambda path: duckdb.read_parquet(globbed(path)).df(),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_other_tools_read_the_parquet(run, corpus, read):
    words, documents = read(f"{run.folder}/swivel/words.parquet"), read(f"{run.folder}/lda/documents")
    assert words["term"].tolist() == run["swivel"].terms
    assert np.array_equal(np.stack(words["vector"]), run["swivel"].vectors)
    assert documents["id"].tolist() == corpus["id"].to_pylist()
    assert np.array_equal(np.stack(documents["vector"]), run["lda"].transform(corpus["text"]))
    assert sum(map(sum, read(f"{run.folder}/dtm")["counts"])) == run.dtm().matrix.sum()
    files = [name for name in run.manifest["files"] if name.endswith(".parquet")]
    assert all(len(read(f"{run.folder}/{name}")) for name in files)
