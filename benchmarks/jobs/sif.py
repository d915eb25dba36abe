"""SIF from Parquet and a word2vec file to stored document vectors, against gensim with scikit-learn."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import measure
from distmodels.storage.tables import vector_column, vector_matrix

PEER_IMPORTS = ("gensim.models", "sklearn.decomposition", "sklearn.feature_extraction.text")


def peer(corpus, file, out):
    from gensim.models import KeyedVectors
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import CountVectorizer

    words = KeyedVectors.load_word2vec_format(file, binary=True)
    table = pq.read_table(corpus, columns=["id", "text"])
    vectorizer = CountVectorizer(token_pattern=r"[^\W_]+", vocabulary=words.key_to_index, dtype=np.float32)
    counts = vectorizer.transform(table["text"].to_pylist())
    totals = counts.sum(axis=0).A1
    weights = 1e-3 / (1e-3 + totals / totals.sum())
    means = counts @ (words.vectors * weights[:, None]) / np.maximum(1, counts.sum(axis=1).A)
    common = TruncatedSVD(1, random_state=0).fit(means).components_
    pq.write_table(pa.table({"id": table["id"], "vector": vector_column(means - means @ common.T @ common)}), out)


def word2vec_file(bench, corpus):
    """Random vectors around a common direction, for the corpus's vocabulary: their values change no one's work."""
    from gensim.models import KeyedVectors

    terms = pq.read_table(f"{bench.train(corpus, models=['dtm']).result['folder']}/vocabulary.parquet")["term"]
    words, file = KeyedVectors(100), f"{bench.folder()}.bin"
    words.add_vectors(terms.to_pylist(), np.random.default_rng(0).normal(0.5, 1, (len(terms), 100)))
    words.save_word2vec_format(file, binary=True)
    return file


def run(bench):
    corpus = bench.data / "english"
    file = word2vec_file(bench, corpus)
    ours = bench.train(corpus, models=["sif"], sif={"vectors": file})
    theirs = measure(peer, corpus, file, out := bench.folder(), imports=PEER_IMPORTS)
    paths = (f"{ours.result['folder']}/sif/documents", out)
    found, expected = (vector_matrix(pq.read_table(path)["vector"]) for path in paths)
    error = np.median(np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1))
    bench.compare(
        "sif, english", ours, "gensim and scikit-learn", theirs, median_difference=error, stages=ours.result["stages"]
    )
