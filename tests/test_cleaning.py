import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distmodels
from distmodels.errors import UserError
from tests.corpora import planted, stored_documents, vectors_of, write_corpus
from tests.texts import analyzer_with, counts_of, terms_of, tokens_of, train_tiny

PERSONAL = {
    "email": ["Jo.Bloggs+news@mail.example.co.uk", "o'neil@example.org", "zoë@exämple.de", "root@localhost"],
    "phone": [
        *("(415) 555-0132", "415.555.0132", "1-800-555-0132", "4155550132", "555-0132", "+1 415 555 0132"),
        *("+44 (0)20 7946 0958", "020 7946 0958", "01 23 45 67 89", "010-1234-5678", "02)123-4567", "01012345678"),
        *("０１０-１２３４-５６７８", "415\u00a0555\u20110132", "1588-0000"),
    ],
    "card": ["4111 1111 1111 1111", "4111-1111-1111-1111", "4111111111111111", "3782 822463 10005", "4222222222222"],
    "url": ["https://example.com/a?key=b#c", "WWW.example.de/x", "ftp://u:p@example.net", "example.com", "t.me/ab"],
}


@pytest.mark.parametrize(("kind", "secret"), [(kind, one) for kind, some in PERSONAL.items() for one in some])
@pytest.mark.parametrize("alone", [True, False])
def test_personal_details_leave_no_token(kind, secret, alone):
    assert terms_of(f"before: {secret} after", redact=[kind] if alone else True) == ["before", "after"]


def test_ordinary_text_is_not_redacted():
    text = "From 1939-1945 (e.g. on 2020-01-15 at 10:30) the U.S. paid $1,234,567.89 @ 3.5%. Then 1990 1991 came."
    assert terms_of(text, redact=True) == terms_of(text)


def test_a_korean_particle_does_not_hide_a_number():
    assert terms_of("번호는010-1234-5678로", redact=True) == ["번호는", "로"]


def test_a_number_beside_a_card_leaves_none_of_the_card():
    assert terms_of("order 7 4111 1111 1111 1234, in 2019 4111 1111 1111 1234", redact=True) == ["order", "in"]


def test_boilerplate_is_stripped_and_cannot_hide_a_secret():
    strip = [r"<[^>]+>", r"(?m)^>.*"]
    assert terms_of("<p>call</p>me\n> quoted\n415<b>555</b>0132", strip=strip, redact=["phone"]) == ["call", "me"]


def test_own_patterns_ignore_case_composition_and_line_breaks(tmp_path):
    (tmp_path / "secrets").write_text("\ufeff# names\r\nZoë\r\nZoë Quill\r\np@ss+word\r\n", encoding="utf-8")
    text = unicodedata.normalize("NFD", "a ZOË\nQuill b acme-123456 c p@ss+word")
    assert terms_of(text, redact_patterns=r"ACME-\d{6}", redact_file=str(tmp_path / "secrets")) == ["a", "b", "c"]


def test_token_lists_are_redacted_within_and_across_tokens():
    lists = [["New York", "jo@example.org", None, "4111", "1111", "1111", "1111", "end"], None, [], ["(415) 555-0132"]]
    assert tokens_of(lists, redact=True).to_lists() == [["New York", "end"], [], [], []]


@pytest.mark.parametrize("pattern", ["hunter2", r"\bJo\s+Bloggs\b", r"(?i)a\.b@c\.org", r"\d{9}|hunter2", r"hunter\w*"])
def test_a_stored_pattern_may_not_spell_its_secret(tmp_path, pattern):
    with pytest.raises(UserError, match=r"text\.redact_file"):
        train_tiny(["some text"], tmp_path / "out", text={"redact_patterns": [pattern]})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("pattern", [r"ACME-\d+", r"sk_[a-z0-9]{20,}", r"(19|20)\d\d-[A-Z]+", r"password: .+"])
def test_a_shape_may_be_stored(pattern):
    assert analyzer_with(redact_patterns=[pattern]).to_json()["settings"]["redact_patterns"] == [pattern]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ({"strip": ["ok", "(?<=a)b"]}, r"Pattern 2 of text\.strip is not valid"),
        ({"strip": "a*"}, "matches empty text"),
        ({"redact": ["emial"]}, "the kinds are url, email, card, phone"),
        ({"redact_file": "no/such/file"}, "Cannot read"),
    ],
)
def test_bad_patterns_are_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        train_tiny(["some text"], tmp_path / "out", text=text)


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    assert terms_of("a" * 100_000 + " b", strip="(a+)+c", redact=True) == ["a" * 100_000, "b"]


SECRETS = ["zqmailbox", "zqdomain", "zqpath", "86753094", "zqticket", "zqsurname"]
LEAKY = "zqmailbox@zqdomain.org https://example.com/zqpath +1 86753094 ID-zqticket Zqsurname"


def secrets_under(folder):
    found = set()
    for file in (path for path in folder.rglob("*") if path.is_file()):
        content = file.read_bytes()
        if file.suffix == ".parquet":
            content += str(pq.read_table(file).to_pylist()).encode()
        found |= {(secret, file.name) for secret in SECRETS if secret.encode() in content.lower()}
    return found


@pytest.fixture
def redaction(tmp_path):
    (tmp_path / "names.txt").write_text("zqsurname")
    return {"redact": True, "redact_patterns": [r"ID-\w+"], "redact_file": tmp_path / "names.txt"}


def leaky_corpus(folder, as_lists=False):
    table = planted(100, length=8)
    texts = [f"{LEAKY} {text}" for text in table["text"].to_pylist()]
    columns = {
        "id": table["id"],
        "text": [text.split() for text in texts] if as_lists else texts,
        "label": [f"{label} zqmailbox@zqdomain.org" for label in table["label"].to_pylist()],
        "note": pa.array([LEAKY] * 100).dictionary_encode(),
    }
    return write_corpus(folder, pa.table(columns), n_files=2)


@pytest.mark.parametrize("as_lists", [False, True])
def test_a_planted_secret_appears_nowhere_in_the_output(tmp_path, redaction, as_lists):
    corpus, out = leaky_corpus(tmp_path / "corpus", as_lists), tmp_path / "out"
    reading = {"label_column": "label", "carry": ["note"]}
    text = redaction | {"phrases": True, "ngrams": 2}
    run = train_tiny(
        corpus, out, "dtm,lsa,lda,bayes,clusters", input=reading, text=text, lda={"topics": 4}, report={"enabled": True}
    )
    page = (out / "versions" / run.version / "report.html").read_text(encoding="utf-8")
    assert "█ █" in page or r"\u2588 \u2588" in page
    assert stored_documents(run, "lsa")["note"][0].as_py() == "█ █ █ █ █"
    assert secrets_under(out) == set()
    texts = pq.read_table(corpus)["text"].to_pylist()
    assert (distmodels.open(out)["lsa"].transform(texts) == vectors_of(stored_documents(run, "lsa"))).all()

    distmodels.apply(out, corpus, tmp_path / "applied")
    assert secrets_under(tmp_path / "applied") == set()


def test_turning_redaction_on_leaves_the_secret_only_in_the_earlier_version(tmp_path, redaction):
    corpus, out = leaky_corpus(tmp_path / "corpus"), tmp_path / "out"
    earlier = train_tiny(corpus, out, "lsa,cooccurrence", input={"carry": ["note"]})
    assert {secret for secret, _ in secrets_under(out / "cache")} == set(SECRETS)
    train_tiny(corpus, out, "lsa", input={"carry": ["note"]}, text=redaction, drop_models=True)
    earlier.folder.remove()
    assert secrets_under(out) == set()


def test_new_text_needs_the_same_secret_patterns(tmp_path, redaction):
    corpus, out = leaky_corpus(tmp_path / "corpus"), tmp_path / "out"
    first = train_tiny(corpus, out, "lsa", text=redaction)
    redaction["redact_file"].write_text("zqsurname\ncommon0")
    assert distmodels.open(out)["lsa"].most_similar("T0W0")
    with pytest.raises(UserError, match="has changed"):
        distmodels.open(out)["lsa"].transform(["new text"])
    assert set(counts_of(first)) - set(counts_of(train_tiny(corpus, out, "lsa", text=redaction))) == {"common0"}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": ["user:jo@example.org"], "note": [1]}, "--id-column none"),
        ({"id": ["415-555-0132"], "note": [1]}, "--id-column none"),
        ({"id": ["a"], "note": [{"to": ["jo@example.org"]}]}, r"input\.carry"),
    ],
)
def test_columns_that_cannot_be_redacted_are_refused(tmp_path, columns, message):
    with pytest.raises(UserError, match=message):
        train_tiny(pa.table(columns | {"text": ["a b"]}), tmp_path, input={"carry": ["note"]}, text={"redact": True})


def test_ordinary_ids_and_columns_pass():
    ids = ["4155550132", "12345678-1234-4567-8901-123456789012", "part-0.parquet:7"]
    rows = pa.table({"id": ids, "scores": [[1], [2], None]})
    assert analyzer_with(redact=True).cleaned_rows(rows) == rows
