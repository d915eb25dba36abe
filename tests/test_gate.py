"""Holding back a version that is far worse than the current one."""

import json
import os
import re
import shlex

import numpy as np
import pyarrow as pa
import pytest

import distmodels
from tests.corpora import planted, unreadable, write_corpus

SETTINGS = {"report.enabled": False, "lsa.dim": 5, "lda.topics": 4, "swivel.dim": 8, "label_column": "label"}
GOOD = planted(n_docs=1600)


@pytest.fixture
def train(tmp_path):
    def run(table, models="lsa", **options):
        corpus = write_corpus(tmp_path / "corpus", table, 2)
        return distmodels.train(corpus, tmp_path / "out", SETTINGS, models=models, **options)

    return run


def with_column(name, values):
    return GOOD.set_column(GOOD.column_names.index(name), name, pa.array(values))


def scrambled():
    """The same words, dealt out at random."""
    words = np.random.default_rng(0).permutation(" ".join(GOOD["text"].to_pylist()).split())
    return with_column("text", [" ".join(part) for part in np.split(words, len(GOOD))])


TEXTS, LABELS = GOOD["text"].to_pylist(), GOOD["label"].to_pylist()
SPOILED = {
    "documents fell from 1,600 to 800": ("lsa", GOOD[:800]),
    "tokens fell": ("lsa", with_column("text", TEXTS[:800] + [None] * 800)),
    "unknown words in the corpus": (
        "lsa",
        with_column("text", [text + "".join(f" x{n}x{k}" for k in range(20)) for n, text in enumerate(TEXTS)]),
    ),
    "unknown words in the earlier text": ("lsa", with_column("text", [text.replace("w", "v") for text in TEXTS])),
    "lsa's matching": ("lsa", scrambled()),
    "swivel's matching": ("swivel", scrambled()),
    "lda's perplexity": ("lda", scrambled()),
    r"bayes's accuracy on \d+ held-out": (
        "bayes",
        with_column("label", [f"theme{int(label[-1]) ^ 1}" for label in LABELS]),
    ),
    "bayes's accuracy on its own": ("bayes", with_column("label", LABELS[::-1])),
}


@pytest.mark.parametrize("reason", SPOILED)
def test_a_far_worse_version_is_kept_but_not_current(train, reason):
    models, table = SPOILED[reason]
    good = train(GOOD, models)
    with pytest.raises(distmodels.HeldBackError, match=reason) as caught:
        train(table, models)
    assert distmodels.open(good.out.url).version == good.version
    assert re.match(reason, distmodels.open(good.out.url, caught.value.version).manifest["held"][0])


def test_other_text_of_the_same_kind_passes(train):
    train(GOOD, "lsa,lda,swivel,bayes")
    run = train(planted(n_docs=1400, seed=5), "lsa,lda,swivel,bayes")
    assert sorted(run.manifest["gate"]) == ["bayes", "lda", "lsa", "swivel"]


@pytest.mark.parametrize(
    "change", [{"lda": {"topics": 2}}, {"vocabulary": {"max_terms": 30}}, {"where": 'label == "theme1"'}]
)
def test_a_deliberate_change_of_settings_is_no_regression(train, change):
    first = train(GOOD, "lda")
    assert train(GOOD, "lda", **change).version > first.version


def test_changing_a_models_settings_does_not_excuse_lost_documents(train):
    train(GOOD)
    with pytest.raises(distmodels.HeldBackError, match="documents fell"):
        train(GOOD[:100], lsa={"dim": 3})


def test_a_held_run_exits_3_until_its_command_accepts_it(train, command, tmp_path):
    good, corpus, out = train(GOOD, label_column=None), tmp_path / "corpus", tmp_path / "out"
    write_corpus(corpus, GOOD[:800], 2)
    line = ("run", corpus, out, "--models", "lsa", "--set", "lsa.dim=5", "--set", "report.enabled=false")
    held, again = command(*line), command(*line)
    os.utime(corpus / "part-000.parquet", (1, 1))
    with pytest.raises(distmodels.HeldBackError):
        train(GOOD[:800], label_column=None)
    message = held.stderr.splitlines()[-1]
    assert (held.returncode, again.returncode, again.stderr.strip()) == (3, 3, message)
    listed = json.loads(command("versions", out, "--json").stdout)
    assert [row["status"] for row in listed] == ["current", "held"] and listed[0]["version"] == good.version

    assert command(*shlex.split(message.partition("To accept it: distmodels ")[2])).returncode == 0
    assert train(GOOD[:800], label_column=None).version == listed[1]["version"]


def held_version(train, table, reason=None, **options):
    with pytest.raises(distmodels.HeldBackError, match=reason) as caught:
        train(table, **options)
    return caught.value.version


def test_an_accepted_version_stays_accepted_and_is_what_others_are_judged_by(train):
    out = train(GOOD).out.url
    smaller, larger = held_version(train, GOOD[:790]), held_version(train, GOOD[:800])
    distmodels.rollback(out, smaller)
    assert train(GOOD[:800]).version > larger
    assert [row["status"] for row in distmodels.versions(out)] == ["earlier", "earlier", "held", "current"]
    assert distmodels.rollback(out) == smaller
    distmodels.rollback(out, larger)
    assert distmodels.rollback(out) == smaller


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 100)], ids=["missing", "cut short"])
def test_without_its_sample_the_gate_holds_a_version_until_it_is_accepted(train, tmp_path, damage):
    train(GOOD)
    damage(next(tmp_path.glob("out/ledger/held-out-*")))
    distmodels.rollback(tmp_path / "out", held_version(train, GOOD[:1500], "lsa cannot be compared"))
    assert "lsa" in train(GOOD).manifest["gate"]


def test_a_file_whose_skipping_held_a_version_back_is_tried_again(train, tmp_path):
    train(GOOD[:1500], input={"max_bad_files": 1})
    line = write_corpus(tmp_path / "corpus", GOOD, 2), tmp_path / "out", SETTINGS | {"input.max_bad_files": 1}
    for _ in range(2):
        with unreadable("part-001.parquet"), pytest.raises(distmodels.HeldBackError, match="documents fell"):
            distmodels.train(*line, models="lsa")
    assert len(distmodels.versions(tmp_path / "out")) == 2
    assert distmodels.train(*line, models="lsa").manifest["statistics"]["documents"] == 1600


def test_a_relaxed_gate_judges_afresh(train):
    train(GOOD)
    with pytest.raises(distmodels.HeldBackError):
        train(GOOD[:800])
    assert train(GOOD[:800], gate={"max_lost": 0.6}).manifest["statistics"]["documents"] == 800


def test_a_repaired_corpus_is_published(train):
    train(GOOD)
    with pytest.raises(distmodels.HeldBackError):
        train(GOOD[:800])
    assert train(planted(n_docs=1700)).manifest["statistics"]["documents"] == 1700
