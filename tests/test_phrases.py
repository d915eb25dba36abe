import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distmodels
from distmodels.text.tokens import Tokens
from tests.corpora import planted, write_corpus
from tests.texts import analyzer_with, counts_of, rows_of, train_tiny


def slow_join(words, phrases):
    joined, rest = [], list(words)
    while rest:
        n_words = 2 if tuple(rest[:2]) in phrases else 1
        joined.append("_".join(rest[:n_words]))
        del rest[:n_words]
    return joined


def slow_phrases(documents, min_count, threshold):
    counts = Counter(word for words in documents for word in words)
    pairs, total = Counter(pair for words in documents for pair in pairwise(words)), counts.total()
    return {
        (first, second)
        for (first, second), count in pairs.items()
        if count >= min_count
        and first != second
        and math.log(count * total / (counts[first] * counts[second])) / math.log(total / count) >= threshold
    }


def learned(run):
    return [set(zip(*phrases, strict=True)) for phrases in run.stored.analyzer.phrases]


def with_names(names, n_docs=300):
    """Planted documents, each with one of the names at a random place."""
    random = np.random.default_rng(1)
    documents = [text.split() for text in planted(n_docs, length=20)["text"].to_pylist()]
    for words in documents:
        words.insert(random.integers(20), random.choice(names))
    return [" ".join(words) for words in documents]


word = st.sampled_from(["a", "b", "c", "a_b", "é"])


@given(st.lists(st.lists(word, max_size=9)), st.lists(st.sets(st.tuples(word, word), min_size=1), max_size=3))
def test_phrases_are_joined_from_the_left(documents, passes):
    stored = tuple(tuple(map(list, zip(*sorted(phrases), strict=True))) for phrases in passes)
    tokens = Tokens.from_lists(pa.array(documents, pa.large_list(pa.string())))
    analyzer = replace(analyzer_with(tokenizer="whitespace"), phrases=stored)
    joined = analyzer.words(tokens)
    assert [analyzer.query_terms(" ".join(words)) for words in documents] == joined.to_lists()
    for phrases in passes:
        documents = [slow_join(words, phrases) for words in documents]
    assert joined.to_lists() == documents
    assert len(joined.terms.unique()) == len(joined.terms)


@pytest.mark.parametrize(("piece_bytes", "workers"), [(1 << 20, 1), (2000, 2)])
def test_learning_equals_a_plain_count_however_the_corpus_is_cut(tmp_path, piece_bytes, workers):
    texts = with_names(["new york city", "york minster", "new car", "hong kong"])
    text = {"phrases": True, "phrase_threshold": 0.25, "phrase_min_count": 4, "phrase_passes": 2}
    run = train_tiny(texts, tmp_path, text=text, input={"piece_bytes": piece_bytes}, workers=workers)
    documents, expected = [text.split() for text in texts], []
    for _ in range(2):
        expected.append(slow_phrases(documents, 4, 0.25))
        documents = [slow_join(words, expected[-1]) for words in documents]
    assert len(expected[0]) > 20
    assert learned(run) == expected
    assert rows_of(run) == list(map(Counter, documents))
    assert "new_york_city" in counts_of(run)


def test_planted_phrases_are_stored_and_cost_no_second_reading(tmp_path):
    texts = with_names(["New York", "hong kong", "such as", "東京都", "3 14"])
    corpus = write_corpus(tmp_path / "corpus", pa.table({"text": texts}), n_files=3)
    train_tiny(corpus, tmp_path / "out")
    run = train_tiny(corpus, tmp_path / "out", text={"phrases": True})
    assert run.manifest["statistics"]["files_read"] == 0
    assert learned(run) == [{("new", "york"), ("hong", "kong")}]
    reopened = distmodels.open(tmp_path / "out")["dtm"]
    assert reopened.read(["to NEW york"]).words.to_lists() == [["to", "new_york"]]
    assert [reopened.analyzer.query_terms(query) for query in ("New York", "new_york")] == [["new_york"]] * 2


def test_the_commonest_phrases_are_kept(tmp_path):
    texts = with_names(["new york"] * 3 + ["hong kong"])
    assert learned(train_tiny(texts, tmp_path, text={"phrases": True, "max_phrases": 1})) == [{("new", "york")}]


def test_a_corpus_without_phrases_is_left_as_it_is(tmp_path):
    run = train_tiny(["one two", "three"], tmp_path, text={"phrases": True, "phrase_passes": 2})
    assert rows_of(run) == [{"one": 1, "two": 1}, {"three": 1}]


def test_a_phrase_can_be_a_stop_word_without_its_words(tmp_path):
    texts = [*with_names(["new york", "hong kong"]), "york car new"]
    run = train_tiny(texts, tmp_path, text={"phrases": True}, dtm={"stop_words": ["New York", "new_car"]})
    assert {term for term in run.dtm()[2] if not term[-1].isdigit()} == {"hong_kong", "york", "car", "new"}
