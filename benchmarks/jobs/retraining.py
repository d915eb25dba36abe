"""The main job after 5% more text, ten times over, beside a cold run on the same corpus."""

import numpy as np
import pyarrow.parquet as pq

from benchmarks.jobs.words import headline

N_STEPS, N_HELD_OUT = 10, 1000


def _quality(bench, run, held_out):
    topics = bench.judge.score_topics(run["lda"].terms, run["lda"].vectors, held_out)
    return [*headline(bench, run["swivel"].terms, run["swivel"].vectors), topics["perplexity"], topics["npmi"]]


def _same_word_cosine(now, before):
    common = [term for term in now.terms[:5000] if term in before.rows]
    return np.einsum("ij,ij->i", *(m.unit_vectors[[m.rows[term] for term in common]] for m in (now, before))).mean()


def run(bench):
    import distmodels

    table, corpus, out = pq.read_table(bench.data / "english"), bench.folder(), bench.folder()
    table, held_out = table[N_HELD_OUT:], list(map(bench.judge.tokens, table["text"][:N_HELD_OUT].to_pylist()))
    corpus.mkdir(parents=True)
    bounds = [round(len(table) / 1.05**left) for left in range(N_STEPS, -1, -1)]
    for step, (start, end) in enumerate(zip([0, *bounds], bounds, strict=False)):
        pq.write_table(table[start:end], corpus / f"{step:02d}.parquet", row_group_size=2000, compression="zstd")
        before = distmodels.open(out) if step else None
        warm = bench.train(corpus, out)
        if step in (1, N_STEPS):
            cold = bench.train(corpus, cold_out := bench.folder())
            runs = distmodels.open(out), distmodels.open(cold_out)
            seconds = [side.seconds - side.result["stages"]["documents"] for side in (warm, cold)]
            bench.note(
                f"retraining, step {step}",
                share_of_cold=seconds[0] / seconds[1],
                seconds_without_documents=seconds,
                quality=[_quality(bench, side, held_out) for side in runs],
                same_word_cosine=_same_word_cosine(runs[0]["swivel"], before["swivel"]),
                stages=[warm.result["stages"], cold.result["stages"]],
            )
