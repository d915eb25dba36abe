"""Whole runs: the demo with and without compiled kernels, through Prefect, and on one worker beside two."""

import os
import subprocess
import sys

from benchmarks.harness import measure


def command(arguments, environment):
    line = [sys.executable, "-m", "distmodels", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True, env=os.environ | environment)


def run(bench):
    out, kernels = bench.folder(), {"NUMBA_CACHE_DIR": str(bench.folder())}
    for title, arguments in {
        "demo, first run, which compiles": ["demo", bench.folder()],
        "demo, warm": ["demo", out],
        "demo, nothing changed": ["demo", out],
        "demo, through Prefect": ["demo", bench.folder(), "--prefect"],
    }.items():
        found = measure(command, arguments, kernels)
        bench.note(title, seconds=found.seconds, peak_gb=found.peak_bytes / 1e9)

    one, two = (bench.train(bench.data / "english", workers=workers) for workers in (1, 2))
    gains = {stage: one.result["stages"][stage] / seconds for stage, seconds in two.result["stages"].items()}
    bench.compare("two workers", two, "one worker", one, stages=gains)
