"""Beyond this machine: what each stage asks of a cluster, and a projection to 10 billion tokens on 64 workers.

Wall time says nothing about more workers than cores, so this counts each task's CPU time, and finds the longest
chain of tasks and of the client's waits. Each figure is then extended along the line through two corpus sizes.
A line overstates what levels off, such as LDA's steps, and understates an exchange, whose splits and merges both grow.
"""

import threading
import time
from collections import Counter, defaultdict
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
from distributed import Client
from distributed.worker import thread_state

import distmodels
from benchmarks.jobs.words import N_TERMS
from distmodels.cluster import graph
from distmodels.cluster.local import local_cluster
from distmodels.cluster.session import Cluster
from distmodels.cluster.settings import ClusterSettings
from distmodels.matrices.cooccurrence import estimate_cells
from distmodels.models.swivel.fit import epoch_seconds
from distmodels.models.tiled import grid_size
from distmodels.progress import Progress
from distmodels.storage.arrays import ArrayFile

TOKENS, WORKERS = 10e9, 64
HOP_SECONDS = 0.005  # from a task's end to its successor's start
TASK_SECONDS = 0.002  # of the scheduler's one thread; compare scheduler_seconds / tasks
BYTES_A_SECOND = 125e6  # for each worker, to storage or to another: one gigabit
# Both sizes reach these limits, so the larger has more tasks and not larger ones, as any larger corpus would.
SETTINGS = {"vocabulary.max_terms": N_TERMS, "input.piece_bytes": 4 << 20, "report.enabled": False}
# Swivel's grid follows the matrix's size, so both sizes are measured with the one that the projected matrix would get.
SETTINGS["swivel.grid"] = grid_size(epoch_seconds(100, N_TERMS * 4096, estimate_cells(TOKENS, N_TERMS, 10)))


def _bytes_through_calls():
    counters = dict(line.split(": ") for line in Path("/proc/thread-self/io").read_text().splitlines())
    return int(counters["rchar"]) + int(counters["wchar"])


def _instrument(dask_worker):
    """Runs on each worker. Cache files are mapped, so their reads are counted where they are checked."""
    costs, mapped = {}, threading.local()
    run, checked = graph._run, ArrayFile._checked

    def counting(file, start, size, checksum):
        mapped.n_bytes = getattr(mapped, "n_bytes", 0) + size
        return checked(file, start, size, checksum)

    def timed(*call):
        mapped.n_bytes, n_bytes, started = 0, _bytes_through_calls(), time.thread_time()
        result = run(*call)
        costs[thread_state.key] = (time.thread_time() - started, _bytes_through_calls() - n_bytes + mapped.n_bytes)
        return result

    dask_worker.costs, graph._run, ArrayFile._checked = costs, timed, counting


def _take_costs(dask_worker):
    costs, sent = dict(dask_worker.costs), dask_worker.transfer_outgoing_bytes_total
    dask_worker.costs.clear()
    dask_worker.transfer_outgoing_bytes_total = 0
    return costs, sent


def longest_chain(events, seconds):
    """`events` are ("launch", {key: its inputs}) and ("wait", keys). No task starts before an earlier wait ends."""
    ends, now = {}, 0.0
    for kind, keys in events:
        if kind == "wait":
            now = max([now, *(ends.get(key, now) for key in keys)])
            continue
        for key, inputs in keys.items():
            if key not in ends:
                ends[key] = max([now, *(ends.get(other, now) for other in inputs)]) + seconds.get(key, 0) + HOP_SECONDS
    return now


class Recorder(Progress):
    def __init__(self, client):
        self._client, self.events, self.stages = client, [], defaultdict(Counter)

    def stage_started(self, name):
        self.events.clear()
        self._client.run(_take_costs)
        self._clocks = time.thread_time(), time.process_time()

    def stage_finished(self, name, seconds):
        own, whole = time.thread_time() - self._clocks[0], time.process_time() - self._clocks[1]
        answers = self._client.run(_take_costs).values()
        costs = {key: cost for found, _ in answers for key, cost in found.items()}
        self.stages[name].update(
            tasks=len(costs),
            work_seconds=sum(cost[0] for cost in costs.values()),
            path_seconds=longest_chain(self.events, {key: cost[0] for key, cost in costs.items()}),
            client_seconds=own,
            scheduler_seconds=whole - own,  # it runs in this process, and its idle chores count too
            network_mb=sum(sent for _, sent in answers) / 1e6,
            storage_mb=sum(cost[1] for cost in costs.values()) / 1e6,
        )


def measure_stages(client, corpus, out, settings):
    recorder, launch, compute = Recorder(client), Cluster.launch, Cluster.compute

    def launching(cluster, handles):
        tasks = {}
        for call in (handle for handle in handles if isinstance(handle, graph.Call)):
            call.add_to(tasks)
        recorder.events.append(("launch", {key: task.dependencies for key, task in tasks.items()}))
        return launch(cluster, handles)

    def computing(cluster, handles, report=True):
        results = compute(cluster, handles, report)
        recorder.events.append(("wait", [handle.key for handle in handles]))
        return results

    with patch.object(Cluster, "launch", launching), patch.object(Cluster, "compute", computing):
        trained = distmodels.train(corpus, out, settings, client=client, progress=recorder)
    return trained.manifest["statistics"]["tokens"], recorder.stages


def project(small, large, growth):
    """`growth` is how many times the difference between the two sizes lies beyond the larger. Nothing shrinks."""
    far = {key: value + growth * max(0, value - small[key]) for key, value in large.items()}
    moving = (far["network_mb"] + far["storage_mb"]) * 1e6 / BYTES_A_SECOND
    limits = {
        "workers": (far["work_seconds"] + moving) / WORKERS,
        "critical path": far["path_seconds"],
        "scheduler": far["tasks"] * TASK_SECONDS,
    }
    limit = max(limits, key=limits.get)
    return {"seconds": limits[limit] + far["client_seconds"], "limited_by": limit} | far


def run(bench, corpus=None, settings=SETTINGS, sizes=(8, 4, 2)):
    corpus, quarter = corpus or bench.data / "english", bench.folder()
    quarter.mkdir(parents=True)
    for file in corpus.glob("*.parquet"):
        table = pq.read_table(file)
        pq.write_table(table.slice(0, len(table) // 4), quarter / file.name, row_group_size=2000)
    with (
        local_cluster(ClusterSettings(workers=sizes[0], processes=True)) as local,
        Client(local.scheduler_address, set_as_default=False) as client,
    ):
        client.wait_for_workers(sizes[0])
        client.run(exec, f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})")
        client.run(_instrument)
        for _ in ("load the kernels", "measure"):
            few_tokens, small = measure_stages(client, quarter, bench.folder(), settings)
        measured = {}
        for n_workers in sizes:
            if spare := list(client.nthreads())[n_workers:]:
                client.retire_workers(spare)
            n_tokens, measured[n_workers] = measure_stages(client, corpus, bench.folder(), settings)
            for stage, figures in measured[n_workers].items():
                bench.note(f"{stage}, {n_tokens:,} tokens on {len(client.nthreads())} workers", **figures)
    growth = (TOKENS - n_tokens) / (n_tokens - few_tokens)
    projected = {stage: project(small[stage], large, growth) for stage, large in measured[sizes[0]].items()}
    title = f"PROJECTED for {TOKENS:,.0f} tokens on {WORKERS} workers"
    for stage, figures in projected.items():
        bench.note(f"{stage}, {title}", **figures)
    bench.note(f"all stages, {title}", minutes=sum(figures["seconds"] for figures in projected.values()) / 60)
