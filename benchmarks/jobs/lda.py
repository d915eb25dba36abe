"""LDA on the newsgroups, from the same counts, judged on the test posts. Our time is the `lda` stage of a run."""

import time
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

import distmodels
from benchmarks.harness import measure

TOPIC_COUNTS = (20, 64, 256)
SWEEPS = 200


def _passes(n_topics):
    """Neither online peer reaches our scores, so more passes would only raise the ratio."""
    return 10 if n_topics <= 64 else 4


def _timed_training(train):
    threadpool_limits(1)  # the peers' own workers fill both cores
    started = time.perf_counter()
    model = train()
    return model, {"seconds": time.perf_counter() - started}


def _scikit_learn(counts, n_topics):
    from joblib.externals.loky import get_reusable_executor
    from sklearn.decomposition import LatentDirichletAllocation

    options = {"batch_size": 2000, "learning_offset": 1.0, "max_iter": _passes(n_topics), "n_jobs": 2}
    peer = LatentDirichletAllocation(n_topics, learning_method="online", random_state=0, **options)
    model, result = _timed_training(lambda: peer.fit(counts.astype(np.float32)))
    get_reusable_executor().shutdown()  # or its idle workers keep this process for five minutes
    return result | {"term_topic": model.components_.T}


def _gensim(counts, n_topics):
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaMulticore

    corpus, names = list(Sparse2Corpus(counts.T)), {term: str(term) for term in range(counts.shape[1])}
    # Its documentation advises one worker fewer than there are cores, as the main process keeps one busy.
    options = {"workers": 1, "passes": _passes(n_topics), "chunksize": 1000, "eval_every": None, "random_state": 0}
    model, result = _timed_training(lambda: LdaMulticore(corpus, n_topics, names, **options))
    return result | {"term_topic": model.get_topics().T}


def _tomotopy(counts, n_topics):
    import tomotopy

    peer = tomotopy.LDAModel(k=n_topics, seed=1)
    for start, end in zip(counts.indptr, counts.indptr[1:], strict=False):
        peer.add_doc(np.repeat(counts.indices[start:end], counts.data[start:end].astype(int)).astype(str).tolist())
    _, result = _timed_training(lambda: peer.train(SWEEPS, workers=2))
    term_topic = np.zeros((counts.shape[1], n_topics))
    term_topic[list(map(int, peer.used_vocabs))] = np.transpose([peer.get_topic_word_dist(k) for k in range(n_topics)])
    return result | {"term_topic": term_topic}


def train_lda(bench, corpus, out=None, **settings):
    """The measurement of the `lda` stage, and the model."""
    out = out or bench.folder()
    whole = bench.train(corpus, out, models=["lda"], **settings)
    return replace(whole, seconds=whole.result["stages"]["lda"]), distmodels.open(out)["lda"]


def run(bench):
    corpus, judge, out = bench.data / "newsgroups/train-000.parquet", bench.judge, bench.folder()
    texts = pq.read_table(bench.data / "newsgroups/test-000.parquet")["text"][:2500].to_pylist()
    held_out = [judge.tokens(text) for text in texts]
    bench.train(corpus, out, models=["dtm", "lda"])  # also compiles the kernels
    train_lda(bench, corpus, lda={"method": "gibbs", "passes": 1})
    counts, _, terms = distmodels.open(out).dtm()

    def ours(**lda):
        measured, model = train_lda(bench, corpus, lda=lda)
        return measured, judge.score_topics(model.terms, model.vectors, held_out)

    def compare(job, mine, name, theirs, **facts):
        quality = {score: [mine[1][score], theirs[1][score]] for score in ("perplexity", "npmi")}
        bench.compare(job, mine[0], name, theirs[0], **quality, **facts)

    for n_topics in TOPIC_COUNTS:
        online, peers = ours(topics=n_topics), {}
        for name, train in (("scikit-learn", _scikit_learn), ("gensim", _gensim), ("tomotopy", _tomotopy)):
            measured = measure(train, counts, n_topics)
            peers[name] = measured, judge.score_topics(terms, measured.result["term_topic"], held_out)
            compare(f"online LDA, K={n_topics}", online, name, peers[name])
        for sweeps in (SWEEPS // 8, SWEEPS // 4, SWEEPS // 2, SWEEPS):
            gibbs = ours(topics=n_topics, method="gibbs", passes=sweeps)
            if gibbs[1]["perplexity"] <= peers["tomotopy"][1]["perplexity"]:
                break
        compare(f"Gibbs LDA to equal perplexity, K={n_topics}", gibbs, "tomotopy", peers["tomotopy"], sweeps=sweeps)
        if n_topics == TOPIC_COUNTS[0]:
            gibbs = ours(topics=n_topics, method="gibbs", passes=SWEEPS)
            compare(f"Gibbs LDA at {SWEEPS} sweeps, K={n_topics}", gibbs, "tomotopy", peers["tomotopy"])
