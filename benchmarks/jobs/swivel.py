"""Exact Swivel beside the machine's sgemm rate, and the default, which samples unobserved pairs, beside exact."""

import time

import numpy as np

from benchmarks.harness import measure
from benchmarks.jobs.words import DIM, TERMS, headline

SETS = ("en_wordsim353", "questions-words", "en_men3000", "en_rarewords")


def sgemm_rate():
    square, best = np.ones((3072, 3072), np.float32), np.inf
    for _ in range(8):
        started = time.perf_counter()
        square @ square
        best = min(best, time.perf_counter() - started)
    return {"gflops": 2 * len(square) ** 3 / best / 1e9}


def run(bench):
    import distmodels

    corpus, peak, out = bench.data / "english", measure(sgemm_rate).result["gflops"], bench.folder()
    for settings in (TERMS, {}):
        for exact in (False, True):
            ours = bench.train(corpus, out, models="swivel", swivel={"exact": exact}, **settings)
            model, seconds = distmodels.open(out)["swivel"], ours.result["stages"]["swivel"]
            figures = {"seconds": seconds, "scores": headline(bench, model.terms, model.vectors, SETS)}
            if exact:
                rate = 6 * len(model.terms) ** 2 * DIM * model.metrics["epochs"] / seconds / 1e9
                figures |= {"gflops": [rate, peak], "share_of_sgemm": rate / peak}
            bench.note(f"swivel, {len(model.terms):,} terms, {'exact' if exact else 'sampled'}", **figures)
