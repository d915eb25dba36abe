"""LDA on English Wikipedia: two workers against one, and a warm start after 5% more text against a cold one."""

import pyarrow.parquet as pq

from benchmarks.jobs.lda import train_lda

SETTINGS = {"topics": 64}


def run(bench):
    table, corpus, out = pq.read_table(bench.data / "english"), bench.folder(), bench.folder()
    n_first = round(len(table) / 1.05)
    corpus.mkdir(parents=True)
    pq.write_table(table[:n_first], corpus / "first.parquet", row_group_size=2000)
    train_lda(bench, corpus, out, lda=SETTINGS)
    pq.write_table(table[n_first:], corpus / "more.parquet", row_group_size=2000)
    warm, warm_model = train_lda(bench, corpus, out, lda=SETTINGS)
    cold, cold_model = train_lda(bench, corpus, lda=SETTINGS, workers=2)
    alone, _ = train_lda(bench, corpus, lda=SETTINGS, workers=1)
    bench.compare("online LDA, 2 workers", cold, "1 worker", alone)
    perplexity = [model.metrics["perplexity"] for model in (warm_model, cold_model)]
    bench.compare("online LDA, warm after 5% more text", warm, "cold", cold, perplexity=perplexity)
