"""Starting real processes, watching them, and leaving none behind."""

import hashlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 400  # seconds; these tests often share their machine
ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# Enough terms that the SVD iterates, and pieces small enough that every stage has several tasks.
SMALL = {"lsa.dim": 8, "lda.topics": 4, "swivel.dim": 16, "input.piece_bytes": 60_000, "report.enabled": False}


def as_flags(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]


def wait_until(condition, what="the condition", pause=0.1):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def listening_hosts(processes):
    sockets = [found for process in processes if is_alive(process) for found in process.net_connections()]
    return {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN}


def contents(folder):
    """A digest of each file, but for those that record when and how fast the version was made."""

    def digest(path):
        if path.suffix == ".parquet":  # its footer names the version
            return hashlib.sha256(repr(pq.read_table(path).to_pydict()).encode()).hexdigest()
        return "" if path.suffix in (".json", ".html") else hashlib.sha256(path.read_bytes()).hexdigest()

    found = {str(path.relative_to(folder)): digest(path) for path in Path(folder).rglob("*") if path.is_file()}
    assert "manifest.json" in found
    return found


class Process(subprocess.Popen):
    def __init__(self, command, log, **options):
        self._log = log
        with log.open("w") as file:
            super().__init__(command, stdout=file, stderr=file, start_new_session=True, **options)
        self._family = {psutil.Process(self.pid)}

    @property
    def output(self):
        return self._log.read_text()

    def family(self):
        """The process and all its descendants so far, including those that it has since lost."""
        for member in list(self._family):
            with suppress(psutil.NoSuchProcess):
                self._family.update(member.children(recursive=True))
        return list(self._family)

    def finish(self, status=0):
        assert self.wait(PATIENCE) == status, self.output
        return self.output

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole group."""
        os.killpg(self.pid, signal.SIGINT)

    def kill_all(self):
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.wait()


class Watch:
    """Starts processes under site/sitecustomize.py, with none of this machine's Prefect, Dask or AWS settings."""

    def __init__(self, folder):
        self.folder = folder
        self._started = []
        foreign = ("PREFECT_", "DASK_", "AWS_", "DISTMODELS_", "DO_NOT_TRACK", "CI")
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith(foreign)} | {
            "PYTHONPATH": str(Path(__file__).parent / "site"),
            "WATCH_FOLDER": str(folder),
            "PREFECT_HOME": str(folder / "prefect"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "OPENBLAS_NUM_THREADS": "1",
        }

    def python(self, *args, env=None, prefix=(), cwd=None):
        log = self.folder / f"process-{len(self._started)}.log"
        command = [*prefix, sys.executable, *map(str, args)]
        self._started.append(Process(command, log, env=self.environment | (env or {}), cwd=cwd or self.folder))
        return self._started[-1]

    def run(self, corpus, out, models="lsa,dtm", settings=None, flags=(), **options):
        flags = [*flags, *as_flags(SMALL | (settings or {}))]
        return self.python("-m", "distmodels", "run", corpus, out, "--models", models, *flags, **options)

    def scheduler(self, port, **options):
        process = self.python("-m", "dask", "scheduler", "--port", port, *ON_LOOPBACK, **options)
        wait_until(lambda: is_listening(port), "the scheduler")
        return process

    def worker(self, port, *flags, **options):
        flags = ("--nthreads", 1, "--no-nanny", *ON_LOOPBACK, *flags)
        return self.python("-m", "dask", "worker", f"tcp://127.0.0.1:{port}", *flags, **options)

    def trap(self, pattern, action, nth=1):
        """As some process puts its nth file that matches in place: "kill" it, "pause" it, or fail with an errno."""
        self.release()
        (self.folder / "trap.new").write_text(json.dumps({"pattern": pattern, "action": action, "nth": nth}))
        (self.folder / "trap.new").rename(self.folder / "trap")

    @property
    def has_sprung(self):
        return (self.folder / "sprung").exists()

    def wait_for_trap(self, process):
        wait_until(lambda: self.has_sprung or process.poll() is not None, "the trap")
        assert self.has_sprung, process.output

    def release(self):
        (self.folder / "sprung").unlink(missing_ok=True)

    def take(self, name):
        """The lines of `written` or `outside` since they were last taken."""
        file = self.folder / name
        lines = file.read_text().splitlines() if file.exists() else []
        file.unlink(missing_ok=True)
        return lines

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self._started:
            process.kill_all()
        assert self.take("outside") == []
