import json

import pytest
from click.testing import CliRunner

import distmodels
from distmodels.cli import cli
from tests.corpora import planted, write_corpus

SMALL = {"lsa.dim": 8, "lda.topics": 4, "swivel.dim": 16, "ppmi.dim": 12, "clusters.k": 4, "report.enabled": False}


@pytest.fixture(scope="session")
def corpus():
    """Four themes, and at the end a document with no text."""
    table = planted()
    return table.set_column(1, "text", [[*table["text"].to_pylist()[:-1], ""]])


@pytest.fixture(scope="session")
def run(corpus, tmp_path_factory):
    """Nearly every model, from a corpus of several shards."""
    folder = tmp_path_factory.mktemp("questions")
    models = ["dtm", "cooccurrence", "lsa", "lda", "swivel", "ppmi", "sif", "bayes", "clusters"]
    settings = SMALL | {"input.piece_bytes": 60_000, "dtm.stop_words": ["common0"]}
    source = write_corpus(folder / "corpus", corpus, n_files=3)
    return distmodels.train(source, folder / "out", settings, models=models, label_column="label")


@pytest.fixture(scope="session")
def ask():
    """Runs a command in this process. Returns what it printed, parsed if that is JSON."""

    def invoke(*args):
        result = CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in args else result.stdout

    return invoke


HOSTILE = [
    "</script><script>document.title='broken'</script>",
    "<img/src=x/onerror=document.title='broken'>",
    "<a/href='elsewhere.html'>link</a>",
    "<b>bold</b>",
    "\x1b]0;title\x07\x1b[31mred",
    "\x9b31m\u202edesrever",
    "{{7*7}}",
]
SECRET = "someone@example.org"


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """Markup and terminal escapes as the commonest terms, and in every id, label and text. So is an address."""
    folder, table = tmp_path_factory.mktemp("hostile"), planted(300, length=12)
    rows = table.to_pylist()
    for number, row in enumerate(rows):
        row["text"] = " ".join([*HOSTILE, SECRET, row["text"], f"rarity{number}"])
        row["id"], row["label"] = f"{HOSTILE[number % 7]}{number}", HOSTILE[number % 7]
    settings = SMALL | {"text.tokenizer": "whitespace", "text.redact": ["email"], "dtm.max_df": 1.0}
    source = write_corpus(folder / "corpus", table.from_pylist(rows))
    return distmodels.train(source, folder / "out", settings, models="lsa,lda,ppmi,bayes", label_column="label")
