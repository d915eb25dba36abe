"""Word vectors from Parquet, beside gensim's skip-gram, which is given a file of tokens for free."""

import time
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import measure

N_TERMS, DIM, EPOCHS = 30720, 100, 5
TERMS = {"vocabulary.max_terms": N_TERMS}


def skip_gram(token_file, vector_file):
    from gensim.models import Word2Vec

    model = Word2Vec(vector_size=DIM, sg=1, window=10, negative=5, sample=1e-4, max_final_vocab=N_TERMS, workers=2)
    model.build_vocab(corpus_file=token_file)
    started = time.perf_counter()
    model.train(corpus_file=token_file, total_words=model.corpus_total_words, epochs=EPOCHS)
    epoch_seconds = (time.perf_counter() - started) / EPOCHS
    np.save(vector_file, model.wv.vectors)
    return {"terms": model.wv.index_to_key, "epoch_seconds": epoch_seconds}


def headline(bench, terms, vectors, sets=("en_wordsim353", "questions-words")):
    scores = bench.judge.score_words(terms, vectors)
    return [scores[name]["score"] for name in sets]


def run(bench):
    corpus, folder = bench.data / "english", bench.folder()
    folder.mkdir(parents=True)
    with open(folder / "tokens.txt", "w", encoding="utf-8") as file:
        file.writelines(" ".join(bench.judge.tokens(text)) + "\n" for text in pq.read_table(corpus)["text"].to_pylist())
    peer = measure(skip_gram, str(folder / "tokens.txt"), folder / "vectors.npy", imports=["gensim.models"])
    theirs = headline(bench, peer.result["terms"], np.load(folder / "vectors.npy"))
    one_epoch = replace(peer, seconds=peer.result["epoch_seconds"])

    for name in ("swivel", "word2vec", "glove", "ppmi"):
        ours = bench.train(corpus, models=name, **TERMS)
        scores = headline(bench, *bench.judge.read_words(f"{ours.result['folder']}/{name}/words.parquet"))
        bench.compare(name, ours, "gensim skip-gram", peer, scores=[scores, theirs], stages=ours.result["stages"])
        if name == "glove":
            epochs = replace(ours, seconds=ours.result["stages"]["glove"])
            bench.compare("glove, 10 epochs", epochs, "one skip-gram epoch", one_epoch)
    for title, settings in (("main job, 30,720 terms", TERMS), ("main job, defaults", {})):
        ours = bench.train(corpus, **settings, **{"report.enabled": True})
        bench.compare(title, ours, "one skip-gram epoch", one_epoch, stages=ours.result["stages"])
