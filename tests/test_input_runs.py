"""Whole runs on ordinary, awkward and bad input."""

import os
import uuid
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import distmodels
from distmodels.errors import UserError
from distmodels.matrices import duplicates
from distmodels.matrices.pieces import PieceStore
from distmodels.matrices.shards import cut_shards
from distmodels.progress import Progress
from distmodels.storage import conditions
from distmodels.storage.corpus import find_corpus
from distmodels.storage.location import Location
from distmodels.storage.output import Output
from distmodels.storage.settings import InputSettings
from distmodels.storage.snippets import find_texts
from distmodels.storage.tables import SOURCES_KEY, parquet_files, read_metadata, read_table
from distmodels.text.analyzer import Analyzer
from distmodels.text.settings import TextSettings
from tests.corpora import TINY, planted, stored_documents, vectors_of, write_corpus

FEW = pa.table({"id": ["a", "b", "c"], "text": ["red fox", "red hen hen", "blue fox"]})


def train(corpus, out, **settings):
    usual = {"models": ["dtm"], "report.enabled": False, "gate.enabled": False, **TINY}
    return distmodels.train(corpus, out, usual, **settings)


def dtm_rows(run):
    return pa.concat_tables(map(read_table, parquet_files(run.folder / "dtm")))


def counted(run):
    """Each output row as (id, its terms' counts)."""
    terms = dict(zip(run.vocabulary["term_id"].to_pylist(), run.vocabulary["term"].to_pylist(), strict=True))
    return [
        (row["id"], dict(zip(map(terms.get, row["term_ids"]), row["counts"], strict=True)))
        for row in dtm_rows(run).to_pylist()
    ]


def expected(table):
    return [(row["id"], Counter((row["text"] or "").split())) for row in table.to_pylist()]


def snippets(run):
    found = {}
    for file in parquet_files(run.folder / "dtm"):
        found |= find_texts(run.manifest, read_metadata(file)[SOURCES_KEY], read_table(file)["id"])
    return found


def add_truncated(folder, name="bad.parquet"):
    (folder / name).write_bytes((write_corpus(folder, FEW) / "part-000.parquet").read_bytes()[:-20])


def add_table(**columns):
    return lambda folder: write_corpus(write_corpus(folder, FEW), pa.table(columns), name="bad")


BAD = {
    "no such path": (lambda folder: None, "corpus does not exist"),
    "no files": (lambda folder: folder.mkdir() or (folder / "_SUCCESS").touch(), "holds no Parquet files"),
    "truncated": (add_truncated, "bad.parquet cannot be read as Parquet.*input.max_bad_files"),
    "no text": (add_table(id=["d"], body=["x"]), r'bad-000.parquet has no column "text" \(found: id, body\)'),
    "not UTF-8": (add_table(id=["d"], text=[b"caf\xe9"]), "bad-000.parquet has bytes that are not UTF-8"),
    "repeated id": (add_table(id=["b"], text=["x"]), "'b' in bad-000.parquet and part-000.parquet.*duplicate_ids"),
    "null id": (add_table(id=["d", None], text=["x", "y"]), "null: bad-000.parquet row 1.*duplicate_ids"),
    "no id": (add_table(text=["x"]), "bad-000.parquet has none.*--id-column none"),
    "other ids": (add_table(id=[1], text=["x"]), "disagree on a column's type"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_is_explained_and_nothing_is_published(tmp_path, case):
    make, message = BAD[case]
    make(tmp_path / "corpus")
    with pytest.raises(UserError, match=message):
        train(tmp_path / "corpus", tmp_path / "out")
    assert not Output(Location.of(tmp_path / "out")).versions()


@pytest.mark.parametrize("case", [pytest.param(c, marks=() if c == "not UTF-8" else pytest.mark.slow) for c in BAD])
def test_bad_input_exits_2_with_one_message(tmp_path, command, case):
    BAD[case][0](tmp_path / "corpus")
    done = command("run", tmp_path / "corpus", tmp_path / "out")
    said = [line for line in done.stderr.splitlines() if not line.endswith((": started", " s", "%"))]
    assert (done.returncode, len(said)) == (2, 1), done.stderr
    assert said[0].startswith("Error: ")


def test_the_flags_for_text_files(tmp_path, command):
    rows = "key;Title;body;split\r\n007;Café;crème crème;train\r\n008;other;words;test\r\n"
    (tmp_path / "a.csv").write_bytes(rows.encode("cp1252"))
    flags = ["--encoding", "cp1252", "--delimiter", ";", "--id-column", "key", "--where", 'split == "train"']
    flags += ["--text-column", "title", "--text-column", "body", "--models", "dtm", "--set", "report.enabled=false"]
    flags += ["--set", "vocabulary.min_count=1", "--set", "dtm.max_df=1"]
    done = command("run", tmp_path / "a.csv", tmp_path / "out", *flags)
    assert done.returncode == 0, done.stderr
    assert counted(distmodels.open(tmp_path / "out")) == [("007", {"café": 1, "crème": 2})]


@pytest.mark.parametrize(("policy", "kept"), [("keep", range(6)), ("first", [0, 1, 3]), ("last", [3, 4, 5])])
def test_each_policy_for_repeated_ids(tmp_path, monkeypatch, policy, kept):
    monkeypatch.setattr(duplicates, "_ROWS_A_PARTITION", 2)
    table = pa.table({"id": [1, 2, 1, 3, 2, 1], "text": [f"w{row} both" for row in range(6)]})
    corpus = write_corpus(tmp_path / "corpus", table, 3)
    run = train(corpus, tmp_path / "out", input={"duplicate_ids": policy, "piece_bytes": 200})
    assert counted(run) == expected(table.take(list(kept)))
    assert set(run["dtm"].terms) == {"both", *(f"w{row}" for row in kept)}
    assert policy == "keep" or snippets(run) == {row["id"]: row["text"] for row in table.take(kept).to_pylist()}


def test_null_ids_can_be_kept_or_the_rows_numbered(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", FEW.set_column(0, "id", [[None, "b", None]]))
    kept = train(corpus, tmp_path / "kept", input={"duplicate_ids": "keep"})
    assert [name for name, _ in counted(kept)] == [None, "b", None]
    numbered = train(corpus, tmp_path / "numbered", id_column="none")
    assert snippets(numbered) == {f"part-000.parquet:{row}": text for row, text in enumerate(FEW["text"].to_pylist())}


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([2**64 - 1, 2**64 - 2, 0], pa.uint64()),
        pa.array([-1, 0, 1], pa.int8()),
        pa.array([0.1, 0.1 + 2**-56, 2.0]),
        pa.array(["007", "7", ""], pa.large_string()),
        pa.array([b"\xff", b"\xff\x00", b""]),
        pa.array([uuid.UUID(int=n).bytes for n in range(3)], pa.uuid()),
        pa.array([datetime(2024, 1, 1, microsecond=n) for n in range(3)], pa.timestamp("us", "UTC")),
        pa.array([Decimal("1.10"), Decimal("1.11"), Decimal("2.00")]),
    ],
    ids=lambda ids: str(ids.type),
)
def test_an_id_keeps_its_value_and_its_type(tmp_path, ids):
    run = train(write_corpus(tmp_path / "corpus", FEW.set_column(0, "id", ids), 2), tmp_path / "out")
    assert dtm_rows(run)["id"].combine_chunks() == ids
    assert snippets(run) == dict(zip(ids.to_pylist(), FEW["text"].to_pylist(), strict=True))


def test_null_empty_and_million_token_documents_are_ordinary(tmp_path):
    texts = [None, "", "...", "long text " * 500_000 + "end"]
    odd = pa.table({"id": ["null", "empty", "marks", "long"], "text": texts, "label": ["x"] * 4})
    table = pa.concat_tables([planted(60), odd])
    settings = {"models": ["lsa", "dtm"], "lsa": {"dim": 4}, "input": {"carry": ["label"]}}
    run = train(write_corpus(tmp_path / "corpus", table, 2), tmp_path / "out", **settings)
    assert counted(run)[-4:] == [("null", {}), ("empty", {}), ("marks", {}), expected(odd)[3]]
    rows = stored_documents(run, "lsa")
    assert rows.select(["id", "label"]) == table.select(["id", "label"])
    assert rows["n_tokens"].to_pylist()[-4:] == [0, 0, 0, 1_000_001]
    assert vectors_of(rows).any(axis=1).tolist() == [True] * 60 + [False, False, False, True]


@pytest.mark.slow
def test_one_document_of_fifty_megabytes(tmp_path):
    table = pa.concat_tables([FEW, pa.table({"id": ["giant"], "text": ["lorem ipsum dolor sitam\n" * 2_100_000]})])
    pyarrow.csv.write_csv(table, tmp_path / "a.csv")
    for number, corpus in enumerate((write_corpus(tmp_path / "corpus", table), tmp_path / "a.csv")):
        assert counted(train(corpus, tmp_path / f"out{number}")) == expected(table)


@pytest.mark.parametrize("n_files", [1, 200, pytest.param(3000, marks=pytest.mark.slow)])
def test_one_row_group_or_many_tiny_files_give_even_shards(tmp_path, cluster, n_files):
    table = planted(6000)
    files = find_corpus(Location.of(write_corpus(tmp_path / "corpus", table, n_files))).files
    store = PieceStore(Location.of(tmp_path / "pieces"), InputSettings(piece_bytes=200_000), Analyzer(TextSettings()))
    shards = cut_shards(store.tokenize(cluster, files), 200_000)
    sizes = [shard.n_tokens for shard in shards]
    assert 8 <= len(sizes) <= 16
    assert max(sizes) < 1.2 * min(sizes[:-1])
    assert pa.concat_tables(shard.rows() for shard in shards).sort_by("id") == table.select(["id"]).sort_by("id")


def test_every_source_gives_the_same_counts(tmp_path):
    table = planted(40).drop_columns("label")
    pyarrow.csv.write_csv(table, tmp_path / "a.csv")
    lists = table.set_column(1, "text", [[text.split() for text in table["text"].to_pylist()]])
    for number, source in enumerate((table, table.to_pandas(), lists, tmp_path / "a.csv")):
        assert counted(train(source, tmp_path / f"out{number}")) == expected(table)
    run = train(table["text"].to_pylist(), tmp_path / "list")
    assert counted(run) == expected(table.set_column(0, "id", [np.arange(40)]))
    assert snippets(run) == {}


def test_an_output_inside_the_corpus_is_not_read(tmp_path):
    write_corpus(tmp_path, FEW)
    (tmp_path / "empty.csv").touch()
    first = train(tmp_path, tmp_path / "out")
    assert train(tmp_path, tmp_path / "out").version == first.version
    assert counted(train(tmp_path, tmp_path / "other")) == expected(FEW)


def test_only_added_and_changed_files_are_tokenised(tmp_path):
    table, corpus = planted(80), tmp_path / "corpus"
    write_corpus(corpus, table[:60], 3)

    def retrain():
        run = train(corpus, tmp_path / "out")
        assert counted(run) == expected(pq.read_table(corpus))
        return run.manifest["statistics"]["files_read"]

    assert retrain() == 3
    write_corpus(corpus, table[60:], name="tail")
    assert retrain() == 1
    pq.write_table(planted(20, seed=1), corpus / "part-000.parquet")
    assert retrain() == 1
    (corpus / "part-001.parquet").unlink()
    assert retrain() == 0
    assert len(list((tmp_path / "out/cache/pieces").glob("*.arrays"))) == 3


def test_a_rewrite_that_keeps_the_size_and_the_time_is_noticed(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("id,text\n1,red fox\n")
    train(file, tmp_path / "out")
    before = file.stat()
    file.write_text("id,text\n1,red hen\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert counted(train(file, tmp_path / "out")) == [("1", {"red": 1, "hen": 1})]


class Meddler(Progress):
    def __init__(self, stage, act):
        self.stage_started = lambda name: name == stage and act()


@pytest.mark.parametrize("stage", ["tokens", "publish"])
@pytest.mark.parametrize(
    "change", [lambda file: pq.write_table(FEW[:1], file), lambda file: file.write_bytes(b"PAR1"), os.remove]
)
def test_a_file_that_changes_during_the_run_is_an_error(tmp_path, stage, change):
    corpus = write_corpus(tmp_path / "corpus", FEW)
    meddler = Meddler(stage, lambda: change(corpus / "part-000.parquet"))
    with pytest.raises(UserError, match=r"part-000\.parquet (changed|was removed) during the run"):
        train(corpus, tmp_path / "out", progress=meddler, input={"max_bad_files": 1})
    assert not Output(Location.of(tmp_path / "out")).versions()


def test_a_file_that_arrives_during_the_run_waits_for_the_next(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", FEW[:2])
    meddler = Meddler("tokens", lambda: write_corpus(corpus, FEW[2:], name="tail"))
    assert counted(train(corpus, tmp_path / "out", progress=meddler)) == expected(FEW[:2])
    assert counted(train(corpus, tmp_path / "out")) == expected(FEW)


def test_bad_files_are_skipped_whole_and_within_the_budget(tmp_path):
    corpus = tmp_path / "corpus"
    add_truncated(corpus)
    late = pa.table({"id": list("wxyz"), "text": [b"good", b"good", b"good", b"\xff"]})
    write_corpus(corpus, late, name="late", row_group_size=1)
    with pytest.raises(UserError, match=r"2 files are bad, and input\.max_bad_files allows 1"):
        train(corpus, tmp_path / "out", input={"max_bad_files": 1, "piece_bytes": 200})
    run = train(corpus, tmp_path / "out", input={"max_bad_files": 2, "piece_bytes": 200})
    assert counted(run) == expected(FEW)
    assert run.manifest["skipped_files"].keys() == {"bad.parquet", "late-000.parquet"}


def test_a_moving_window_reads_only_the_files_that_it_crosses(tmp_path, monkeypatch):
    days = [date(2024, 1, 1) + timedelta(row // 4) for row in range(120)]
    table = planted(120).append_column("day", [days])
    corpus = write_corpus(tmp_path / "corpus", table, 3)

    def on(day):
        monkeypatch.setattr(conditions, "today", lambda: date(2024, 1, 31) + timedelta(day))
        settings = {"models": ["lsa", "dtm"], "lsa": {"dim": 4}}
        run = train(corpus, tmp_path / "out", input={"where": "day >= today - days(30)"}, **settings)
        assert counted(run) == expected(table[4 * day :])
        return run.manifest["statistics"]["files_read"], run.manifest["models"]["lsa"]["start"]

    assert [on(0), on(1), on(11), on(12)] == [(3, "cold"), (1, "warm"), (2, "warm"), (1, "warm")]


def test_snippets_come_only_from_unchanged_files_and_kept_rows(tmp_path):
    corpus = tmp_path / "corpus"
    write_corpus(corpus, pa.table({"id": ["a", "a"], "text": ["left out", "kept"], "n": [0, 1]}))
    (corpus / "more.jsonl").write_text('{"id": "b", "text": ["two", "tokens"], "n": 1}')
    run = train(corpus / "*.*", tmp_path / "out", input={"where": "n == 1"})
    assert snippets(run) == {"a": "kept", "b": "two tokens"}
    (corpus / "more.jsonl").write_text('{"id": "b", "text": "something else", "n": 1}')
    assert snippets(run) == {"a": "kept"}
    corpus.rename(tmp_path / "moved")
    assert snippets(run) == {}


def test_a_large_folder_of_text_files_is_read_in_bundles(tmp_path):
    corpus, rows = tmp_path / "corpus", planted(900, length=8).to_pylist()
    texts = {f"{row['label']}/{row['id']}.txt:0": row["text"] for row in rows}

    def save(name):
        (corpus / name).parent.mkdir(parents=True, exist_ok=True)
        (corpus / name.removesuffix(":0")).write_text(texts[name])

    def retrain():
        run = train(corpus, tmp_path / "out", input={"carry": ["folder"], "max_bad_files": 1})
        assert counted(run) == [(name, Counter(texts[name].split())) for name in sorted(texts)]
        assert dtm_rows(run)["folder"].to_pylist() == [name.partition("/")[0] for name in sorted(texts)]
        assert {(file["rows"], file["tokens"]) for file in run.manifest["inputs"]} == {(1, 8)}
        return run

    for name in texts:
        save(name)
    assert retrain().manifest["statistics"]["files_read"] == 900
    assert len(list((tmp_path / "out/cache/pieces").iterdir())) < 20
    texts["theme0/doc5a.txt:0"] = "t0w1 " * 8
    save("theme0/doc5a.txt:0")
    assert retrain().manifest["statistics"]["files_read"] < 260
    (corpus / "theme1/doc7b.txt").write_bytes(b"caf\xe9")
    run = retrain()
    assert list(run.manifest["skipped_files"]) == ["theme1/doc7b.txt"]
    assert snippets(run) == texts
    with pytest.raises(UserError, match=r"doc7b\.txt has bytes that are not UTF-8"):
        train(corpus, tmp_path / "strict")


def test_a_skipped_file_is_never_quoted(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", planted(60).drop_columns("label"))
    bad = {
        "ragged.csv": "id,text\n2,card hunter2, expired\n",
        "unclosed.csv": 'id,text\n2,"hunter2\n',
        "headless.csv": "2,hunter2\n",
        "cut.jsonl": '{"id": "a", "text": "hunter2',
        "mixed.jsonl": '{"id": "a", "text": 1}\n{"id": "b", "text": "hunter2"}\n',
    }
    for name, content in bad.items():
        (corpus / name).write_text(content)
    run = distmodels.train(corpus, tmp_path / "out", {"input.max_bad_files": len(bad)}, models="dtm")
    assert set(run.manifest["skipped_files"]) == set(bad)
    assert not [file for file in (tmp_path / "out").rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
