import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from sklearn.metrics.pairwise import cosine_similarity

import distmodels
from distmodels import UserError
from distmodels.cli import cli
from distmodels.report.excerpts import excerpt
from distmodels.storage import tables
from tests.corpora import TINY, planted, stored_documents, vectors_of, write_corpus
from tests.questions.conftest import SECRET, SMALL


def best_stored(run, name, scores_of, n):
    """By brute force, in memory."""
    table = stored_documents(run, name)
    scores = np.where(table["n_tokens"].to_numpy() > 0, scores_of(vectors_of(table)), -np.inf)
    order = np.argsort(-scores, kind="stable")[:n]
    return table["id"].take(order).to_pylist(), pytest.approx(scores[order].tolist(), abs=1e-5)


def as_columns(hits):
    return [hit.id for hit in hits], [hit.score for hit in hits]


@pytest.mark.parametrize("name", ["lsa", "sif"])
@pytest.mark.parametrize("batch_rows", [7, 1000])
def test_streamed_search_equals_brute_force(run, monkeypatch, name, batch_rows):
    monkeypatch.setattr(tables, "BATCH_ROWS", batch_rows)
    assert len(tables.parquet_files(run[name].folder / "documents")) > 1
    query = run[name].transform(["t1w0 t2w3 common5"])
    expected = best_stored(run, name, lambda vectors: cosine_similarity(vectors, query)[:, 0], 12)
    assert as_columns(run.search("t1w0 t2w3 common5", 12, model=name)) == expected


@pytest.mark.parametrize("name", ["lsa", "sif", "lda"])
def test_search_finds_the_theme_and_quotes_it(run, corpus, ask, name):
    rows = {row["id"]: row for row in corpus.to_pylist()}
    hits = ask("search", run.out, "T3W0, t3w1 t3w2", "--model", name, "--json")
    assert [rows[hit["id"]]["label"] for hit in hits] == ["theme3"] * 10
    assert all(hit["snippet"].strip("…") in rows[hit["id"]]["text"] for hit in hits)


def test_search_by_id_leaves_out_the_document_itself(run, corpus, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 7)
    by_text = run.search(corpus["text"][450].as_py(), 6)
    assert by_text[0].id == "doc450"
    assert as_columns(run.search(id="doc450", n=5)) == as_columns(by_text[1:])


def test_a_document_without_terms_is_never_found(run):
    assert {hit.id for hit in run.search("t0w0", 1000, model="lda", snippets=False)} == {f"doc{n}" for n in range(599)}


def test_term_relevance_is_the_reconstructed_weight(run, corpus):
    weights = run["lsa"].reconstruct(corpus["text"])[:, run["lsa"].terms.index("t2w7")]
    order = np.argsort(-weights)[:10]
    expected = corpus["id"].take(order).to_pylist(), pytest.approx(weights[order].tolist(), abs=1e-6)
    assert as_columns(run.search(term="t2w7")) == expected


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "one thing"),
        ({"query": "t0w0", "id": "doc1"}, "one thing"),
        ({"query": "comon12"}, "nearest spellings are: common12"),
        ({"query": " ?! "}, "holds no word"),
        ({"query": "t0w0", "model": "swivel"}, "Choose lsa or sif or lda"),
        ({"id": "doc600"}, 'no document with the id "doc600"'),
        ({"id": "doc599"}, "has no term"),
        ({"id": "doc1", "n": 0}, "at least 1"),
    ],
)
def test_bad_searches(run, asked, message):
    with pytest.raises(UserError, match=message):
        run.search(**asked)


def test_topics_carry_the_parquet_ids_and_the_most_typical_documents(run, ask):
    published = pq.read_table(f"{run.folder}/lda/topics.parquet")["topic_id"].to_pylist()
    topics = ask("topics", run.out, "--documents", 4, "--json")
    assert sorted(topic["topic_id"] for topic in topics) == sorted(published)
    for topic in topics:
        column = published.index(topic["topic_id"])
        found = [[hit[key] for hit in topic["typical"]] for key in ("id", "score")]
        assert tuple(found) == best_stored(run, "lda", lambda vectors, column=column: vectors[:, column], 4)
        assert all(topic["top_terms"][0][:2] in hit["snippet"] for hit in topic["typical"])


def test_low_relevance_drops_the_terms_that_all_topics_share(run):
    def n_common(relevance):
        topics = run.topics(n_terms=25, relevance=relevance, n_documents=0)
        return sum(term.startswith("common") for topic in topics for term in topic["top_terms"])

    assert n_common(0.0) == 0 < n_common(1.0)


@pytest.mark.parametrize(
    ("name", "heading", "n"),
    [("lda", "topic", 4), ("lsa", "concept", 8), ("clusters", "cluster", 4), ("bayes", "class", 4)],
)
def test_each_kind_of_group_is_printed(run, ask, name, heading, n):
    lines = ask("topics", run.out, "--model", name, "-n", 3, "--documents", 0).splitlines()
    assert [(line.split()[0], line.partition(": ")[2].count(",")) for line in lines] == [(heading, 2)] * n


def test_a_concepts_terms_are_its_largest_loadings(run):
    matrix, _, terms = run.dtm("tfidf")
    loadings = np.linalg.svd(matrix.toarray(), full_matrices=False)[2][0]
    assert run["lsa"].concepts(3)[0]["top_terms"] == [terms[row] for row in np.argsort(-abs(loadings))[:3]]


def test_show_and_path(run, ask):
    assert "600 documents" in ask("show", run.out)
    assert ask("show", run.out, "--json") == json.loads((run.folder / "manifest.json").read_bytes())
    assert ask("show", run.out, "--model", "lsa", "--json")["settings"]["dim"] == 8
    assert ["lda.topics", "4"] in [line.split() for line in ask("show", run.out, "--model", "lda").splitlines()]
    assert ask("path", run.out) == f"{run.out}/versions/{run.version}\n"
    assert ask("path", run.out, "lda", "--json") == {"version": run.version, "path": f"{run.folder}/lda"}


def test_a_version_answers_alone_and_by_name(tmp_path, ask):
    table = planted(60).set_column(0, "id", [list(range(60))])
    source, out = write_corpus(tmp_path / "corpus", table), tmp_path / "out"
    first = distmodels.train(source, out, SMALL, models="lsa")
    before = ask("search", out, "--id", 7, "--json")
    assert all(isinstance(hit["id"], int) and hit["snippet"] for hit in before)
    distmodels.train(write_corpus(source, planted(60, seed=1)), out, SMALL, models="lsa")
    shutil.rmtree(out / "cache")
    # The file is now another, whose text must not be shown for the old version's documents.
    assert ask("search", out, "--id", 7, "--version", first.version, "--json") == [
        hit | {"snippet": None} for hit in before
    ]
    shutil.rmtree(source)
    assert [(hit.id[:3], hit.snippet) for hit in distmodels.open(out).search("t0w0", 1)] == [("doc", None)]


def test_a_corpus_of_token_lists_is_asked_in_its_own_tokens(tmp_path, ask):
    table = pa.table({"text": [["U.S.", "Navy"], ["New York", "Times"], ["U.S.", "Army"]]})
    run = distmodels.train(table, tmp_path, SMALL | TINY, models="lsa")
    assert run["lsa"].most_similar("New York")[0][0] == "Times"
    assert run.search(["New York"])[0].id == 1
    assert ask("search", tmp_path, "U.S. Army", "--tokens", "--json")[0]["id"] == 2


def test_an_excerpt_starts_near_the_terms():
    text = "filler " * 100 + "the Needle\nand thread " + "filler " * 100
    assert excerpt("short\n text") == "short text"
    assert excerpt(text).startswith("filler filler")
    assert "the Needle and thread" in excerpt(text, ["needle", "thread"])
    assert "바늘" in excerpt("가" * 500 + "바늘" + "나" * 500, ["바늘"])
    assert len(excerpt(text * 1000, ["needle"])) <= 202


@pytest.mark.parametrize(
    "question",
    [
        ("similar", "<b>bold</b>"),
        ("search", "t0w0"),
        ("topics",),
        ("topics", "--model", "bayes"),
        ("show", "--model", "lda"),
    ],
)
def test_corpus_text_cannot_drive_the_terminal(hostile, question):
    for flags in ([], ["--json"]):
        # With `color`, click leaves escape sequences alone, as it does on a terminal.
        printed = CliRunner().invoke(cli, [question[0], hostile.out.url, *question[1:], *flags], color=True).stdout
        assert not set(printed) & set("\x1b\x07\x9b\u202e")
        assert SECRET not in printed
        assert ("\\u001b" if flags else "\\x1b") in printed or (flags and question[0] == "show")
