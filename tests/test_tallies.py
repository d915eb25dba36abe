"""A vocabulary that is added to the last run's tallies, against one that is counted from nothing."""

import shutil

import pyarrow as pa
import pytest

import distmodels
from distmodels.matrices import counting
from tests.corpora import planted, write_corpus

SETTINGS = {"models": "dtm", "report.enabled": False, "gate.enabled": False, "input.piece_bytes": 20_000}


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", planted(n_docs=400), 4)


@pytest.fixture
def train(corpus, tmp_path, monkeypatch):
    """Checks the vocabulary against a new folder's, and returns the number of tokens that were counted for it."""
    counted, count = [], counting._uncounted

    def watched(*args):
        counted.append(left := count(*args))
        return left

    def train(settings=None):
        counted.clear()
        shutil.rmtree(tmp_path / "new", ignore_errors=True)
        ours, new = (distmodels.train(corpus, tmp_path / name, SETTINGS | (settings or {})) for name in ("out", "new"))
        assert ours.vocabulary.drop_columns("term_id") == new.vocabulary.drop_columns("term_id")
        assert ours.manifest["statistics"] | {"files_read": 0} == new.manifest["statistics"] | {"files_read": 0}
        assert len(list(tmp_path.glob("out/cache/vocabulary-*"))) == 1
        return "all" if not counted or counted[-1] is None else sum(shard.n_tokens for shard in counted[-1])

    monkeypatch.setattr(counting, "_uncounted", watched)
    return train


def add(corpus, name, texts, ids=None):
    ids = ids or [f"{name}{number}" for number in range(len(texts))]
    write_corpus(corpus, pa.table({"id": ids, "text": texts}), name=name)


def test_only_added_text_is_counted_and_rare_terms_add_up_over_runs(train, corpus, tmp_path):
    assert train() == "all"
    for night in "azm":  # before, after and among the other files
        add(corpus, night, ["comet t0w0 comet"])
        assert train() == 3
        assert ("comet" in distmodels.open(tmp_path / "out").vocabulary["term"].to_pylist()) == (night == "m")
    assert train({"vocabulary.min_count": 40}) == 0


def test_a_file_that_is_there_twice_counts_twice(train, corpus):
    keep = {"input.duplicate_ids": "keep"}
    add(corpus, "one", ["comet"] * 3)
    train(keep)
    shutil.copy(next(corpus.glob("one*")), corpus / "two.parquet")
    assert train(keep) == 3
    (corpus / "two.parquet").unlink()
    assert train(keep) == "all"


@pytest.mark.parametrize(
    "settings",
    [
        {"input.duplicate_ids": "last"},
        {"input.duplicate_ids": "keep", "input.duplicate_texts": "once"},
        {"input.duplicate_ids": "keep", "text.phrases": True},
    ],
)
def test_what_depends_on_the_whole_corpus_is_counted_whole(train, corpus, settings):
    add(corpus, "first", ["comet tail " * 30, "t0w0"], ["x", "y"])
    train(settings)
    add(corpus, "second", ["comet tail " * 30, "meteor " * 9], ["z", "x"])
    assert train(settings) == "all"
    add(corpus, "third", ["t0w1"])
    assert train(settings) == "all"


def test_tallies_of_other_text_settings_are_not_added_to(train, corpus):
    add(corpus, "numbers", ["1984 2001"] * 9)
    train()
    assert train({"text.fold_numbers": True}) == "all"


def test_a_corpus_that_outgrows_its_partitions_is_counted_into_more(train, corpus, monkeypatch):
    train()
    add(corpus, "more", ["comet"])
    monkeypatch.setattr(counting, "_ENTRIES_A_PARTITION", 20)
    assert train() == "all"


@pytest.mark.parametrize("is_gone", [False, True])
def test_damaged_tallies_are_counted_again(train, corpus, tmp_path, is_gone):
    train()
    file = next(tmp_path.glob("out/cache/vocabulary-*/tallies-0.arrays"))
    file.unlink() if is_gone else file.write_bytes(file.read_bytes()[:-200] + bytes(range(200)))
    add(corpus, "more", ["comet"] * 9)
    train()
