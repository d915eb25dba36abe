"""Ten times the corpus in capped workers, a large vocabulary, five million short documents, and one huge one."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.harness import measure

CAPPED = {"workers": 2, "memory_limit": "2GB"}
_COMMON = 3000


def _write(path, words, ids, offsets):
    texts = pc.binary_join(pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), words.take(ids)), " ")
    names = pa.array([f"{path.stem}-{number}" for number in range(len(texts))])
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"id": names, "text": texts}), path, row_group_size=len(texts) // 25, compression="zstd")


def generate(source, once, tenfold, short):
    """Each further copy swaps a tenth of its words for others, and gives a tenth of its rare ones new spellings."""
    lists = pc.split_pattern_regex(pc.utf8_lower(pq.read_table(source)["text"].combine_chunks()), r"[^\pL\pN]+")
    encoded = lists.flatten().dictionary_encode()
    words, ids, offsets = encoded.dictionary, encoded.indices.to_numpy(), lists.offsets.to_numpy()
    counts = np.bincount(ids)
    is_rare = counts < np.sort(counts)[-_COMMON]
    _write(once / "0.parquet", words, ids, offsets)
    for copy in range(10):
        random, varied = np.random.default_rng(copy), ids.copy()
        if copy:
            swapped = random.random(len(ids)) < 0.1
            varied[swapped] = random.choice(ids, swapped.sum())
            varied[is_rare[varied] & (random.random(len(ids)) < 0.1)] += len(words)
        spellings = pa.concat_arrays([words, pc.binary_join_element_wise(words, f"v{copy}", "")])
        _write(tenfold / f"{copy}.parquet", spellings, varied, offsets)
        if copy < 4:
            _write(short / f"{copy}.parquet", spellings, varied, np.linspace(0, len(ids), 1_250_001).astype(np.int32))


def train(corpus, out, settings):
    import distmodels

    run = distmodels.train(corpus, out, settings)
    client_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    sizes = {name: run.manifest["statistics"][name] for name in ("documents", "tokens", "terms", "distinct_terms")}
    return sizes | {"client_gb": client_kb / 1e6, "stages": run.manifest["seconds"]}


def run(bench):
    once, tenfold, short, huge, large = (bench.folder() for _ in range(5))
    measure(generate, bench.data / "english", once, tenfold, short)
    huge.mkdir()
    texts = pq.read_table(once)["text"].to_pylist()
    pq.write_table(pa.table({"text": [" ".join(texts)[:50_000_000], *texts[:2000]]}), huge / "0.parquet")
    wide = {"models": "swivel", "vocabulary.max_terms": 400_000, "swivel.dim": 300, "drop_models": True}
    for title, corpus, out, settings in (
        ("once, capped", once, bench.folder(), CAPPED),
        ("ten times, capped", tenfold, large, CAPPED),
        ("400,000 terms × 300", tenfold, large, wide),
        ("5M short documents", short, bench.folder(), {}),
        ("a 50 MB document", huge, bench.folder(), {}),
    ):
        found = measure(train, corpus, out, settings)
        bench.note(title, seconds=found.seconds, peak_gb=found.peak_bytes / 1e9, **found.result)
