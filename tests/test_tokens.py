import subprocess
import sys
import unicodedata
from collections import Counter
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from distmodels.errors import UserError
from distmodels.text.tokens import Tokens
from tests.corpora import planted, stored_documents
from tests.texts import analyzer_with, counts_of, rows_of, terms_of, tokens_of, train_tiny

UNSPACED_NAMES = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "IDEOGRAPHIC")
AWKWARD = "aAbZ09 _-.'\n\t\0éÉ\u0301\u0308ßİǅ²٣한\u1112\u1161\u11abㅋ東京々𠀀かカー\u3099กั๓हि्😀\ufe0f\u200d\u00a0\u3000"
awkward_texts = st.lists(st.none() | st.text(AWKWARD, max_size=40), max_size=6)
# Σ is left out, as its lower case depends on the neighbours.
spaced_characters = st.characters(codec="utf-8", max_codepoint=0xDFF, exclude_characters="Σ")


def slow_tokens(text):
    """The documented rule, a character at a time."""
    characters = []
    for point in unicodedata.normalize("NFC", (text or "").lower()):
        category = unicodedata.category(point)
        if category[0] == "M" and characters:
            characters[-1][1] += point
        elif category[0] not in "LN":
            characters.append([None, point])
        else:
            is_unspaced = category != "Nd" and unicodedata.name(point, "").startswith(UNSPACED_NAMES)
            characters.append(["unspaced" if is_unspaced else "spaced", point])
    tokens = []
    for kind, group in groupby(characters, lambda character: character[0]):
        run = [spelling for _, spelling in group]
        if kind == "unspaced" and len(run) > 1:
            tokens += map("".join, pairwise(run))
        elif kind:
            tokens.append("".join(run))
    return tokens


def as_strings(texts):
    return pa.array(texts, pa.string())


@settings(max_examples=400)
@given(awkward_texts | st.lists(st.text(spaced_characters), max_size=4))
def test_the_scanner_follows_the_rule(texts):
    tokens = tokens_of(as_strings(texts))
    assert tokens.to_lists() == list(map(slow_tokens, texts))
    assert len(tokens.terms.unique()) == len(tokens.terms)


@given(awkward_texts, st.booleans())
def test_the_whitespace_tokenizer_is_str_split(texts, lowercase):
    cased = [(text or "").lower() if lowercase else text or "" for text in texts]
    expected = [unicodedata.normalize("NFC", text).split() for text in cased]
    assert tokens_of(as_strings(texts), tokenizer="whitespace", lowercase=lowercase).to_lists() == expected


def test_many_distinct_and_long_tokens_keep_their_spelling():
    random = np.random.default_rng(0)
    words = [f"{'x' * random.integers(40)}{number}" for number in random.integers(150_000, size=200_000)]
    assert terms_of(" ".join(words)) == words


def test_a_slice_of_an_array_is_tokenised_from_its_own_start():
    texts = pa.array(["one", "two three", None, "four"], pa.large_string())
    assert analyzer_with().tokenize(texts[1:3]).to_lists() == [["two", "three"], []]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("비 눈, 물", ["비", "눈", "물"]),
        (f"한글 {unicodedata.normalize('NFD', '한글')}", ["한글", "한글"]),
        ("आधुनिक मानक हिन्दी", ["आधुनिक", "मानक", "हिन्दी"]),
        ("我爱北京。猫", ["我爱", "爱北", "北京", "猫"]),
        ("東京タワーへ2回", ["東京", "京タ", "タワ", "ワー", "ーへ", "2", "回"]),
        ("good👍🏽job ❤️ 👨‍👩‍👧", ["good", "job"]),
        ("ㅋ" * 10_000, ["ㅋ" * 10_000]),
        ("NaN null None I a", ["nan", "null", "none", "i", "a"]),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_scripts(text, expected):
    assert terms_of(text) == expected


def test_nan_and_null_reach_the_output_as_words(tmp_path):
    run = train_tiny(["nan null nan", None, "NULL"], tmp_path)
    assert rows_of(run) == [{"nan": 2, "null": 1}, {}, {"null": 1}]


def test_token_lists_are_untouched():
    lists = [["New York", "a-b", "É"], None, [None, "x"]]
    assert tokens_of(lists, language="none").to_lists() == [["New York", "a-b", "É"], [], ["x"]]


@settings(max_examples=300)
@given(
    st.text(AWKWARD, max_size=5) | st.text(st.characters(categories=["L"]) | st.characters(codec="ascii"), max_size=8),
    st.sampled_from([{}, {"lowercase": False}, {"tokenizer": "whitespace"}, {"fold_numbers": True}]),
)
def test_a_query_is_tokenised_like_a_text(word, choices):
    assert analyzer_with(**choices).query_terms(word) == terms_of(word, **choices)


def test_an_ordinary_query_loads_no_compiler():
    script = (
        "import sys; from distmodels.text.analyzer import Analyzer\n"
        "analyzer = Analyzer.from_json({'settings': {'redact': True}, 'phrases': [[['new'], ['york']]]})\n"
        "print(analyzer.query_terms('Café, New York') == ['café', 'new_york'], 'numba' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["True", "False"]


documents = st.lists(st.lists(st.tuples(st.sampled_from(["a", "b", "c", "a b"]), st.booleans()), max_size=7))


@given(documents, st.integers(2, 4))
def test_ngrams_are_the_runs_inside_each_document(flagged, longest):
    plain = Tokens.from_lists(pa.array([[word for word, _ in doc] for doc in flagged], pa.large_list(pa.string())))
    words = Tokens(plain.terms, plain.ids, plain.offsets, np.array([flag for doc in flagged for _, flag in doc], bool))
    features = analyzer_with(ngrams=longest).features(words)
    for doc, found, content in zip(flagged, features.to_lists(), features.content_only().to_lists(), strict=True):
        runs = [doc[at : at + n] for n in range(1, longest + 1) for at in range(len(doc) - n + 1)]
        spelled = [(" ".join(word for word, _ in run), all(flag for _, flag in run)) for run in runs]
        assert Counter(found) == Counter(term for term, _ in spelled)
        assert Counter(content) == Counter(term for term, is_content in spelled if is_content)
    assert features.terms[: len(words.terms)] == words.terms
    assert len(set(features.ids)) == len(features.terms.take(features.ids).unique())


def test_ngram_counts_equal_scikit_learns_and_word_vectors_see_none(tmp_path):
    texts = planted(120, length=12)["text"].to_pylist()
    run = train_tiny(texts, tmp_path, "dtm,cooccurrence", text={"ngrams": 3}, input={"piece_bytes": 4000})
    vectorizer = CountVectorizer(ngram_range=(1, 3))
    expected = vectorizer.fit_transform(texts)
    matrix, _, terms = run.dtm()
    assert sorted(terms) == sorted(vectorizer.vocabulary_)
    assert (matrix != expected[:, [vectorizer.vocabulary_[term] for term in terms]]).nnz == 0
    assert sorted(run.cooccurrence()[1]) == sorted(term for term in terms if " " not in term)


STOPPED_TEXTS = ["The café don't sell tea", "the tea of New York"]


def test_default_stop_words_leave_the_vocabulary_alone(tmp_path):
    run = train_tiny(STOPPED_TEXTS, tmp_path, dtm={"stop_words": None})
    assert sorted(run.dtm()[2]) == ["café", "new", "sell", "tea", "york"]
    assert counts_of(run)["the"] == 2


@pytest.mark.parametrize(
    "content",
    [
        "the\ncafé\ndon't\n",
        "\ufeffTHE \r\n\r\nCafe\u0301\r\nDon’t",
        "# tea is wanted\nthe | not of\ncafé  # nor sell\ndon't",
        'the, café; "don\'t"',
        '["the", "café", "don\'t"]',
        "the café don't",
    ],
)
def test_stop_words_come_from_a_file_as_people_save_it(tmp_path, content):
    (tmp_path / "stop.txt").write_bytes(content.encode())
    run = train_tiny(STOPPED_TEXTS, tmp_path / "out", dtm={"stop_words": tmp_path / "stop.txt"})
    assert sorted(run.dtm()[2]) == ["new", "of", "sell", "tea", "york"]


def test_stop_words_are_stored_and_an_edit_is_noticed(tmp_path):
    file = tmp_path / "stop.txt"
    file.write_text("tea")
    first = train_tiny(STOPPED_TEXTS, tmp_path / "out", "lsa", dtm={"stop_words": file})
    file.write_text("York")
    second = train_tiny(STOPPED_TEXTS, tmp_path / "out", "lsa", dtm={"stop_words": file})
    file.unlink()
    assert first["lsa"].transform(["tea", "york"]).any(axis=1).tolist() == [False, True]
    assert second["lsa"].transform(["tea", "york"]).any(axis=1).tolist() == [True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        (b"\n", "no entries"),
        ("café".encode("cp1252"), "UTF-8"),
        ("the".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_an_unreadable_file_of_stop_words_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "stop.txt").write_bytes(content)
    with pytest.raises(UserError, match=message) as caught:
        train_tiny(STOPPED_TEXTS, tmp_path / "out", dtm={"stop_words": tmp_path / "stop.txt"})
    assert "dtm.stop_words" in str(caught.value)


def test_numbers_fold_into_one_term():
    assert terms_of("In 1999, ٣ cats ate mp3", fold_numbers=True) == [
        "in",
        "<number>",
        "<number>",
        "cats",
        "ate",
        "mp3",
    ]
    assert terms_of("-1,000.5 v1.2", tokenizer="whitespace", fold_numbers=True) == ["<number>", "v1.2"]


def test_copies_of_a_text_train_once_and_keep_their_rows(tmp_path):
    texts = planted(60, length=10)["text"].to_pylist()
    repeated = texts + [texts[0].upper() + "!"] * 40 + texts[:5]
    once = train_tiny(repeated, tmp_path / "once", "lsa", input={"duplicate_texts": "once", "piece_bytes": 3000})
    plain = train_tiny(texts, tmp_path / "plain", "lsa")
    assert counts_of(once) == counts_of(plain)
    np.testing.assert_allclose(once["lsa"].singular_values[:10], plain["lsa"].singular_values[:10], rtol=2e-3)
    vectors = stored_documents(once, "lsa")["vector"].to_pylist()
    assert len(vectors) == len(repeated)
    assert vectors[60] == vectors[0]
