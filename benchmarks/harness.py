"""Runs each side of a comparison alone in a fresh process, and prints the ratio."""

import importlib
import json
import multiprocessing
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

# Arrow and numba import these on first use. The peers' imports are not timed either.
LATE_IMPORTS = ("pandas", "scipy.linalg", "sparse")


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int  # of the process and its children together, without files that are only mapped
    result: dict


def _timed(function, args, imports):
    for module in imports:
        importlib.import_module(module)
    started = time.perf_counter()
    result = function(*args) or {}
    return result.get("seconds", time.perf_counter() - started), result


def private_bytes(process):
    with suppress(psutil.Error):
        memory = process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)
    return 0


def measure(function, *args, imports=()):
    """Time function(*args), after `imports`. It may return a dict, whose "seconds" then replaces the whole time."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        future, peak = pool.submit(_timed, function, args, imports), 0
        while not wait([future], 0.2).done:
            peak = max(peak, sum(map(private_bytes, psutil.Process().children(recursive=True))))
        seconds, result = future.result()
    return Measurement(seconds, peak, result)


def _train(corpus, out, settings):
    import distmodels
    from distmodels.progress import Progress

    stages = {}

    class Timer(Progress):
        def stage_finished(self, name, seconds):
            stages[name] = seconds

    run = distmodels.train(corpus, out, {"report.enabled": False}, progress=Timer(), **settings)
    return {"stages": stages, "folder": run.folder.url}


class Bench:
    def __init__(self, shared: Path, scratch: Path):
        self.data, self.scratch = shared / "data", scratch
        self._shared = shared
        self._n_folders = 0
        self._kept = {}

    @property
    def judge(self):
        sys.path.append(str(self._shared / "tools"))
        return importlib.import_module("judge")

    def folder(self):
        """A path that does not exist yet. It is deleted when the job ends."""
        self._n_folders += 1
        return self.scratch / "job" / str(self._n_folders)

    def end_job(self):
        shutil.rmtree(self.scratch / "job", ignore_errors=True)

    def once(self, key, make):
        """For a peer's run that several jobs compare with."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def train(self, corpus, out=None, **settings):
        """`distmodels.train`, cluster start included. The result has "stages" (seconds) and the version's "folder"."""
        imports = ("distmodels.api.training", "distmodels.pipeline.job", *LATE_IMPORTS)
        return measure(_train, str(corpus), str(out or self.folder()), settings, imports=imports)

    def compare(self, job, ours, peer_name, peer, **quality):
        """Print one row. `ours` and `peer` are measurements; `quality` is whatever shows that they did equal work."""
        self.note(
            job,
            peer=peer_name,
            ratio=peer.seconds / ours.seconds,
            seconds=[ours.seconds, peer.seconds],
            peak_gb=[ours.peak_bytes / 1e9, peer.peak_bytes / 1e9],
            **quality,
        )

    def note(self, job, **figures):
        rounded = json.loads(json.dumps(figures, default=float), parse_float=lambda text: float(f"{float(text):.4g}"))
        print(job, json.dumps(rounded, ensure_ascii=False), sep=": ", flush=True)
