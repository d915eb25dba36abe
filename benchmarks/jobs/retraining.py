"""The main job after 5% more text, ten times over, beside a cold run on the same corpus."""

import os
import shutil

import numpy as np
import pyarrow.parquet as pq

import distmodels
from benchmarks.jobs.words import headline

N_STEPS, N_HELD_OUT, N_PAIRS = 10, 1000, 5


def _quality(bench, run, held_out):
    topics = bench.judge.score_topics(run["lda"].terms, run["lda"].vectors, held_out)
    return [*headline(bench, run["swivel"].terms, run["swivel"].vectors), topics["perplexity"], topics["npmi"]]


def _same_word_cosine(now, before):
    common = [term for term in now.terms[:5000] if term in before.rows]
    return np.einsum("ij,ij->i", *(m.unit_vectors[[m.rows[term] for term in common]] for m in (now, before))).mean()


def compare(bench, title, corpus, out, n_pairs=N_PAIRS):
    """Warm runs on copies of `out` and cold ones take turns. Notes the median pair, and returns the last two runs."""
    pairs, folders = [], [bench.folder(), bench.folder()]
    for _ in range(n_pairs):
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(out, folders[0], symlinks=True, copy_function=os.link)
        sides = [bench.train(corpus, folder) for folder in folders]
        seconds = [side.seconds - side.result["stages"]["documents"] for side in sides]
        pairs.append((seconds[0] / seconds[1], seconds, [side.result["stages"] for side in sides]))
    pairs.sort(key=lambda pair: pair[0])
    share, seconds, stages = pairs[n_pairs // 2]
    shares = [pair[0] for pair in pairs]
    bench.note(title, share_of_cold=share, shares=shares, seconds_without_documents=seconds, stages=stages)
    return map(distmodels.open, folders)


def run(bench):
    table, corpus, out = pq.read_table(bench.data / "english"), bench.folder(), bench.folder()
    table, held_out = table[N_HELD_OUT:], list(map(bench.judge.tokens, table["text"][:N_HELD_OUT].to_pylist()))
    corpus.mkdir(parents=True)
    bounds = [round(len(table) / 1.05**left) for left in range(N_STEPS, -1, -1)]
    for step, (start, end) in enumerate(zip([0, *bounds], bounds, strict=False)):
        pq.write_table(table[start:end], corpus / f"{step:02d}.parquet", row_group_size=2000, compression="zstd")
        if step in (1, N_STEPS):
            before = distmodels.open(out)
            warm, cold = compare(bench, f"retraining, step {step}", corpus, out)
            bench.note(
                f"retraining, step {step}, warm and cold",
                quality=[_quality(bench, side, held_out) for side in (warm, cold)],
                same_word_cosine=_same_word_cosine(warm["swivel"], before["swivel"]),
            )
        bench.train(corpus, out)
