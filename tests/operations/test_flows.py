"""The flow on a laptop with no set-up, and what it tells Prefect."""

import errno
import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from distmodels.errors import ClusterError, DamagedCacheError, HeldBackError, UserError
from distmodels.flows.artifacts import as_cell, verbatim
from distmodels.flows.stages import may_pass
from distmodels.printable import plain
from tests.operations.processes import ROOT, SMALL, as_flags, contents, free_port, is_alive, listening_hosts, wait_until

MARKUP = st.lists(
    st.sampled_from([*"`*_[]()<>!#|~\\&\n\r a", "```", "~~~", "<script>", "![x](y)", "&lt;", "\x1b[2J"]), max_size=12
).map("".join)


def train_flow(watch, corpus, out, *flags, **options):
    line = (corpus, out, "--models", "lsa,dtm", *as_flags(SMALL), *flags)
    return watch.python(ROOT / "flows/train.py", *line, **options)


def recorded(watch, query):
    with closing(sqlite3.connect(watch.folder / "prefect/prefect.db")) as database:
        return [row[0] for row in database.execute(query)]


@pytest.mark.slow
def test_the_flow_runs_with_no_set_up_on_loopback_and_ends_quietly(watch, corpus, tmp_path, undisturbed):
    watch.trap(r"vocabulary\.arrays$", "pause")
    run = train_flow(watch, corpus, tmp_path / "out")
    watch.wait_for_trap(run)
    family = run.family()
    assert listening_hosts(family) == {"127.0.0.1"}
    watch.release()
    output = run.finish()
    assert "900 documents" in output
    assert not [word for word in ("Traceback", "Warning", "WARNING", "ERROR", "distributed.") if word in output], output
    assert not any(map(is_alive, family))
    assert contents(tmp_path / "out/current") == undisturbed("lsa,dtm")

    stages = json.loads((tmp_path / "out/current/manifest.json").read_text())["seconds"]
    assert recorded(watch, "select state_name from flow_run") == ["Completed"]
    assert recorded(watch, "select state_name from task_run") == ["Completed"] * len({*stages, "publish"})
    assert any(line.startswith("lsa: done") for line in recorded(watch, "select message from log"))


@pytest.mark.slow
def test_a_flow_that_fails_or_is_stopped_has_the_commands_exit_status(watch, corpus, tmp_path):
    output = train_flow(watch, tmp_path / "missing", tmp_path / "out").finish(2)
    assert "does not exist" in output.splitlines()[-1]
    assert "Traceback" not in output
    for stop in ("interrupt", "terminate"):
        watch.trap(r"pieces/.*arrays$", "pause")
        run = train_flow(watch, corpus, tmp_path / stop)
        watch.wait_for_trap(run)
        family = run.family()
        getattr(run, stop)()
        assert "Traceback" not in run.finish(130)
        wait_until(lambda: not any(map(is_alive, family)), "the server to end")  # noqa: B023
    assert recorded(watch, "select state_name from flow_run order by created") == ["Failed", "Crashed", "Crashed"]


@pytest.mark.slow
def test_a_bad_row_is_shown_on_the_terminal_and_kept_from_prefect(watch, tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n2,card hunter2, expired\n")
    assert "2,card hunter2" in train_flow(watch, tmp_path / "a.csv", tmp_path / "out").finish(2)
    stored = b"".join(file.read_bytes() for file in (watch.folder / "prefect").glob("prefect.db*"))
    assert b"cells in its first row" in stored
    assert b"hunter2" not in stored


def test_a_secret_or_a_missing_server_is_refused_before_the_flow_starts(watch, corpus, tmp_path):
    nowhere = {"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"}
    output = train_flow(watch, "s3://id:hunter2@bucket/corpus", tmp_path / "out", env=nowhere).finish(2)
    assert "credentials" in output
    assert "hunter2" not in output
    assert "Cannot reach the Prefect server" in train_flow(watch, corpus, tmp_path / "out", env=nowhere).finish(2)


def test_only_what_waiting_could_cure_is_retried():
    assert may_pass(ClusterError("lost"))
    assert may_pass(ConnectionResetError())
    lasting = [UserError("bad"), DamagedCacheError("x"), PermissionError(), OSError(errno.ENOSPC, "full")]
    assert not any(map(may_pass, [*lasting, HeldBackError("worse", "version")]))


@given(st.lists(MARKUP, min_size=1, max_size=4))
def test_terms_stay_text_in_markdown(lines):
    (block,) = MarkdownIt().parse(verbatim(lines))
    assert block.type == "fence"
    assert block.content.splitlines() == [plain(line) for line in lines]


@given(MARKUP.map(lambda text: f"a{text}a"))
def test_labels_stay_text_in_a_table(label):
    parts = MarkdownIt().enable("strikethrough").parseInline(as_cell(label))[0].children
    assert [(part.type, part.content) for part in parts] == [("text", plain(label))]
