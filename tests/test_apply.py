"""New documents through published models."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distmodels
from distmodels.errors import UserError
from distmodels.storage.location import Location
from distmodels.storage.lock import Lock
from distmodels.storage.tables import VERSION_KEY, parquet_files, read_table
from tests.corpora import planted, stored_documents, unreadable, vectors_of, write_corpus

SMALL = {"models": ["lsa", "dtm"], "lsa.dim": 6, "report.enabled": False, "input.piece_bytes": 30_000}
NEW = planted(300, seed=1, first_id=1000).drop_columns("label")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return distmodels.train(write_corpus(folder / "corpus", planted(), 3), folder / "out", SMALL)


@pytest.fixture
def out(run, tmp_path):
    """A copy, to retrain."""
    return shutil.copytree(run.out.url, tmp_path / "out", symlinks=True)


def results(dest):
    return {str(file.relative_to(dest)): file.stat().st_mtime_ns for file in dest.glob("[!c]*/**/*.parquet")}


def versions_in(dest):
    return {pq.read_schema(dest / name).metadata[VERSION_KEY.encode()].decode() for name in results(dest)}


def assert_mirrors(dest, table, run):
    table, rows = table.sort_by("id"), stored_documents(dest, "lsa").sort_by("id")
    assert rows["id"] == table["id"] == pq.read_table(dest / "dtm").sort_by("id")["id"]
    assert np.array_equal(vectors_of(rows), run["lsa"].transform(table["text"]))
    assert versions_in(dest) == {run.version}


def test_the_training_corpus_gives_the_stored_rows_of_every_model(tmp_path, process_client):
    corpus = write_corpus(tmp_path / "corpus", planted(), 3)
    models = ["lsa", "lda", "sif", "bayes", "clusters"]
    settings = {"lda.topics": 4, "clusters.k": 4, "sif.vectors": "ppmi", "ppmi.dim": 6, "input.carry": ["label"]}
    run = distmodels.train(corpus, tmp_path / "out", SMALL | settings, models=models, label_column="label")
    applied = distmodels.apply(tmp_path / "out", corpus, tmp_path / "dest", client=process_client)
    assert (applied.models, applied.n_documents) == (tuple(models), 600)
    for name in models:
        assert stored_documents(tmp_path / "dest", name) == stored_documents(run, name)
    assert stored_documents(run, "bayes").column_names == ["id", "n_tokens", "label", "probability", "input_label"]


def test_only_what_changed_is_handled(run, tmp_path):
    corpus, dest = write_corpus(tmp_path / "new", NEW[:240], 12), tmp_path / "dest"

    def again():
        before = results(dest)
        applied = distmodels.apply(run.out, corpus, dest)
        assert_mirrors(dest, pq.read_table(corpus), run)
        return applied, len(before.items() - results(dest).items())

    assert again()[0].n_files_read == 12
    applied, n_lost = again()
    assert (applied.is_new, applied.n_documents, n_lost) == (False, 240, 0)
    pq.write_table(NEW[240:], corpus / "part-000a.parquet")  # between two files that share a result file
    applied, n_lost = again()
    assert (applied.n_files_read, applied.n_documents_written, n_lost) == (1, 60, 0)
    pq.write_table(planted(5, first_id=5000).drop_columns("label"), corpus / "part-005.parquet")
    applied, n_lost = again()
    assert (applied.n_files_read, n_lost) == (1, 2)
    (corpus / "part-000a.parquet").unlink()
    applied, _ = again()
    assert (applied.n_files_read, applied.n_files_gone, applied.n_documents_written) == (0, 1, 0)
    shutil.rmtree(dest / "cache")
    (corpus / "part-000.parquet").touch()
    applied, n_lost = again()
    assert (applied.n_documents_written, n_lost) == (0, 0)
    (dest / min(results(dest))).unlink()
    assert 0 < again()[0].n_documents_written < 100


def test_a_retrain_renews_every_row_without_reading_the_text_again(run, out, tmp_path):
    corpus, dest = write_corpus(tmp_path / "new", NEW, 3), tmp_path / "dest"
    distmodels.apply(out, corpus, dest)
    retrained = distmodels.train(planted(700), out, SMALL)
    assert not distmodels.apply(out, corpus, dest, version=run.version).is_new
    applied = distmodels.apply(out, corpus, dest, models=["lsa"])
    assert (applied.replaced_version, applied.n_files_read, applied.models) == (run.version, 0, ("dtm", "lsa"))
    assert_mirrors(dest, NEW, retrained)


KILLED = """
import os, signal, sys, distmodels
from distmodels.storage.location import Location
method, count = sys.argv[1], [int(sys.argv[2])]
original = getattr(Location, method)
def fatal(self, *args, **options):
    count[0] -= self.name.startswith("part-")
    if not count[0]:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(self, *args, **options)
setattr(Location, method, fatal)
distmodels.apply(*sys.argv[3:], workers=1)
"""


@pytest.mark.parametrize("step", [pytest.param(s, marks=pytest.mark.slow) for s in ("writing", "remove")] + ["copy_to"])
def test_a_killed_run_leaves_one_version_and_the_next_finishes(run, out, tmp_path, step):
    corpus, dest = write_corpus(tmp_path / "new", NEW, 3), tmp_path / "dest"
    distmodels.apply(out, corpus, dest)
    before, retrained = results(dest), distmodels.train(planted(700), out, SMALL)
    killed = subprocess.run([sys.executable, "-c", KILLED, step, "4", out, corpus, dest], timeout=300)
    assert killed.returncode == -signal.SIGKILL
    assert len(versions_in(dest)) == 1
    assert json.loads((dest / "applied.json").read_text())["complete"] == (results(dest) == before)
    assert distmodels.apply(out, corpus, dest).n_documents_written < len(NEW)
    assert_mirrors(dest, NEW, retrained)


def test_ids_are_checked_across_runs(run, tmp_path):
    corpus, dest = write_corpus(tmp_path / "new", NEW[:40], 2), tmp_path / "dest"
    distmodels.apply(run.out, corpus, dest)
    before = results(dest)
    rewritten = pa.table({"id": NEW["id"].take([0, 39]), "text": ["t0w1", "t1w1"]})
    pq.write_table(rewritten, corpus / "part-000a.parquet")
    with pytest.raises(UserError, match="Duplicate ids in 2 row"):
        distmodels.apply(run.out, corpus, dest)
    assert results(dest) == before
    distmodels.apply(run.out, corpus, dest, input={"duplicate_ids": "last"})
    assert_mirrors(dest, pa.concat_tables([rewritten[:1], NEW[1:40]]), run)
    distmodels.apply(run.out, corpus, dest, input={"duplicate_ids": "first"})
    assert_mirrors(dest, pa.concat_tables([NEW[:39], rewritten[1:]]), run)


def test_another_corpus_does_not_silently_replace_the_results(run, tmp_path):
    dest = tmp_path / "dest"
    distmodels.apply(run.out, write_corpus(tmp_path / "monday", NEW[:10]), dest)
    for other in (write_corpus(tmp_path / "tuesday", NEW[10:20]), NEW[10:20]):
        with pytest.raises(UserError, match=r"another corpus, .*monday.*--fresh"):
            distmodels.apply(run.out, other, dest)
    (dest / "lsa/documents/_notes.txt").write_text("mine")
    distmodels.apply(run.out, NEW[10:20], dest, fresh=True)
    assert_mirrors(dest, NEW[10:20], run)
    assert (dest / "lsa/documents/_notes.txt").exists()


def test_the_training_settings_that_still_make_sense_are_inherited(tmp_path):
    rows = [f"{number};{text};train;x" for number, text in enumerate(planted(60)["text"].to_pylist())]
    (tmp_path / "a.csv").write_text("\n".join(["key;body;split;label", *rows]), "utf-16")
    reading = {"text_column": "body", "id_column": "key", "label_column": "label", "where": "split == 'train'"}
    run = distmodels.train(tmp_path / "a.csv", tmp_path / "out", SMALL, input=reading, encoding="utf-16", delimiter=";")
    (tmp_path / "b.csv").write_text("key;body\n007;t0w1 t0w2", "utf-16")
    (tmp_path / "b.jsonl").write_text('{"key": "007", "body": "t0w1 t0w2"}')
    for number, (source, name) in enumerate(
        [(tmp_path / "b.csv", "007"), (tmp_path / "b.jsonl", "007"), (["t0w1 t0w2"], 0)]
    ):
        distmodels.apply(run.out, source, tmp_path / f"dest{number}")
        assert_mirrors(tmp_path / f"dest{number}", pa.table({"id": [name], "text": ["t0w1 t0w2"]}), run)


def test_another_kind_of_file_does_not_change_how_the_first_is_read(tmp_path):
    corpus, dest = tmp_path / "corpus", tmp_path / "dest"
    corpus.mkdir()
    rows = [f"{number};{text} café" for number, text in enumerate(planted(60)["text"].to_pylist())]
    (corpus / "a.csv").write_text("\n".join(["id;text", *rows]), "latin-1")
    out = distmodels.train(corpus, tmp_path / "out", SMALL, encoding="latin-1", delimiter=";").out
    distmodels.apply(out, corpus, dest)
    applied = distmodels.apply(out, write_corpus(corpus, NEW[:10]), dest)
    assert (applied.n_files_read, applied.n_documents) == (1, 70)
    (corpus / "b.jsonl").write_text('{"id": "b", "text": "café"}', "latin-1")
    with pytest.raises(UserError, match=r"input\.encoding, 'latin-1', may not suit b\.jsonl"):
        distmodels.apply(out, corpus, dest)
    assert distmodels.apply(out, corpus, dest, encoding="latin-1").n_documents == 71


def test_results_of_a_model_that_a_version_lacks_go_and_return(run, out, tmp_path):
    corpus, dest = write_corpus(tmp_path / "new", NEW), tmp_path / "dest"
    distmodels.apply(out, corpus, dest)
    distmodels.train(run.manifest["corpus"], out, SMALL, models="lsa", vocabulary={"min_count": 3}, drop_models=True)
    assert "Removed the results of dtm, which this version lacks." in distmodels.apply(out, corpus, dest).lines()
    distmodels.rollback(out)
    distmodels.apply(out, corpus, dest, models="lsa")
    assert_mirrors(dest, NEW, run)


def test_a_skipped_file_is_tried_again(run, tmp_path):
    corpus, dest, budget = write_corpus(tmp_path / "new", NEW, 2), tmp_path / "dest", {"max_bad_files": 1}
    with unreadable("part-001.parquet"):
        tries = [distmodels.apply(run.out, corpus, dest, input=budget) for _ in range(2)]
    assert [(applied.is_new, applied.n_documents) for applied in tries] == [(True, 150), (False, 150)]
    assert distmodels.apply(run.out, corpus, dest, input=budget).is_new
    assert_mirrors(dest, NEW, run)


def test_a_destination_inside_the_corpus_is_not_read(run, tmp_path):
    write_corpus(tmp_path, NEW[:10])
    assert [distmodels.apply(run.out, tmp_path, tmp_path / "dest").is_new for _ in range(2)] == [True, False]


def test_mistakes_are_refused(run, tmp_path):
    corpus, dest = write_corpus(tmp_path / "new", NEW[:10]), tmp_path / "dest"
    for arguments, settings, message in [
        ((tmp_path / "nothing", corpus, dest), {}, "no published version"),
        ((run.out, corpus, dest), {"models": "lda"}, 'no model "lda".*It has dtm, lsa'),
        ((run.out, corpus, dest), {"lsa": {"dim": 3}}, "lsa.dim is decided by training"),
        ((run.out, corpus, run.out), {}, "output of `distmodels run`"),
        ((run.out, corpus, run.folder / "more"), {}, "among the published versions"),
        ((run.out, corpus, corpus), {}, "lies in the destination"),
        ((run.out, NEW, corpus), {}, "files that distmodels did not write"),
    ]:
        with pytest.raises(UserError, match=message):
            distmodels.apply(*arguments, **settings)
    distmodels.apply(run.out, corpus, dest)
    with Lock(Location.of(dest)), pytest.raises(UserError, match="Another run"):
        distmodels.apply(run.out, corpus, dest)


def test_the_command_takes_the_file_that_trained_the_models(run, tmp_path, command):
    (tmp_path / "run.toml").write_text('models = ["swivel"]\nlsa.dim = 6\n[input]\ncarry = ["text"]\n')
    arguments = ["apply", run.out.url, write_corpus(tmp_path / "new", NEW), tmp_path / "dest"]
    arguments += ["--config", tmp_path / "run.toml", "--models", "lsa"]
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    assert f"holds lsa from version {run.version} for 300 document(s)" in done.stdout
    assert stored_documents(tmp_path / "dest", "lsa").select(["id", "text"]) == NEW
    assert command(*arguments).stdout.startswith("Nothing has changed")


def test_the_corpus_and_the_destination_may_be_urls(run, tmp_path):
    root = Location.of(f"memory://{tmp_path.name}")
    try:
        for day in range(2):
            (root / f"new/{day}.jsonl").write_bytes(json.dumps({"id": day, "text": "t0w1"}).encode())
            applied = distmodels.apply(run.out, root / "new", root / "dest")
            assert (applied.n_files_read, applied.n_documents_written) == (1, 1)
        assert not distmodels.apply(run.out, root / "new", root / "dest").is_new
        assert [read_table(file)["id"].to_pylist() for file in parquet_files(root / "dest/dtm")] == [[0], [1]]
    finally:
        root.remove()


def test_no_rows_is_no_error(run, tmp_path):
    assert distmodels.apply(run.out, [], tmp_path / "none").n_documents == 0
    assert distmodels.apply(run.out, NEW, tmp_path / "filtered", where="id == 'absent'").n_documents == 0
