"""`apply` against scikit-learn and gensim, which get the same trained model and a process on each core."""

import multiprocessing
import os
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import LATE_IMPORTS, measure

TOKEN = r"[^\W_]+"
_describe = None  # set before forking, so that the workers have the model for nothing


def _ours(out, corpus, dest, name):
    import distmodels

    distmodels.apply(out, corpus, dest, models=[name])


def _sklearn_lsa(run):
    from sklearn.feature_extraction.text import TfidfVectorizer

    model, n_docs = run["lsa"], run.manifest["statistics"]["documents"]
    vectorizer = TfidfVectorizer(vocabulary=model.terms, token_pattern=TOKEN, dtype=np.float32)
    vocabulary, components = model.own_vocabulary, model.components
    vectorizer.idf_ = np.log((1 + n_docs) / (1 + vocabulary.numbers("doc_count"))).astype(np.float32) + 1
    return lambda texts: vectorizer.transform(texts) @ components


def _sklearn_lda(run):
    from sklearn.decomposition import LatentDirichletAllocation
    from sklearn.feature_extraction.text import CountVectorizer

    model = run["lda"]
    vectorizer = CountVectorizer(vocabulary=model.terms, token_pattern=TOKEN, dtype=np.float32)
    lda = LatentDirichletAllocation(model.vectors.shape[1])
    lda.components_ = lda.exp_dirichlet_component_ = np.ascontiguousarray(model.vectors.T)
    lda.doc_topic_prior_ = 1 / lda.n_components
    return lambda texts: lda.transform(vectorizer.transform(texts))


def _gensim_lda(run):
    import re

    from gensim.corpora import Dictionary
    from gensim.models import LdaModel

    model = run["lda"]
    dictionary, find = Dictionary(), re.compile(TOKEN).findall
    dictionary.token2id = {term: row for row, term in enumerate(model.terms)}
    lda = LdaModel(num_topics=model.vectors.shape[1], id2word=dictionary, random_state=0)
    lda.expElogbeta = np.ascontiguousarray(model.vectors.T)

    def describe(texts):
        weights = lda.inference([dictionary.doc2bow(find(text.lower())) for text in texts])[0]
        return weights / weights.sum(axis=1, keepdims=True)

    return describe


def _peer_group(file, group, target):
    table = pq.ParquetFile(file).read_row_group(group, ["id", "text"], use_threads=False)
    vectors = np.asarray(_describe(table["text"].to_pylist()), np.float32)
    column = pa.FixedSizeListArray.from_arrays(vectors.reshape(-1), vectors.shape[1])
    pq.write_table(pa.table({"id": table["id"], "vector": column}), target, compression="none", use_dictionary=False)


def _peer(make, out, corpus, dest):
    from threadpoolctl import threadpool_limits

    import distmodels

    global _describe
    _describe = make(distmodels.open(out))
    dest.mkdir(parents=True)
    started = time.perf_counter()
    groups = [(f, g) for f in sorted(Path(corpus).glob("*.parquet")) for g in range(pq.read_metadata(f).num_row_groups)]
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool:
        pool.starmap(_peer_group, [(*group, dest / f"{at:05d}.parquet") for at, group in enumerate(groups)], 1)
    return {"seconds": time.perf_counter() - started}


def _unit_vectors(folder):
    table = pq.read_table(folder).sort_by("id")
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


PEERS = {"lsa": {"scikit-learn": _sklearn_lsa}, "lda": {"scikit-learn": _sklearn_lda, "gensim": _gensim_lda}}


def run(bench):
    out, corpus = bench.folder(), bench.data / "english"
    bench.train(corpus / "part-000.parquet", out, models=list(PEERS))
    for name, peers in PEERS.items():
        dest, imports = bench.folder(), ("distmodels.api.applying", "distmodels.pipeline.apply_job", *LATE_IMPORTS)
        ours = measure(_ours, out, corpus, dest, name, imports=imports)
        for peer_name, make in peers.items():
            theirs = bench.folder()
            peer = measure(_peer, make, out, corpus, theirs)
            cosines = (_unit_vectors(dest / name / "documents") * _unit_vectors(theirs)).sum(axis=1)
            bench.compare(f"apply {name}", ours, peer_name, peer, mean_cosine=cosines.mean())
        bench.note(f"apply {name}, nothing new", seconds=measure(_ours, out, corpus, dest, name).seconds)
