import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import metadata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distmodels
from distmodels.errors import UserError
from distmodels.text import korean
from tests.corpora import planted, write_corpus
from tests.texts import analyzer_with, counts_of, rows_of, terms_of, tokens_of, train_tiny

pytest.importorskip("kiwipiepy")

SENTENCES = [
    "우리는 귀여운 강아지가 좋아요",
    "비가 오고 눈이 와서 물을 안 마셨다",
    "이 영화는 재미있지 않았어요ㅋㅋㅋㅋ",
    "학생들이 서울에서 iPhone으로 과학을 공부했다!",
    "어제 먹은 바나나는 맛이 없었지만 사과는 달았다",
]


def varied_texts(n_docs):
    random = np.random.default_rng(0)
    return [" ".join(random.choice(" ".join(SENTENCES).split(), 8)) for _ in range(n_docs)]


def test_topic_models_see_content_and_the_others_see_negation(tmp_path):
    run = train_tiny(SENTENCES[:4], tmp_path, "dtm,cooccurrence", language="ko")
    assert [set(row) for row in rows_of(run)] == [
        {"귀엽다", "강아지", "좋다"},
        {"비", "오다", "눈", "물", "마시다"},
        {"영화", "재미있다"},
        {"학생", "서울", "iphone", "과학", "공부"},
    ]
    words = set(run.cooccurrence()[1])
    assert {"안", "않다", "ㅋㅋ", "-었"} <= words
    assert not {"가", "는", "을", "에서"} & words


def test_composed_and_decomposed_hangul_are_one():
    decomposed = [unicodedata.normalize("NFD", text) for text in SENTENCES]
    assert tokens_of(decomposed, language="ko").to_lists() == tokens_of(SENTENCES, language="ko").to_lists()


@pytest.mark.parametrize("text", ["आधुनिक मानक हिन्दी", "NaN null Café", "我爱北京", "😀👍🏽 ... \0", ""])
def test_other_scripts_follow_the_general_rule(text):
    assert terms_of(text, language="ko") == terms_of(text)


def test_long_runs_and_long_documents_are_ordinary():
    texts = ["ㅋ" * 10_000, "😀" * 10_000, None, "a" * 70_000, "강아지가 바나나를 먹어요. " * 1500, "물"]
    laughter, emoji, nothing, letters, long, last = tokens_of(texts, language="ko").to_lists()
    assert (set(laughter), emoji, nothing, last) == ({"ㅋㅋ"}, [], [], ["물"])
    assert "".join(letters) == texts[3]
    assert long == ["강아지", "바나나", "먹다", "-어요"] * 1500


@given(st.lists(st.tuples(st.sampled_from(["가", "나 ", "다. ", "\n"]), st.integers(0, 5000)), max_size=4))
def test_passages_are_short_and_lose_nothing(runs):
    text = "".join(piece * count for piece, count in runs)
    assert "".join(korean.passages(text)) == text
    assert max(map(len, korean.passages(text))) <= 4000


def test_a_document_is_the_same_alone_in_a_batch_and_among_threads():
    texts = varied_texts(200)
    alone = [terms_of(text, language="ko") for text in texts]
    with ThreadPoolExecutor(3) as pool:
        batches = pool.map(lambda step: tokens_of(texts[::step], language="ko").to_lists(), [1, -1, 3])
        assert list(batches) == [alone, alone[::-1], alone[::3]]


def test_queries_and_stop_words_find_their_term(tmp_path):
    run = train_tiny(SENTENCES, tmp_path, "lsa", language="ko", dtm={"stop_words": ["영화를", "마셨다"]})
    model = run["lsa"]
    for query, term in {
        "강아지가": "강아지",
        "먹다": "먹다",
        "먹었어요": "먹다",
        "귀여운": "귀엽다",
        "물": "물",
    }.items():
        assert model.analyzer.query_terms(query) == [term]
        assert model.most_similar(query) == model.most_similar(term)
    assert {"영화", "마시다"} <= set(counts_of(run)) - set(model.terms)


def test_endings_and_adverbs_form_no_phrases(tmp_path):
    texts = [*["인공 지능을 안 배웠어요"] * 12, *varied_texts(60)]
    run = train_tiny(texts, tmp_path, language="ko", text={"phrases": True, "phrase_threshold": 0.7})
    assert [term for term in counts_of(run) if "_" in term] == ["인공_지능"]


def test_a_korean_corpus_must_name_its_language(tmp_path):
    write_corpus(tmp_path / "corpus", planted(3), name="a")
    write_corpus(tmp_path / "corpus", planted(2000).set_column(1, "text", [varied_texts(2000)])[3:], name="b")
    with pytest.raises(UserError, match=r"--language ko.*--language none"):
        train_tiny(tmp_path / "corpus", tmp_path / "out")
    assert not list((tmp_path / "out").rglob("*.arrays"))
    assert "강아지가" in counts_of(train_tiny(tmp_path / "corpus", tmp_path / "out", language="none"))


@pytest.mark.parametrize(
    ("corpus", "reading"),
    [
        (["Seoul (서울특별시) is a capital"] * 3, {}),
        ([["서울", "수도"]], {}),
        (pa.table({"text": [*["서울"] * 99, "Seoul"], "kind": [*"k" * 99, "e"]}), {"where": 'kind == "e"'}),
    ],
)
def test_a_little_hangul_or_ready_tokens_need_no_language(tmp_path, corpus, reading):
    assert counts_of(train_tiny(corpus, tmp_path, input=reading))


def test_without_kiwi_the_error_gives_the_install_command(tmp_path, monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", absent)
    with pytest.raises(UserError, match=r"pip install 'distmodels\[korean\]'"):
        train_tiny(SENTENCES, tmp_path, language="ko")


def test_kiwis_version_is_in_the_cache_key_and_workers_must_match_it(monkeypatch):
    analyzer = analyzer_with(language="ko")
    before = analyzer.tokenizer_identity(), analyzer.settings.identity()
    monkeypatch.setattr(metadata, "version", lambda name: "9.9")
    assert analyzer.tokenizer_identity() != before[0]
    assert analyzer.settings.identity() != before[1]
    with pytest.raises(UserError, match="Install the same"):
        analyzer.tokenize(pa.array(["물"], pa.large_string()))
    assert len(replace(analyzer, kiwi_version=None).tokenize(pa.array(["물"], pa.large_string())).ids) == 1


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        ("분산모델", "분산모델\tNNP"),
        ("분산 모델", "분산 모델\tNNP"),
        ("분산모델 NNG", "분산모델\tNNG"),
        ('"분산모델","NNG","-1.5"', "분산모델\tNNG\t-1.5"),
        ("분산모델 \tNNG\t", "분산모델\tNNG"),
        ("사겼다\t사귀/VV + 었/EP + 다/EF\t-1", "사겼다\t사귀/VV + 었/EP + 다/EF\t-1"),
    ],
)
def test_dictionary_lines_as_people_write_them(line, entry):
    assert korean.dictionary_entry(line) == entry


def test_the_user_dictionary_is_stored_and_is_in_the_cache_key(tmp_path):
    texts = ["분산모델을 배운다", "별빛 바다호가 떠났다"]
    corpus, out = write_corpus(tmp_path / "corpus", pa.table({"text": texts})), tmp_path / "out"
    file = tmp_path / "words.txt"
    file.write_text("# slang\n갓생\n", encoding="utf-8")
    assert "분산" in counts_of(train_tiny(corpus, out, language="ko", text={"user_dictionary": file}))
    file.write_bytes(unicodedata.normalize("NFD", "\ufeff분산모델\r\n별빛 바다호\tNNP\r\n").encode())
    run = train_tiny(corpus, out, language="ko", text={"user_dictionary": file})
    assert rows_of(run) == [{"분산모델": 1, "배우다": 1}, {"별빛_바다호": 1, "떠나다": 1}]
    file.unlink()
    assert distmodels.open(out).stored.analyzer.query_terms("분산모델이") == ["분산모델"]


def test_a_malformed_dictionary_is_refused(tmp_path):
    (tmp_path / "words.txt").write_text("분산모델\t명사\n", encoding="utf-8")
    with pytest.raises(UserError, match=r"text\.user_dictionary"):
        train_tiny(SENTENCES, tmp_path / "out", language="ko", text={"user_dictionary": tmp_path / "words.txt"})


@pytest.mark.slow
def test_worker_processes_give_the_same_as_one_thread(tmp_path, process_client):
    texts, settings = varied_texts(2000), {"language": "ko", "input": {"piece_bytes": 1 << 20}}
    alone = train_tiny(texts, tmp_path / "alone", "lsa", workers=1, **settings)
    spread = train_tiny(texts, tmp_path / "spread", "lsa", client=process_client, **settings)
    assert alone.vocabulary.equals(spread.vocabulary)
    assert alone["lsa"].vectors.tobytes() == spread["lsa"].vectors.tobytes()


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_bayes_on_film_reviews(tmp_path, data):
    reviews = pq.read_table(data / "nsmc")
    is_test = pc.equal(reviews["split"], "test")
    test = reviews.filter(is_test)
    corpus = write_corpus(tmp_path / "corpus", reviews.filter(pc.invert(is_test)), n_files=2)
    for ngrams, floor in [(1, 0.83), (2, 0.85)]:
        settings = {"label_column": "label", "language": "ko", "text.ngrams": ngrams, "report.enabled": False}
        run = distmodels.train(corpus, tmp_path / "out", settings, models=["bayes"])
        assert (run["bayes"].transform(test["text"].to_pylist()) == test["label"].to_numpy()).mean() >= floor
