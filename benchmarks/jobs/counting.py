"""From Parquet to a vocabulary and a document-term matrix, and from tokens to co-occurrence."""

from dataclasses import replace

from benchmarks.harness import measure

WORD = r"[\p{L}\p{N}\p{M}]+"
EVERY_TERM = {"dtm.stop_words": [], "dtm.max_df": 1.0, "vocabulary.max_terms": 10**7}


def count_vectorizer(corpus):
    import pyarrow.parquet as pq
    from sklearn.feature_extraction.text import CountVectorizer

    matrix = CountVectorizer(token_pattern=r"\w+").fit_transform(pq.read_table(corpus)["text"].to_pylist())
    return {"cells": matrix[:, matrix.sum(axis=0).A1 >= 5].nnz}


def duckdb_counts(corpus):
    import duckdb

    duckdb.sql(f"""
        SET enable_progress_bar = false;
        CREATE TABLE cells AS SELECT doc, term, count(*) AS n FROM (
            SELECT doc, unnest(regexp_extract_all(lower(text), '{WORD}')) AS term
            FROM (SELECT hash(id) AS doc, text FROM '{corpus}/*.parquet')
        ) GROUP BY ALL;
        CREATE TABLE terms AS SELECT term, row_number() OVER (ORDER BY sum(n) DESC) AS term_id, count(*) AS docs
        FROM cells GROUP BY term HAVING sum(n) >= 5;
        CREATE TABLE dtm AS SELECT doc, term_id, n FROM cells JOIN terms USING (term)
    """)
    return {"cells": duckdb.sql("SELECT count(*) FROM dtm").fetchall()[0][0]}


def polars_counts(corpus):
    import polars as pl

    words = pl.col("text").str.to_lowercase().str.extract_all(WORD).alias("term")
    tokens = pl.scan_parquet(f"{corpus}/*.parquet").with_row_index("doc").select("doc", words).explode("term")
    cells = tokens.drop_nulls().group_by("doc", "term").len().collect(engine="streaming")
    terms = cells.group_by("term").agg(total=pl.sum("len"), docs=pl.len()).filter(pl.col("total") >= 5)
    terms = terms.sort("total", descending=True).with_row_index("term_id")
    return {"cells": len(cells.join(terms, on="term").select("doc", "term_id", "len"))}


def run(bench):
    import distmodels

    for name in ("english", "newsgroups"):
        corpus, out = bench.data / name, bench.folder()
        ours = bench.train(corpus, out, models="dtm", **EVERY_TERM)
        n_cells = distmodels.open(out).dtm().matrix.nnz
        peers = {
            "CountVectorizer": measure(count_vectorizer, corpus, imports=["sklearn.feature_extraction.text"]),
            "DuckDB": measure(duckdb_counts, corpus, imports=["duckdb"]),
            "polars": measure(polars_counts, corpus, imports=["polars"]),
        }
        for peer_name, peer in peers.items():
            bench.compare(f"dtm, {name}", ours, peer_name, peer, cells=[n_cells, peer.result["cells"]])
        bench.note(f"dtm, {name}", stages=ours.result["stages"])
        ours = bench.train(corpus, models="cooccurrence", **{"vocabulary.max_terms": 30720})
        stages = ours.result["stages"]
        counting = replace(ours, seconds=stages["cooccurrence"])
        bench.compare(f"co-occurrence from tokens, {name}", counting, "CountVectorizer", peers["CountVectorizer"])
