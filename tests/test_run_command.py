"""`distmodels run` and `demo` as a user sees them, and the configuration behind them."""

import os
import platform
import re
import subprocess
import sys

import pytest

import distmodels
from distmodels.config import make_config, parse_assignment, setting_keys
from tests.corpora import planted, write_corpus


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), planted(), 2)


def test_the_demo_trains_the_three_models_and_says_what_it_did(command, tmp_path):
    done = command("demo", tmp_path)
    assert done.returncode == 0, done.stderr
    run = distmodels.open(tmp_path)
    assert list(run) == ["lsa", "lda", "swivel"]
    for expected in (f"{run.manifest['statistics']['tokens']:,} tokens", "empty documents", "swivel", run.folder.url):
        assert expected in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert {"army", "naval"} & {term for term, _ in run["swivel"].most_similar("navy", 5)}
    assert "Nothing has changed" in command("demo", tmp_path).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "lda.topic=5"], "The nearest is lda.topics"),
        (["--set", "lsa.dim=0"], "lsa.dim = 0"),
        (["--models", "swivle"], "Did you mean swivel"),
        (["--models", "bayes"], "--label-column"),
        (["--config", "missing.toml"], r"missing\.toml"),
        (["--set", "vocabulary.min_count=99999"], r"vocabulary is empty.*vocabulary\.min_count"),
        (["--set", "dtm.max_df=0.0001"], r"empty vocabulary.*dtm\.max_df"),
    ],
)
def test_a_mistake_exits_2_with_one_message(command, corpus, tmp_path, options, message):
    done = command("run", corpus, tmp_path / "out", *options)
    assert done.returncode == 2
    assert re.search(message, done.stderr.splitlines()[-1]) and "Traceback" not in done.stderr
    assert not list(tmp_path.glob("out/current*")) and not list(tmp_path.glob("out/versions/*"))


def test_someone_elses_folder_is_refused_untouched(command, corpus, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    done = command("run", corpus, tmp_path)
    assert done.returncode == 2 and "thesis.txt" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_flags_override_the_file_and_set_overrides_both(command, corpus, tmp_path):
    (tmp_path / "run.toml").write_text('seed = 1\nmodels = ["lda"]\n[lsa]\ndim = 3\nweighting = "bm25"\n', "utf-8-sig")
    options = ("--config", tmp_path / "run.toml", "--models", "lsa", "--set", "lsa.dim=4")
    assert command("run", corpus, tmp_path / "out", *options).returncode == 0
    config = distmodels.open(tmp_path / "out").manifest["config"]
    assert (config["seed"], config["models"], config["lsa"]["dim"], config["lsa"]["weighting"]) == (
        1,
        ["lsa"],
        4,
        "bm25",
    )
    assert make_config(config).model_dump(mode="json") == config


@pytest.mark.parametrize(
    ("text", "value"),
    [("5", 5), ("0.5", 0.5), ("true", True), ("bm25", "bm25"), ("[1, 2]", [1, 2]), ("[a,b]", ["a", "b"])],
)
def test_set_values_are_toml_or_bare_words(text, value):
    assert parse_assignment(f"key={text}") == {"key": value}


def test_every_setting_is_described():
    assert [key for key, field in setting_keys() if not field.description] == []


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_arrow_shares_the_commands_allocator_but_worker_processes_keep_theirs():
    script = (
        "import os, distmodels.cli; distmodels.cli.memory.reuse_freed_memory(); import pyarrow;"
        "print(pyarrow.default_memory_pool().backend_name, 'ARROW_DEFAULT_MEMORY_POOL' in os.environ)"
    )
    environment = {name: value for name, value in os.environ.items() if name != "ARROW_DEFAULT_MEMORY_POOL"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "system False\n"
