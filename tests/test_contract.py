"""What every model promises."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import get_task_stream

import distmodels
from distmodels.models import registry
from distmodels.models.base import DocumentModel, WordModel
from tests.corpora import planted, stored_documents, vectors_of, write_corpus

MODELS = list(registry.SETTINGS)
DIMS = {"lsa": 6, "lda": 4, "swivel": 12, "glove": 12, "ppmi": 6, "word2vec": 12, "sif": 12}
SETTINGS = {
    "models": registry.NAMES,
    "label_column": "label",
    "input.piece_bytes": 30_000,
    "report.enabled": False,
    "lda.topics": 4,
    "clusters.k": 4,
    "swivel.grid": 2,
    "swivel.samples": 256,
    "glove.grid": 2,
    **{f"{name}.dim": dim for name, dim in DIMS.items() if name not in ("lda", "sif")},
}


@pytest.fixture(scope="module")
def table():
    """Enough terms for the iterative SVD, and in the middle enough blank rows to fill whole shards."""
    texts = planted(n_docs=1200, words_a_theme=150)
    blank = pa.table({"id": [f"blank{n}" for n in range(1500)], "text": [None, "", "?!"] * 500, "label": [None] * 1500})
    return pa.concat_tables([texts[:600], blank.cast(texts.schema), texts[600:]])


@pytest.fixture(scope="module")
def corpus(table, tmp_path_factory):
    folder = write_corpus(tmp_path_factory.mktemp("corpus"), table, 9)
    pq.write_table(table[:0], folder / "part-004a.parquet")
    return folder


@pytest.fixture(scope="module")
def train(corpus, tmp_path_factory):
    return lambda **options: distmodels.train(corpus, tmp_path_factory.mktemp("out"), SETTINGS, **options)


@pytest.fixture(scope="module")
def run(train):
    return train(workers=1)


@pytest.fixture(scope="module")
def on_threads(train):
    return train(workers=3)


@pytest.fixture(scope="module")
def on_processes(train, process_client):
    with get_task_stream(process_client) as tasks:
        run = train(client=process_client)
    return run, tasks.data


@pytest.fixture(scope="module")
def reseeded(train):
    return train(seed=1)


def published(run, name):
    folder = Path(run.folder.url, name)
    tables = {str(path.relative_to(folder)): pq.read_table(path) for path in sorted(folder.rglob("*.parquet"))}
    assert tables
    return tables | {path.name: path.read_bytes() for path in folder.rglob("*.npy")}


@pytest.mark.parametrize("name", registry.NAMES)
def test_any_number_of_workers_gives_the_same_bits(run, on_threads, on_processes, name):
    assert published(run, name) == published(on_threads, name) == published(on_processes[0], name)


def test_both_worker_processes_did_the_training(on_processes):
    for stage in ("tokenize", "train_square", "sweep", "write_shard"):
        assert len({task["worker"] for task in on_processes[1] if str(task["key"]).startswith(stage)}) == 2, stage


@pytest.mark.parametrize("name", ["lda", "swivel", "glove", "word2vec"])
def test_another_seed_gives_other_vectors(run, reseeded, name):
    assert not np.array_equal(run[name].vectors, reseeded[name].vectors)


@pytest.mark.parametrize("name", ["lsa", "ppmi"])
def test_the_svd_hardly_depends_on_the_seed(run, reseeded, name):
    np.testing.assert_allclose(run[name].singular_values, reseeded[name].singular_values, rtol=5e-3)


@pytest.mark.parametrize("name", ["lsa", "lda", "swivel", "glove", "ppmi", "word2vec"])
def test_word_vectors_are_published_and_reloaded(run, name):
    words, model = pq.read_table(f"{run.folder}/{name}/words.parquet"), distmodels.open(run.out.url)[name]
    assert isinstance(model, WordModel)
    assert words.schema.names == ["term_id", "term", "vector"]
    assert words["vector"].type == pa.list_(pa.float32(), DIMS[name])
    assert np.isfinite(model.vectors).all() and model.vectors.any(axis=1).all()
    assert np.array_equal(model.vectors, vectors_of(words)) and model.terms == words["term"].to_pylist()
    ids = dict(zip(run.vocabulary["term"].to_pylist(), run.vocabulary["term_id"].to_pylist(), strict=True))
    assert words["term_id"].to_pylist() == [ids[term] for term in model.terms]


@pytest.mark.parametrize("name", ["lsa", "lda", "sif", "bayes", "clusters"])
def test_every_row_has_the_output_that_a_reloaded_model_gives(run, table, name):
    documents, model = stored_documents(run, name), distmodels.open(run.out.url)[name]
    assert isinstance(model, DocumentModel)
    assert documents["id"].to_pylist() == table["id"].to_pylist()
    assert (np.flatnonzero(documents["n_tokens"].to_numpy() == 0) == np.arange(600, 2100)).all()
    found = model.transform(table["text"].to_pylist())
    assert np.array_equal(found[5:6], model.transform(table["text"].to_pylist()[5:6]))
    if name in DIMS:
        assert found.shape == (len(table), DIMS[name]) and np.isfinite(found).all()
        assert np.array_equal(found, vectors_of(documents))
        assert found[600].sum() == pytest.approx(1) if name == "lda" else not found[600].any()
    else:
        assert found.tolist() == documents[model.answer_column].to_pylist()


def test_the_manifest_lists_every_file_and_nothing_is_pickled(run):
    folder = Path(run.folder.url)
    files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    assert files == sorted([*run.manifest["files"], "manifest.json"])
    assert {Path(name).suffix for name in files} == {".parquet", ".json", ".npy"}
    assert json.loads(Path(run.out.url, "current.json").read_text())["version"] == run.version
    assert Path(run.out.url, "current").resolve() == folder.resolve()
    assert set(MODELS) <= set(run.manifest["seconds"])
