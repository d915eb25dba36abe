"""Naive Bayes from Parquet to a stored prediction for every row, against scikit-learn."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import measure

PEER_IMPORTS = ("sklearn.feature_extraction.text", "sklearn.naive_bayes")


def peer(corpus, out):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB

    table = pq.read_table(corpus, columns=["id", "text", "label"])
    counts = CountVectorizer(token_pattern=r"[^\W_]+", dtype=np.int32).fit_transform(table["text"].to_pylist())
    counts = counts[:, counts.sum(axis=0).A1 >= 5]
    model = MultinomialNB().fit(counts, table["label"].to_numpy())
    probabilities = model.predict_proba(counts)
    labels = model.classes_[probabilities.argmax(axis=1)]
    pq.write_table(pa.table({"id": table["id"], "label": labels, "probability": probabilities.max(axis=1)}), out)


def wikipedia_by_initial(bench):
    """The largest corpus has no classes, so an article's class is its title's first letter."""
    folder = bench.folder()
    folder.mkdir(parents=True)
    for file in sorted((bench.data / "english").iterdir()):
        table = pq.read_table(file)
        labels = [ord(title[0]) % 26 for title in table["title"].to_pylist()]
        pq.write_table(table.append_column("label", [labels]), folder / file.name, 2000, compression="zstd")
    return folder


def run(bench):
    corpora = {name: bench.data / name for name in ("newsgroups", "nsmc")} | {"english": wikipedia_by_initial(bench)}
    for name, corpus in corpora.items():
        ours = bench.train(corpus, models=["bayes"], label_column="label", language="none")
        theirs = measure(peer, corpus, out := bench.folder(), imports=PEER_IMPORTS)
        found, expected = (pq.read_table(path)["label"] for path in (f"{ours.result['folder']}/bayes/documents", out))
        agreement = np.mean(found.to_numpy() == expected.to_numpy())
        bench.compare(
            f"bayes, {name}", ours, "scikit-learn", theirs, same_label=agreement, stages=ours.result["stages"]
        )
