"""Korean beside plain kiwipiepy, and phrases beside gensim's."""

import time
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import measure

KOREAN_ROWS = {"nsmc": 40_000, "korean_wiki": 1_500}


def kiwi_counts(corpus, tuned):
    """Morpheme counts from Parquet on both cores, with Kiwi's defaults or with the settings that we give it."""
    from kiwipiepy import Kiwi

    kiwi = Kiwi(num_workers=2, load_multi_dict=not tuned)
    if tuned:
        kiwi.global_config.cutoff_threshold = 5
    counts = Counter()
    for tokens in kiwi.tokenize(pq.read_table(corpus)["text"].to_pylist()):
        counts.update(token.form_tag for token in tokens)
    nouns = Counter()
    for (form, tag), count in counts.items():
        nouns[form] += count * (tag == "NNG")
    return {"nouns": dict(nouns.most_common(1000))}


def gensim_phrases(corpus):
    """Learning and joining alone: the peer is handed its tokens for free."""
    from gensim.models.phrases import Phrases

    from distmodels.text.scanning import scan

    texts = pq.read_table(corpus)["text"].combine_chunks().cast(pa.large_string())
    documents = scan(texts, on_whitespace=False, lowercase=True).to_lists()
    started = time.perf_counter()
    phrases = Phrases(documents, min_count=10, threshold=0.5, scoring="npmi").freeze()
    for document in documents:
        phrases[document]
    return {"seconds": time.perf_counter() - started, "phrases": list(phrases.phrasegrams)}


def stored_counts(measurement):
    table = pq.read_table(f"{measurement.result['folder']}/vocabulary.parquet")
    return dict(zip(table["term"].to_pylist(), table["count"].to_pylist(), strict=True))


def korean(bench, name):
    corpus = bench.folder()
    corpus.mkdir(parents=True)
    pq.write_table(pq.read_table(bench.data / name)[: KOREAN_ROWS[name]], corpus / "part.parquet", row_group_size=2000)
    ours = bench.train(corpus, models=["dtm"], language="ko")
    counts = stored_counts(ours)
    for label, tuned in [("kiwipiepy", False), ("kiwipiepy with our settings", True)]:
        peer = measure(kiwi_counts, str(corpus), tuned)
        nouns = peer.result["nouns"]
        found = sum(min(count, counts.get(noun, 0)) for noun, count in nouns.items()) / sum(nouns.values())
        bench.compare(f"korean, {name}", ours, label, peer, share_of_its_nouns=found)


def phrases(bench, corpus):
    from distmodels.models.stored import StoredModels
    from distmodels.storage.location import Location

    ours = bench.train(corpus, models=["dtm"], text={"phrases": True})
    peer = measure(gensim_phrases, str(corpus))
    analyzer = StoredModels(Location.of(ours.result["folder"])).analyzer
    learned = set(map("_".join, zip(*analyzer.phrases[0], strict=True)))
    theirs, left_out = set(peer.result["phrases"]), set(analyzer.settings.function_words)
    joinable = {p for p in theirs if not any(word in left_out or word.isdigit() for word in p.split("_"))}
    bench.compare(
        "phrases, from Parquet to the matrix",
        ours,
        "gensim Phrases, from tokens",
        peer,
        phrases=[len(learned), len(theirs)],
        ours_that_it_found=len(learned & theirs) / len(learned),
        its_content_phrases_that_we_found=len(learned & joinable) / len(joinable),
    )


def run(bench):
    for name in KOREAN_ROWS:
        korean(bench, name)
    phrases(bench, bench.data / "english")
