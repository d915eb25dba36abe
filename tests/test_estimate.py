"""`--dry-run`."""

import gzip
import re

import pyarrow.csv
import pytest

import distmodels
from distmodels.config import make_config
from distmodels.errors import UserError
from distmodels.pipeline import sizing
from distmodels.pipeline.estimate import dry_run_lines, estimate
from distmodels.storage.location import Location
from distmodels.storage.memory import open_source
from distmodels.storage.output import Output
from distmodels.text.analyzer import Analyzer
from tests.corpora import planted, write_corpus

SMALL = {"models": ["lsa", "ppmi"], "lsa.dim": 4, "ppmi.dim": 4, "report.enabled": False}


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def planned(corpus, out, settings):
    config = make_config(settings)
    return estimate(open_source(corpus, config.input), Output(Location.of(out)), config)


def test_the_plan_is_what_the_run_then_does_and_nothing_is_written(tmp_path):
    corpus, out = write_corpus(tmp_path / "corpus", planted(), 3), tmp_path / "out"

    def states(**changes):
        before = snapshot(tmp_path)
        steps = planned(corpus, out, SMALL | changes).steps
        assert snapshot(tmp_path) == before
        run = distmodels.train(corpus, out, SMALL | changes)
        listed = {step.name for step in steps if step.state != "carried over"}
        assert listed - {"start", "publish"} == run.manifest["seconds"].keys() - {"publish"}
        return [step.state for step in steps if step.name in ("tokens", "dtm", "lsa", "ppmi")]

    assert states() == ["read 3 of 3 file(s)", "build", "train", "train"]
    assert "Nothing has changed" in dry_run_lines(corpus, Location.of(out), make_config(SMALL))[0]
    assert states(lsa={"dim": 3}) == ["cached", "cached", "train", "carried over"]
    write_corpus(corpus, planted(30, first_id=1000), name="tail")
    assert states(lsa={"dim": 3}) == ["read 1 of 4 file(s)", "build", "retrain warm", "retrain warm"]
    with pytest.raises(UserError, match="would drop ppmi"):
        planned(corpus, out, SMALL | {"models": ["lsa"], "vocabulary.min_count": 2})


def test_the_command_plans_every_model(tmp_path, command):
    corpus = write_corpus(tmp_path / "corpus", planted())
    models = "lsa,lda,swivel,glove,ppmi,word2vec,sif,bayes,clusters,dtm,cooccurrence"
    done = command("run", corpus, tmp_path / "out", "--dry-run", "--models", models, "--label-column", "label")
    assert done.returncode == 0, done.stderr
    assert "about 600 documents, 24,000 tokens and 200 terms" in done.stdout
    assert {*models.split(","), "time", "memory", "disk"} <= set(re.findall(r"^\w+", done.stdout, re.MULTILINE))
    assert not (tmp_path / "out").exists()


def test_what_the_run_would_refuse_is_refused(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", planted(20))
    with pytest.raises(UserError, match='no column "body"'):
        dry_run_lines(corpus, Location.of(tmp_path / "out"), make_config({"text_column": "body"}))
    with pytest.raises(UserError, match="did not write"):
        dry_run_lines(planted(20), Location.of(corpus), make_config())


@pytest.mark.parametrize("name", ["parquet", "a.csv", "a.csv.gz"])
def test_a_corpus_too_large_to_read_is_sized_from_a_part(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sizing, "_BYTES_A_PLACE", 100_000)
    table = planted(1000, words_a_theme=5000, length=100).take(list(range(1000)) * 12)
    write_corpus(tmp_path / "parquet", table, 4, use_dictionary=False)
    pyarrow.csv.write_csv(table, tmp_path / "a.csv")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress((tmp_path / "a.csv").read_bytes(), 1))
    config = make_config({"where": "label != 'theme0'"})
    files = open_source(tmp_path / name, config.input).files
    sizes = sizing.estimate_sizes(files, config, Analyzer.from_settings(config.text))
    n_docs = sum(label != "theme0" for label in table["label"].to_pylist())
    assert (sizes.documents, sizes.tokens) == pytest.approx((n_docs, 100 * n_docs), rel=0.3 if "gz" in name else 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ptb", "newsgroups"])
def test_sizes_and_disk_on_real_text(data, tmp_path, name):
    settings = {"models": ["lsa", "cooccurrence"], "report.enabled": False}
    found = planned(data / name, tmp_path, settings)
    statistics = distmodels.train(data / name, tmp_path, settings).manifest["statistics"]
    written = sum({path.stat().st_ino: path.stat().st_size for path in tmp_path.rglob("*")}.values())
    assert found.sizes.tokens == pytest.approx(statistics["tokens"], rel=0.2)
    assert 0.5 < found.sizes.terms / statistics["terms"] < 2
    assert 0.5 < found.disk / written < 2
