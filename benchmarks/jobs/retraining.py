"""The main job after 5% more text, ten times over, beside a cold run on the same corpus."""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pyarrow.parquet as pq

import distmodels
from benchmarks.jobs.words import headline

N_STEPS, N_HELD_OUT = 10, 1000


def in_python(bench, corpus, out):
    found = bench.train(corpus, out, report={"enabled": True})
    return found.seconds, found.result["stages"]


def as_command(bench, corpus, out):
    """The whole process, with its imports."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "distmodels", "run", corpus, out], check=True, capture_output=True)
    return time.perf_counter() - started, distmodels.open(out).manifest["seconds"]


def _quality(bench, run, held_out):
    topics = bench.judge.score_topics(run["lda"].terms, run["lda"].vectors, held_out)
    return [*headline(bench, run["swivel"].terms, run["swivel"].vectors), topics["perplexity"], topics["npmi"]]


def _same_word_cosine(now, before):
    common = [term for term in now.terms[:5000] if term in before.rows]
    return np.einsum("ij,ij->i", *(m.unit_vectors[[m.rows[term] for term in common]] for m in (now, before))).mean()


def _compare(bench, title, corpus, out, train, n_pairs):
    """Warm runs on copies of `out` and cold ones take turns. Notes the median pair, and returns the last's folders."""
    pairs, folders = [], [bench.folder(), bench.folder()]
    for _ in range(n_pairs):
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(out, folders[0], symlinks=True, copy_function=os.link)
        sides = [train(bench, corpus, folder) for folder in folders]
        seconds = [whole - stages["documents"] for whole, stages in sides]
        pairs.append((seconds[0] / seconds[1], seconds, [stages for _, stages in sides]))
    pairs.sort(key=lambda pair: pair[0])
    share, seconds, stages = pairs[n_pairs // 2]
    shares = [pair[0] for pair in pairs]
    bench.note(f"{title}, {train.__name__}", share=share, shares=shares, without_documents=seconds, stages=stages)
    return folders


def grow(bench, name, source, ways):
    """`ways` has the number of pairs to time for each way of training."""
    table, corpus, out = pq.read_table(source), bench.folder(), bench.folder()
    table, held_out = table[N_HELD_OUT:], list(map(bench.judge.tokens, table["text"][:N_HELD_OUT].to_pylist()))
    corpus.mkdir(parents=True)
    bounds = [round(len(table) / 1.05**left) for left in range(N_STEPS, -1, -1)]
    for step, (start, end) in enumerate(zip([0, *bounds], bounds, strict=False)):
        pq.write_table(table[start:end], corpus / f"{step:02d}.parquet", row_group_size=2000, compression="zstd")
        if step not in (1, N_STEPS):
            bench.train(corpus, out)
            continue
        title, before = f"retraining on {name}, step {step}", distmodels.open(out)
        for train, n_pairs in ways.items():
            out_now, cold = _compare(bench, title, corpus, out, train, n_pairs)
        out, runs = out_now, [distmodels.open(folder) for folder in (out_now, cold)]
        bench.note(
            f"{title}, warm and cold",
            quality=[_quality(bench, run, held_out) for run in runs],
            same_word_cosine=_same_word_cosine(runs[0]["swivel"], before["swivel"]),
        )


def run(bench):
    grow(bench, "english", bench.data / "english", {as_command: 5, in_python: 5})
