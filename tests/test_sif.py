import gzip
from collections import Counter

import numpy as np
import pytest
from scipy.stats import spearmanr

import distmodels
from distmodels.errors import UserError
from distmodels.models.sif.pretrained import VectorFile
from distmodels.models.sif.settings import SifSettings
from tests.corpora import TINY, planted, stored_documents, vectors_of, write_corpus

WORDS = ["the", "cat", "dog", "사과", "zebra"]
# The last vector's bytes are spaces and line breaks, which a reader of the binary format must not take for such.
VECTORS = np.vstack([np.random.default_rng(0).normal(size=(4, 3)), np.frombuffer(b"\n  ?" * 3, "<f4")]).astype("<f4")
GLOVE = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in zip(WORDS, VECTORS, strict=True)).encode()
TEXTS = ["the cat", "the dog the cat", "the 사과 unlisted", "dog"]


def binary(ending=b""):
    entries = (word.encode() + b" " + vector.tobytes() + ending for word, vector in zip(WORDS, VECTORS, strict=True))
    return b"5 3\n" + b"".join(entries)


def train(corpus, out, **sif):
    return distmodels.train(corpus, out, TINY | {"report.enabled": False, "lsa.dim": 12}, models=["sif"], sif=sif)


def read(path, content, wanted=(), **settings):
    path.write_bytes(content)
    row_of, vectors = VectorFile(SifSettings(vectors=str(path), **settings)).read(set(wanted), lowercase=True)
    return {word: vectors[row].tolist() for word, row in row_of.items()}


def slow_sif(corpus, texts, vector_of, smoothing=1e-3, n_components=1):
    counts = Counter(" ".join(corpus).split())

    def mean(text):
        known = [word for word in text.split() if word in vector_of]
        return np.mean([vector_of[w] * smoothing / (smoothing + counts[w] / counts.total()) for w in known], axis=0)

    common = np.linalg.svd(np.array([mean(text) for text in corpus], np.float64), full_matrices=False)[2][:n_components]
    means = np.array([mean(text) for text in texts])
    return means - means @ common.T @ common


@pytest.mark.parametrize("n_components", [0, 1, 3])
def test_vectors_follow_the_paper_and_not_their_batch(tmp_path, n_components):
    table = planted(300)
    texts = table["text"].to_pylist()
    corpus = write_corpus(tmp_path / "in", table, 3)
    run = train(corpus, tmp_path / "out", vectors="lsa", components=n_components, smoothing=0.01)
    stored = vectors_of(stored_documents(run, "sif"))
    vector_of = dict(zip(run["lsa"].terms, run["lsa"].vectors, strict=True))
    np.testing.assert_allclose(stored, slow_sif(texts, texts, vector_of, 0.01, n_components), atol=1e-5)
    assert np.array_equal(run["sif"].transform(texts[::-1]), stored[::-1])
    assert np.array_equal([run["sif"].transform([text])[0] for text in texts[:20]], stored[:20])
    assert not run["sif"].transform(["", None, "unheard"]).any()


def test_a_file_is_stored_with_words_that_the_corpus_lacks(tmp_path):
    (file := tmp_path / "glove.txt").write_bytes(GLOVE)
    train(TEXTS, tmp_path / "out", vectors=file)
    file.unlink()
    run = distmodels.open(tmp_path / "out")
    assert list(run) == ["sif"]
    texts = [*TEXTS, "zebra", "the zebra"]
    expected = slow_sif(TEXTS, texts, dict(zip(WORDS, VECTORS, strict=True)))
    np.testing.assert_allclose(run["sif"].transform(texts), expected, rtol=1e-4, atol=1e-8)
    assert stored_documents(run, "sif")["n_tokens"].to_pylist() == [2, 4, 2, 1]


def test_a_changed_file_is_noticed(tmp_path):
    corpus = write_corpus(tmp_path / "in", planted(20))
    file = tmp_path / "vectors.txt"
    runs = []
    for content in ("t0w0 1 2\nt1w0 2 1\n", "t0w0 1 2\nt1w0 2 1\n", "t0w0 1 2\nt1w0 9 1\n"):
        file.write_text(content)
        runs.append(train(corpus, tmp_path / "out", vectors=file))
    assert runs[0].version == runs[1].version != runs[2].version
    assert not np.allclose(runs[0]["sif"].transform(["t1w0"]), runs[2]["sif"].transform(["t1w0"]))


def test_some_direction_is_always_left(tmp_path):
    (file := tmp_path / "glove.txt").write_bytes(GLOVE)
    run = train(TEXTS[:2], tmp_path / "out", vectors=file, components=5)
    assert "lowered from 5 to 1" in run.manifest["notes"][0]
    assert np.abs(run["sif"].transform(TEXTS[:1])).max() > 1e-5


FORMS = {
    "glove.txt": GLOVE,
    "word2vec.vec": b"5 3\n" + GLOVE.replace(b"\n", b" \n"),
    "windows.txt": b"\xef\xbb\xbf5 3\r\n" + GLOVE.replace(b"\n", b"\r\n\r\n"),
    "tabs.txt": GLOVE.replace(b" ", b"\t").rstrip(),
    "glove.txt.gz": gzip.compress(GLOVE, mtime=0),
    "original.bin": binary(b"\n"),
    "gensim.bin.gz": gzip.compress(binary(), mtime=0),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_reads_alike(tmp_path, name):
    assert read(tmp_path / name, FORMS[name]) == dict(zip(WORDS, VECTORS.tolist(), strict=True))


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_long_file_from_gensim(tmp_path, is_binary):
    written = pytest.importorskip("gensim.models").KeyedVectors(260)
    written.add_vectors([f"w{n}" for n in range(4500)], np.random.default_rng(0).normal(size=(4500, 260)))
    written.save_word2vec_format(str(file := tmp_path / "vectors"), binary=is_binary)
    row_of, vectors = VectorFile(SifSettings(vectors=str(file), binary=is_binary)).read(set(), lowercase=True)
    assert row_of == written.key_to_index
    assert np.array_equal(vectors, written.vectors)


def test_spellings_and_the_limit_on_words(tmp_path):
    content = "Paris 1\nApple 2\napple 3\napple 4\n. . . 5\ne\u0301 6\nlate 7\nWanted 8\n".encode()
    found = read(tmp_path / "words.txt", content, wanted=["wanted"], max_file_terms=6)
    assert [found[word] for word in ("paris", "Apple", "apple", ". . .", "\xe9", "wanted")] == [
        [1],
        [2],
        [3],
        [5],
        [6],
        [8],
    ]
    assert "late" not in found


FAULTS = {
    "empty.txt": (b"\n", "it is empty"),
    "short.txt": (b"a 1 2\n\nb 1\n", "line 3 is not a word and 2 numbers"),
    "long.txt": (b"a 1 2\nb 1 2 3\n", "line 2 is not"),
    "commas.txt": (b"a 1,5 2,5\n", "line 1 is not"),
    "table.csv": (b"a,1,2\n", "has 0 numbers"),
    "nan.txt": (b"a 1 2\nb nan 2\n", "'b' has NaN"),
    "latin.txt": (b"caf\xe9 1 2\n", "UTF-8"),
    "cut.txt": (b"6 3\n" + GLOVE, "promises 6 words, but it has 5"),
    "cut.txt.gz": (gzip.compress(GLOVE, mtime=0)[:60], "Cannot read"),
    "cut.bin": (binary()[:-3], "cut short"),
    "glove.bin": (GLOVE, "sif.binary"),
    "text.bin": (b"5 3\n" + GLOVE, "sif.binary"),
    "binary.txt": (binary(), "sif.binary"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name):
    content, message = FAULTS[name]
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


def test_vectors_that_are_missing_or_foreign_are_refused(tmp_path):
    with pytest.raises(UserError, match="neither a word model"):
        train(TEXTS, tmp_path / "out", vectors="swivl")
    (file := tmp_path / "glove.txt").write_bytes(GLOVE)
    with pytest.raises(UserError, match="none of the corpus's terms"):
        train(["ganz andere Sprache"], tmp_path / "out", vectors=file)


def agreement_with_people(run, path):
    """Spearman's correlation for SIF, and for the plain mean of the same word vectors."""
    *sides, gold = zip(*(line.split("\t") for line in path.read_text("utf-8").splitlines()), strict=True)
    words = run["sif"].base

    def plain_sums(texts):
        lists = words.read(texts).words.to_lists()
        return np.array(
            [words.vectors[[words.rows[t] for t in terms if t in words.rows]].sum(axis=0) for terms in lists]
        )

    def score(embed):
        left, right = (found / (np.linalg.norm(found, axis=1, keepdims=True) + 1e-12) for found in map(embed, sides))
        return spearmanr((left * right).sum(axis=1), np.array(gold, float))[0]

    return score(run["sif"].transform), score(plain_sums)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "language", "pairs"),
    [("english/part-00[01].parquet", "en", "en_stsb_test"), ("korean_wiki", "none", "ko_korsts_test")],
)
def test_it_beats_the_plain_mean(tmp_path, data, corpus, language, pairs):
    settings = {"report.enabled": False, "vocabulary.max_terms": 16384}
    run = distmodels.train(f"{data}/{corpus}", tmp_path, settings, models=["sif"], language=language)
    ours, plain = agreement_with_people(run, data / f"eval/sts/{pairs}.tsv")
    assert ours > plain
