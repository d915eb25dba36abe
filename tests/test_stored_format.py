"""An output that format 1 wrote opens, whole, in this release. The fixture is never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import distmodels
from distmodels.models import registry
from tests.corpora import stored_documents, vectors_of

FIXTURE = Path(__file__).with_name("format_1")


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(FIXTURE / "out", tmp_path / "out")


def test_every_model_opens_and_gives_what_it_stored(out):
    run, texts = distmodels.open(out), pq.read_table(FIXTURE / "corpus.parquet")["text"].to_pylist()
    assert run.manifest["format_version"] == 1 and len(list(run)) == 11 and set(run) <= set(registry.NAMES)
    for name in ("lsa", "lda", "sif"):
        np.testing.assert_allclose(run[name].transform(texts), vectors_of(stored_documents(run, name)), atol=1e-4)
    for name, column in (("bayes", "label"), ("clusters", "cluster")):
        assert run[name].transform(texts).tolist() == stored_documents(run, name)[column].to_pylist()
    for name in ("swivel", "ppmi", "word2vec"):
        assert run[name].most_similar("t0w0", 1)[0][0].startswith("t0")
    assert run["glove"].vectors.shape == run["swivel"].vectors.shape
    assert run.dtm().matrix.shape[0] == len(texts)
    assert run.cooccurrence().matrix.sum() > 0


def test_it_can_be_applied_retrained_and_rolled_back(out, tmp_path):
    before, corpus = distmodels.open(out), pq.read_table(FIXTURE / "corpus.parquet")
    distmodels.apply(out, FIXTURE / "corpus.parquet", tmp_path / "applied")
    assert len(stored_documents(tmp_path / "applied", "lda")) == len(corpus)
    after = distmodels.train(corpus[2:], out, before.manifest["config"])
    assert after.manifest["previous"] == before.version
    assert set(after.vocabulary["term_id"].to_pylist()) <= set(before.vocabulary["term_id"].to_pylist())
    assert after["lda"].topic_ids.tolist() == before["lda"].topic_ids.tolist()
    assert distmodels.rollback(out) == before.version


def test_a_newer_format_is_refused(out):
    path = next(out.glob("versions/*/manifest.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    for use in (distmodels.open, distmodels.prune, lambda out: distmodels.train(FIXTURE / "corpus.parquet", out)):
        with pytest.raises(distmodels.UserError, match=r"has format 99.*Upgrade distmodels"):
            use(out)
