"""Runs that are killed, interrupted, crowded out or short of disk, as whole processes."""

import json
import re
import shutil
import signal
import subprocess

import pytest

import distmodels
from distmodels.progress import Progress
from tests.operations.processes import SMALL, contents, free_port, is_alive, listening_hosts, wait_until

EVERY_STEP = {"cluster.checkpoint_seconds": 0}
MAIN_MODELS = "lsa,lda,swivel"


def current(out):
    return out / "versions" / json.loads((out / "current.json").read_text())["version"]


def checkpoint_steps(written, model):
    return [int(found[1]) for path in written if (found := re.search(rf"model\.{model}-.*/(\d+)/0\.arrays$", path))]


@pytest.fixture
def published(corpus, tmp_path):
    distmodels.train(corpus, tmp_path / "out", SMALL, models="lsa,dtm")
    return tmp_path / "out"


def test_a_client_killed_in_each_model_resumes_from_its_checkpoint(watch, corpus, tmp_path, undisturbed):
    out, killed_in = tmp_path / "out", None
    for model in ("lsa", "lda", "swivel", None):
        if model:
            watch.trap(rf"model\.{model}-.*/latest\.json$", "kill", nth=3)
        watch.run(corpus, out, MAIN_MODELS, EVERY_STEP).finish(-9 if model else 0)
        written = watch.take("written")
        if killed_in:
            assert checkpoint_steps(written, killed_in)[0] == 3  # two checkpoints were whole
            assert not [path for path in written if re.search(r"(pieces|vocabulary-\w+|dtm-\w+)/.*arrays$", path)]
        assert (out / "current.json").exists() == (model is None)
        killed_in = model
    assert contents(current(out)) == undisturbed(MAIN_MODELS)
    assert len(list((out / "versions").iterdir())) == 1


def on_cluster(watch, port):
    """Settings that give up soon, for a cluster whose worker has joined."""
    scheduler, worker = watch.scheduler(port), watch.worker(port)
    wait_until(lambda: "Registered to" in worker.output, "the worker")
    patience = {"cluster.connect_seconds": 5, "cluster.no_workers_seconds": 10}
    return scheduler, worker, EVERY_STEP | patience | {"cluster.scheduler": f"tcp://127.0.0.1:{port}"}


@pytest.mark.parametrize(
    ("fate", "message"),
    [
        (signal.SIGKILL, "connection to the Dask scheduler was lost"),
        pytest.param(signal.SIGSTOP, "has not answered for 10 seconds", marks=pytest.mark.slow),
    ],
)
def test_a_run_that_loses_its_scheduler_says_so_and_resumes(watch, corpus, tmp_path, undisturbed, fate, message):
    port, out = free_port(), tmp_path / "out"
    scheduler, worker, settings = on_cluster(watch, port)
    watch.trap(r"model\.lsa-.*/3/0\.arrays$", "pause")
    run = watch.run(corpus, out, settings=settings)
    watch.wait_for_trap(run)
    scheduler.send_signal(fate)
    output = run.finish(1)
    assert message in output
    assert "Traceback" not in output
    scheduler.kill_all(), worker.kill_all()
    watch.take("written")

    on_cluster(watch, port)
    watch.run(corpus, out, settings=settings).finish()
    assert checkpoint_steps(watch.take("written"), "lsa")[0] == 3
    assert contents(current(out)) == undisturbed("lsa,dtm")


@pytest.mark.slow
def test_a_worker_whose_storage_hangs_is_reported_at_the_start(watch, corpus, tmp_path):
    *_, settings = on_cluster(watch, free_port())
    watch.trap(r"\.probe-\w+/[0-9a-f]{32}$", "pause")
    output = watch.run(corpus, tmp_path / "out", settings=settings).finish(1)
    assert "a worker's storage, seems to hang" in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("moment", "fault"),
    [
        (r"documents/.*parquet$", "ENOSPC"),
        (r"current\.json$", "kill"),
        pytest.param(r"manifest\.json$", "kill", marks=pytest.mark.slow),
        pytest.param(r"manifest\.json$", "ENOSPC", marks=pytest.mark.slow),
        pytest.param(r"current\.json$", "ENOSPC", marks=pytest.mark.slow),
    ],
)
def test_a_fault_while_publishing_leaves_the_old_version_whole(watch, corpus, published, moment, fault):
    before, files = current(published), contents(current(published))
    watch.trap(moment, fault)
    output = watch.run(corpus, published, settings={"seed": 1}).finish(-9 if fault == "kill" else 1)
    assert fault == "kill" or ("The disk is full" in output and "Traceback" not in output)
    assert current(published) == before == (published / "current").resolve()
    assert contents(before) == files

    after = distmodels.train(corpus, published, SMALL, models="lsa,dtm", seed=1)
    assert after.folder.url == str(current(published)) != str(before)
    assert {name for name in contents(after.folder.url) if not name.startswith("changes/")} == files.keys()


def test_a_run_killed_while_publishing_gives_its_topics_the_same_ids(watch, corpus, tmp_path, undisturbed):
    watch.trap(r"manifest\.json$", "kill")
    watch.run(corpus, tmp_path / "out", MAIN_MODELS).finish(-9)
    watch.run(corpus, tmp_path / "out", MAIN_MODELS).finish()
    assert contents(current(tmp_path / "out")) == undisturbed(MAIN_MODELS)


@pytest.mark.slow
@pytest.mark.parametrize("spare_bytes", [0, 300_000])
def test_a_disk_that_is_really_full(watch, corpus, published, tmp_path, spare_bytes):
    private = ["unshare", "--map-root-user", "--mount"]
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=20m tmpfs {disk}"
    if not shutil.which("unshare") or subprocess.run([*private, "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk")
    script = f"""
        {mount} && cp -a {published} {disk}/out && rm -r {disk}/out/cache || exit 9
        cat /dev/zero > {disk}/filler 2> /dev/null; truncate -s -{spare_bytes} {disk}/filler
        "$@"; echo "first run: $?"
        cp -a {disk}/out {tmp_path}/when-full && rm {disk}/filler && "$@"
    """
    output = watch.run(corpus, disk / "out", settings={"seed": 1}, prefix=[*private, "sh", "-c", script, "sh"]).finish()
    assert re.search(r"Error: The disk is full.*\nfirst run: 1", output)
    assert "Traceback" not in output
    assert current(tmp_path / "when-full").name == current(published).name
    assert contents(current(tmp_path / "when-full")) == contents(current(published))


def test_a_second_run_is_refused_until_the_first_is_dead(watch, corpus, tmp_path, undisturbed):
    out = tmp_path / "out"
    watch.trap(r"vocabulary\.arrays$", "pause")
    first = watch.run(corpus, out)
    watch.wait_for_trap(first)
    assert f"Another run (process {first.pid} " in watch.run(corpus, out).finish(2)
    first.kill_all()
    assert contents(distmodels.train(corpus, out, SMALL, models="lsa,dtm").folder.url) == undisturbed("lsa,dtm")


@pytest.mark.parametrize("file", ["0.arrays", "latest.json"])
def test_a_damaged_checkpoint_is_trained_again(corpus, tmp_path, undisturbed, file):
    class Interrupting(Progress):
        def advanced(self, done, total):
            if list(tmp_path.rglob("latest.json")):
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        distmodels.train(corpus, tmp_path, SMALL | EVERY_STEP, models="lsa,dtm", progress=Interrupting())
    checkpoint = max(tmp_path.glob(f"cache/model.lsa-*/**/{file}"))
    checkpoint.write_bytes(checkpoint.read_bytes()[:-70])
    assert contents(distmodels.train(corpus, tmp_path, SMALL, models="lsa,dtm").folder.url) == undisturbed("lsa,dtm")


@pytest.mark.parametrize(
    "damage", ["flipped", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("cut", "gone"))]
)
def test_damaged_cache_files_are_rebuilt(corpus, tmp_path, undisturbed, damage):
    out = tmp_path / "out"
    distmodels.train(corpus, out, SMALL, models=MAIN_MODELS)
    files = sorted((out / "cache").rglob("*.arrays"))
    assert {"pieces", "vocabulary", "dtm", "cooccurrence"} <= {
        file.relative_to(out / "cache").parts[0].split("-")[0] for file in files
    }
    for file in files:
        content = file.read_bytes()
        file.unlink()
        if damage == "flipped":  # past the header, so that only the arrays' own checksums can tell
            middle = len(content) // 2
            file.write_bytes(content[:middle] + bytes(byte ^ 1 for byte in content[middle:]))
        elif damage == "cut":
            file.write_bytes(content[:40])
    again = distmodels.train(corpus, out, SMALL, models=MAIN_MODELS, fresh=True)
    # Topics that are trained afresh may get new ids.
    expected = {name: digest for name, digest in undisturbed(MAIN_MODELS).items() if "documents/" in name}
    assert expected.items() <= contents(again.folder.url).items()


@pytest.mark.parametrize("processes", [False, True])
def test_ctrl_c_does_not_wait_for_a_task_and_leaves_nothing(watch, corpus, tmp_path, processes):
    watch.trap(r"documents/.*parquet$", "pause")  # that task never ends
    run = watch.run(corpus, tmp_path / "out", settings={"cluster.processes": processes, "cluster.workers": 2})
    watch.wait_for_trap(run)
    family = run.family()
    assert len(family) > 3 if processes else len(family) == 1
    assert listening_hosts(family) == ({"127.0.0.1"} if processes else set())
    run.interrupt()
    assert "Traceback" not in run.finish(130)
    wait_until(lambda: not any(map(is_alive, family)), "the workers to end")
    assert not list((tmp_path / "out").glob("versions/*")) + list((tmp_path / "out").glob(".lock/*"))


@pytest.mark.slow
def test_worker_processes_end_with_a_killed_client(watch, corpus, tmp_path):
    watch.trap(r"pieces/.*arrays$", "pause")
    run = watch.run(corpus, tmp_path / "out", settings={"cluster.processes": True, "cluster.workers": 1})
    watch.wait_for_trap(run)
    family = run.family()
    assert len(family) > 2
    run.kill()
    wait_until(lambda: not any(map(is_alive, family)), "the workers to end")


def test_an_unreachable_scheduler_is_the_users_mistake(watch, corpus, tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    run = watch.run(corpus, tmp_path / "out", settings={"cluster.scheduler": address, "cluster.connect_seconds": 1})
    output = run.finish(2)
    assert f"Error: Cannot reach a Dask scheduler at {address}" in output
    assert "Traceback" not in output
    assert not (tmp_path / "out/current.json").exists()
