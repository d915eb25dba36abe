"""Clusters that lose workers, have none, have the wrong ones, or are used night after night."""

import asyncio
import gc
import os
import shutil
import signal
from collections import Counter
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from distributed import Client, SchedulerPlugin

import distmodels
from distmodels.cluster.graph import Call
from distmodels.cluster.local import local_cluster
from distmodels.cluster.session import Cluster
from distmodels.cluster.settings import ClusterSettings
from distmodels.errors import ClusterError, UserError
from distmodels.progress import Progress
from distmodels.storage.location import Location
from tests.operations.processes import PATIENCE, ROOT, SMALL, Watch, contents, free_port, wait_until


class Killer(SchedulerPlugin, Progress):
    """Counts each stage's tasks, and kills the worker that holds the result of the one named in `plan`."""

    def __init__(self, client, scheduler, plan):
        self.name = f"killer-{id(self)}"
        self.finished, self.killed_in, self.workers = Counter(), [], set()
        self._client, self._plan, self._stage = client, plan, None
        scheduler.add_plugin(self)

    def stage_started(self, name):
        wait_until(lambda: len(self._find_workers()) == 2, "two workers")
        self._stage = name

    def _find_workers(self):
        self._pids = self._client.run(os.getpid, on_error="ignore")
        return self._pids

    def transition(self, key, start, finish, *args, worker=None, **options):
        if (start, finish) == ("processing", "memory"):
            self.workers.add(worker)
            self.finished[self._stage] += 1
            if self.finished[self._stage] == self._plan.get(self._stage):
                os.kill(self._pids[worker], signal.SIGKILL)
                self.killed_in.append(self._stage)


@pytest.mark.parametrize(
    ("stages", "checkpoint_seconds"),
    [
        ({"vocabulary", "swivel"}, 60),
        pytest.param(None, 60, marks=pytest.mark.slow, id="every stage"),
        pytest.param({"lsa", "lda", "swivel"}, 0, marks=pytest.mark.slow, id="between checkpoints"),
    ],
)
def test_killed_workers_change_no_bit(corpus, tmp_path, undisturbed, stages, checkpoint_seconds):
    models = "lsa,lda,swivel,dtm,cooccurrence"
    settings = SMALL | {"models": models, "cluster.checkpoint_seconds": checkpoint_seconds}
    with (
        local_cluster(ClusterSettings(workers=2, processes=True)) as local,
        Client(local.scheduler_address, set_as_default=False) as client,
    ):
        counter = Killer(client, local.scheduler, {})
        calm = distmodels.train(corpus, tmp_path / "calm", settings, client=client, progress=counter)
        assert len(counter.workers) == 2
        plan = {stage: -(-counter.finished[stage] // 2) for stage in stages or counter.finished}
        killer = Killer(client, local.scheduler, plan)
        run = distmodels.train(corpus, tmp_path / "out", settings, client=client, progress=killer)
    assert set(killer.killed_in) == set(plan)
    assert stages or {"tokens", "vocabulary", "dtm", "cooccurrence", "lsa", "lda", "swivel", "documents"} <= set(plan)
    assert contents(run.folder.url) == contents(calm.folder.url) == undisturbed(models)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    """Of a `dask scheduler` with no workers."""
    with Watch(tmp_path_factory.mktemp("scheduler")) as watch:
        watch.scheduler(port := free_port())
        yield port


@contextmanager
def connected(port, n_workers, **settings):
    with Cluster(ClusterSettings(scheduler=f"tcp://127.0.0.1:{port}", **settings)) as cluster:
        wait_until(lambda: len(cluster.client.nthreads()) == n_workers, f"{n_workers} workers")
        yield cluster


def test_a_cluster_without_workers_says_how_to_start_one(port):
    with connected(port, 0, no_workers_seconds=1) as cluster:
        with pytest.raises(ClusterError, match=f"dask worker tcp://127.0.0.1:{port}.*cluster.no_workers_seconds"):
            cluster.compute([Call(abs, -1)])
        with pytest.raises(ClusterError, match="no worker"):
            cluster.require_storage([], [])


@pytest.mark.slow
def test_work_that_is_tried_again_reaches_a_restarted_scheduler(watch):
    port = free_port()
    servers = [watch.scheduler(port), watch.worker(port)]
    with connected(port, 1, connect_seconds=3) as cluster:
        assert cluster.compute([Call(abs, -1)]) == [1]
        for server in servers:
            server.kill_all()
        for _ in ("the connection is lost", "and cannot be made again"):
            with pytest.raises(ClusterError, match="was lost"):
                cluster.compute([Call(abs, -2)])
        watch.scheduler(port), watch.worker(port)
        assert cluster.compute([Call(abs, -3)]) == [3]


def test_workers_that_have_paused_for_memory_are_not_waited_for(port, watch):
    watch.worker(port, "--memory-limit", "20MB")
    with connected(port, 1, no_workers_seconds=1) as cluster:
        wait_until(lambda: [worker for worker in cluster._workers() if worker["status"] == "paused"], "the pause")
        with pytest.raises(ClusterError, match=r"paused for lack of memory.*--memory-limit"):
            cluster.compute([Call(abs, -1)])


@pytest.mark.slow
def test_a_task_too_big_for_a_worker_says_what_to_change():
    with Cluster(ClusterSettings(workers=1, memory_limit="400MB")) as cluster:
        with pytest.raises(UserError, match=r'"ones" killed every worker.*--memory-limit'):
            cluster.compute([Call(np.shape, Call(np.ones, 150_000_000))])
        assert cluster.compute([Call(abs, -1)]) == [1]


def test_settings_that_cannot_fit_are_refused_with_the_estimate(port, watch):
    watch.worker(port, "--memory-limit", "1GiB")
    with connected(port, 1) as cluster:
        cluster.require_memory(1 << 29, "lsa", "Lower lsa.dim")
        with pytest.raises(UserError, match=r"lsa needs about 3.00 GiB in one worker, which has 1.00 GiB. Lower lsa"):
            cluster.require_memory(3 << 30, "lsa", "Lower lsa.dim")


def _without_the_package(folder):
    (folder / "distmodels.py").write_text("raise ModuleNotFoundError(\"No module named 'distmodels'\")")


def _another_version(folder):
    (folder / "distmodels-0.0.1.dist-info").mkdir()
    (folder / "distmodels-0.0.1.dist-info/METADATA").write_text("Name: distmodels\nVersion: 0.0.1\n")


def _another_commit(folder):
    shutil.copytree(ROOT / "distmodels", folder / "distmodels", ignore=shutil.ignore_patterns("__pycache__"))
    with (folder / "distmodels/errors.py").open("a") as file:
        file.write("# changed\n")


@pytest.mark.parametrize(
    ("install", "message"),
    [
        (_without_the_package, "cannot import distmodels.*Install distmodels"),
        (_another_version, r"has distmodels 0\.0\.1 .*but this process has"),
        (_another_commit, "has distmodels .*but this process has"),
    ],
)
def test_a_worker_with_other_code_is_reported_before_any_work(port, watch, corpus, tmp_path, install, message):
    (tmp_path / "site").mkdir()
    install(tmp_path / "site")
    watch.worker(port, env={"PYTHONPATH": f"{watch.environment['PYTHONPATH']}:{tmp_path / 'site'}"})
    with connected(port, 1) as cluster, pytest.raises(UserError, match=f"The Dask worker tcp://.* {message}"):
        distmodels.train(corpus, tmp_path / "out", SMALL, models="lsa", client=cluster.client)
    assert not list(tmp_path.glob("out/**/*.arrays"))


def test_a_worker_on_another_disk_is_reported(port, watch, tmp_path, monkeypatch):
    """Each process has its own /proc/self/cwd, as each machine has its own /data."""
    if not os.path.isdir("/proc/self/cwd"):
        pytest.skip("needs /proc")
    for side in ("client", "worker"):
        (tmp_path / side / "out").mkdir(parents=True)
    (tmp_path / "client/part.parquet").touch()
    monkeypatch.chdir(tmp_path / "client")
    watch.worker(port, cwd=tmp_path / "worker")
    with connected(port, 1) as cluster:
        cluster.require_storage([Location.of(tmp_path / "client/part.parquet")], [Location.of(tmp_path / "shared")])
        with pytest.raises(UserError, match=r"cannot see /proc/self/cwd/part\.parquet"):
            cluster.require_storage([Location("/proc/self/cwd/part.parquet")], [])
        with pytest.raises(UserError, match="cannot see /proc/self/cwd/out"):
            cluster.require_storage([], [Location("/proc/self/cwd/out")])
    assert not list(tmp_path.rglob(".probe*"))


@pytest.mark.slow
def test_twenty_runs_leave_a_cluster_as_they_found_it(watch, corpus, tmp_path):
    port = free_port()
    servers = [watch.scheduler(port), watch.worker(port)]
    memory = []
    with Client(f"tcp://127.0.0.1:{port}", set_as_default=False, timeout=PATIENCE) as client:
        for night in range(20):
            distmodels.train(corpus, tmp_path / "out", SMALL, seed=night, client=client)
            wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
            wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))
            client.run(gc.collect), client.run_on_scheduler(gc.collect)
            memory.append([psutil.Process(server.pid).memory_info().rss for server in servers])
        assert client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.clients)) <= 3
        # Dask would keep some for each training step, which is too little to see in the memory of so small a run.
        spans = client.run_on_scheduler(
            lambda dask_scheduler: [len(span.groups) for span in dask_scheduler.extensions["spans"].spans.values()]
        )
        assert spans == [0]
    early, late = np.median(memory[4:9], axis=0), np.median(memory[15:], axis=0)
    assert (late < 1.05 * early).all(), memory


def test_a_local_cluster_leaves_no_timer_to_fire_as_its_loop_ends():
    with local_cluster(ClusterSettings()) as cluster:
        cluster.sync(asyncio.sleep, 0.1)
        assert cluster.scheduler.plugins["worker-status"].bcomm.stopped.is_set()


def test_a_finished_run_holds_no_file_open(corpus, tmp_path):
    gc.disable()  # a full collection may be hundreds of runs away
    try:
        distmodels.train(corpus, tmp_path / "out", SMALL)
        held = [file.path for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path))]
    finally:
        gc.enable()
    assert held == []
