"""The retraining job on a corpus that grows to ten times english, where starting up no longer counts."""

from benchmarks.harness import measure
from benchmarks.jobs.retraining import as_command, grow
from benchmarks.jobs.scale import generate


def run(bench):
    once, tenfold, short = (bench.folder() for _ in range(3))
    measure(generate, bench.data / "english", once, tenfold, short)
    grow(bench, "ten times english", tenfold, {as_command: 3})
