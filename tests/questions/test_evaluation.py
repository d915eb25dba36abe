import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import accuracy_score, f1_score
from sklearn.metrics.pairwise import paired_cosine_distances

import distmodels
from distmodels import UserError
from distmodels.evaluation.files import read_analogies, read_pairs
from distmodels.storage.location import Location
from tests.corpora import planted, write_corpus


@pytest.fixture(scope="module")
def benchmarks(run, tmp_path_factory):
    """In upper case, and with words that only some models know, or none."""
    folder, random = tmp_path_factory.mktemp("benchmarks"), np.random.default_rng(0)
    words = [*run["swivel"].terms[:60], "unheard", "of"]
    pairs = [
        (a, b, 3 * (a[:2] == b[:2]) + random.integers(5))
        for a, b in (random.choice(words, 2, False) for _ in range(200))
    ]
    questions = [random.choice(words[:60], 3, False).tolist() for _ in range(300)]
    for question in questions:  # the first or the second answer, so that about half are right
        question.append(run["swivel"].analogy(*question)[random.integers(2)][0])
    texts = planted(100, length=5, seed=3).to_pylist()
    sentences = [
        (a["text"], b["text"], int(a["label"] == b["label"])) for a, b in zip(texts[::2], texts[1::2], strict=True)
    ]
    contents = {
        "similarity/pairs.tsv": ["\t".join(map(str, pair)).upper() for pair in pairs],
        "analogy/questions.txt": [": section", *(" ".join(question).upper() for question in questions), "a b c d"],
        "sts/sentences.tsv": ["\t".join(map(str, pair)) for pair in [*sentences, ('"Unheard of', "t0w0", 1)]],
        "sts/LICENSE.txt": ["No benchmark."],
    }
    for name, lines in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("\n".join(lines) + "\n")
    return folder


def test_word_scores_are_gensims(run, benchmarks, tmp_path):
    load = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format
    peer = load(run.export(tmp_path / "vectors.txt").files[0])
    pairs, questions, _ = run.evaluate(benchmarks, models="swivel")
    _, rank_correlation, unknown_percent = peer.evaluate_word_pairs(benchmarks / "similarity/pairs.tsv")
    assert (pairs.score, pairs.coverage) == pytest.approx((rank_correlation[0], 1 - unknown_percent / 100), abs=1e-4)
    assert questions.score == pytest.approx(peer.evaluate_word_analogies(benchmarks / "analogy/questions.txt")[0])
    assert 0.3 < questions.score < 0.7
    assert (questions.covered, questions.total) == (300, 301)


def test_models_are_compared_on_the_words_that_they_share(run, benchmarks, judge):
    shared = run["lsa"].terms
    assert set(shared) < set(run["swivel"].terms)
    scores = run.evaluate(benchmarks / "similarity", benchmarks / "analogy/questions.txt")
    assert {score.model for score in scores} == {"swivel", "ppmi", "lsa"}
    for score in scores:
        vectors = np.stack([run[score.model].vector(term) for term in shared])
        expected = judge.score_words(shared, vectors, benchmarks)[score.test]
        assert {"score": round(score.score, 3), "coverage": round(score.coverage, 2)} == expected


def test_sentence_scores(run, benchmarks):
    file = benchmarks / "sts/sentences.tsv"
    *sides, judged = zip(*(line.split("\t") for line in file.read_text().splitlines()[:-1]), strict=True)
    embed = {
        "sif": run["sif"].transform,
        "swivel": lambda texts: [
            np.mean([run["swivel"].vector(word) for word in text.split()], axis=0) for text in texts
        ],
    }
    scores = run.evaluate(sts=file, models=["sif", "swivel"])
    assert [(score.model, score.covered, score.total) for score in scores] == [("sif", 50, 51), ("swivel", 50, 51)]
    for score in scores:
        cosines = 1 - paired_cosine_distances(*map(embed[score.model], sides))
        assert score.score == pytest.approx(spearmanr(cosines, np.array(judged, float))[0], abs=1e-6)


def test_topic_scores_are_the_judges(run, judge, tmp_path):
    held_out = planted(200, seed=5)
    scores = run.evaluate(corpus=write_corpus(tmp_path, held_out.drop_columns("label"), n_files=3), models="lda")
    expected = judge.score_topics(
        run["lda"].terms, run["lda"].vectors, [text.split() for text in held_out["text"].to_pylist()]
    )
    assert {score.measure: round(score.score, 1 if score.score > 1 else 3) for score in scores} == expected


def test_text_of_the_same_themes_is_less_perplexing_than_the_same_words_mixed(run):
    texts = planted(100, seed=5)["text"].to_pylist()
    mixed = np.random.default_rng(0).permutation(" ".join(texts).split()).reshape(100, -1)
    like, unlike = (
        {s.measure: s for s in run.evaluate(corpus=[*docs, "t0w0"], models="lda")}
        for docs in (texts, map(" ".join, mixed))
    )
    assert 2 * like["perplexity"].score < unlike["perplexity"].score
    assert like["npmi"].score > unlike["npmi"].score + 0.2
    assert (like["perplexity"].covered, like["perplexity"].total) == (100, 101)


def test_bayes_scores_are_scikit_learns(run, tmp_path, ask):
    table = planted(200, length=1, seed=6)
    labels = [None] * 20 + ["another"] * 5 + table["label"].to_pylist()[25:]
    write_corpus(tmp_path, pa.table({"body": table["text"], "kind": labels}), n_files=2)
    flags = ("--text-column", "body", "--label-column", "kind", "--model", "bayes", "--json")
    accuracy, f1 = ask("evaluate", run.out, "--corpus", tmp_path, *flags)
    predicted = run["bayes"].transform(table["text"])[20:]
    assert (accuracy["score"], accuracy["coverage"]) == pytest.approx((accuracy_score(labels[20:], predicted), 0.9))
    assert f1["score"] == pytest.approx(f1_score(labels[20:], predicted, average="macro"))


def test_one_table_holds_all_models_and_always_the_coverage(run, benchmarks, tmp_path, ask):
    (tmp_path / "foreign.tsv").write_text("해\t달\t5\n")
    printed = ask(
        "evaluate", run.out, benchmarks, "--similarity", tmp_path / "foreign.tsv", "--corpus", run.manifest["corpus"]
    )
    header, *rows = (line.split() for line in printed.partition("\n\n")[0].splitlines())
    assert header == ["test", "measure", "coverage", "swivel", "ppmi", "lsa", "sif", "lda", "bayes"]
    assert [row[0] for row in rows] == ["pairs", "questions", "sentences", "foreign", *["corpus"] * 5]
    assert rows[3] == ["foreign", "spearman", "0%", "of", "1", "-", "-", "-"]


def test_refusals(run, benchmarks, tmp_path):
    for paths, options, message in [
        ((), {}, "Give something to evaluate on"),
        ((tmp_path,), {}, "Cannot tell what kind"),
        ((tmp_path / "absent",), {}, "There is no"),
        ((), {"analogy": tmp_path / "absent"}, "Cannot read"),
        ((benchmarks,), {"models": "swivel,bayes"}, "None of these tests suits bayes"),
        ((benchmarks,), {"encoding": "cp949"}, "without --corpus"),
        ((), {"corpus": ["text"], "models": "lsa"}, "a test for lda, bayes"),
        ((), {"corpus": ["text"], "seed": 1}, "Only input settings"),
        ((), {"corpus": pa.table({"text": ["t0w0"], "label": [7]})}, r"No label in corpus \(7\)"),
    ]:
        with pytest.raises(UserError, match=message):
            run.evaluate(*paths, **options)


def written(folder, content):
    (folder / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return Location.of(folder / "file")


@pytest.mark.parametrize(
    "content",
    [
        "cat\tdog\t7.5\n#tag\tnull\t1",
        "\ufeffcat\tdog\t7.5\r\n\r\n#tag\tnull\t1\r\n",
        "# From a survey\nWord 1\tWord 2\tHuman (mean)\ncat \t dog\t7.50\t\n\t\t\n#tag\tnull\t1e0\n",
        '"cat"\t"dog"\t"7.5"\r"#tag"\t"null"\t"1"\r',
        "cat dog 7.5\n#tag null 1\n",
    ],
)
def test_pairs_as_people_save_them(tmp_path, content):
    assert read_pairs(written(tmp_path, content), of_words=True) == [("cat", "dog", 7.5), ("#tag", "null", 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("cat\tdog\t7,5\n", "Line 1 .*7,5.* such as 7.5"),
        ("cat\tdog\t7\n\nsun\tmoon\tnan\n", "Line 3"),
        ("cat\tdog\tn/a\nsun\tmoon\t3\n", "Line 1"),
        ("cat,dog,7\n", "tabs between"),
        ("cat\tdog\tN\t7\n", "Line 1"),
        ("cat\tdog\t7\n".encode("utf-16"), "UTF-8"),
        ("\n", "no pairs"),
    ],
)
def test_unclear_pairs_are_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_pairs(written(tmp_path, content), of_words=True)


def test_an_analogy_has_four_words(tmp_path):
    with pytest.raises(UserError, match="Line 3"):
        read_analogies(written(tmp_path, ": capitals\na b c d\nnew york b c d\n"))


@pytest.mark.slow
def test_real_scores_are_the_judges(data, judge, tmp_path):
    settings = {"report.enabled": False, "vocabulary.max_terms": 10_000}
    run = distmodels.train(data / "english/part-000.parquet", tmp_path, settings, models="ppmi,lda")
    ours = {score.test: score for score in run.evaluate(data / "eval/similarity", data / "eval/analogy")}
    expected = judge.score_words(run["ppmi"].terms, run["ppmi"].vectors)
    assert len(expected) >= 8
    for test, figures in expected.items():
        assert ours[test].score == pytest.approx(figures["score"], abs=1e-3)
        assert round(ours[test].coverage, 2) == figures["coverage"]
    held_out = pq.read_table(data / "english/part-001.parquet")["text"][:2000].to_pylist()
    expected = judge.score_topics(run["lda"].terms, run["lda"].vectors, list(map(judge.tokens, held_out)))
    assert {score.measure: score.score for score in run.evaluate(corpus=held_out)} == pytest.approx(expected, rel=5e-3)
