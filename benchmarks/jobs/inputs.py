"""The same text in each kind of input, and `--dry-run`'s estimates beside real runs."""

import gzip
import json
import os

import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import measure

_IMPORT_STEP = "start"


def _write_inputs(table, folder):
    (folder / "text files").mkdir(parents=True)
    (folder / "1,000 small files").mkdir()
    pq.write_table(table, folder / "one row group.parquet", row_group_size=len(table), compression="zstd")
    step = -(-len(table) // 1000)
    for start in range(0, len(table), step):
        pq.write_table(table.slice(start, step), folder / "1,000 small files" / f"{start:06d}.parquet")
    pyarrow.csv.write_csv(table, folder / "one file.csv")
    (folder / "one file.csv.gz").write_bytes(gzip.compress((folder / "one file.csv").read_bytes(), 1))
    with (folder / "one file.jsonl").open("w", encoding="utf-8") as lines:
        for row in table.to_pylist():
            lines.write(json.dumps(row, ensure_ascii=False) + "\n")
            (folder / "text files" / f"{row['id']}.txt").write_text(row["text"], "utf-8")
    return sorted(folder.iterdir())


def _estimate(corpus, out, settings):
    from distmodels.config import make_config
    from distmodels.pipeline.estimate import estimate
    from distmodels.storage.location import Location
    from distmodels.storage.memory import open_source
    from distmodels.storage.output import Output

    config = make_config({"report.enabled": False}, settings)
    found = estimate(open_source(corpus, config.input), Output(Location.of(out)), config)
    stages = {step.name: step.cost.seconds for step in found.steps if step.name != _IMPORT_STEP}
    return {"stages": stages, "memory": found.memory, "disk": found.disk}


def _bytes_in(folder):
    statuses = (os.lstat(path) for path in folder.rglob("*"))
    return sum({status.st_ino: status.st_size for status in statuses}.values())


def run(bench):
    english = bench.data / "english"
    for corpus in [english, *_write_inputs(pq.read_table(english), bench.folder())]:
        measured = bench.train(corpus, models=["dtm"])
        seconds = {"tokens": measured.result["stages"]["tokens"], "to_dtm": measured.seconds}
        bench.note(f"input {corpus.name}", **seconds, peak_gb=measured.peak_bytes / 1e9)
    for name, settings in {"ptb": {}, "newsgroups": {}, "nsmc": {"language": "none"}, "english": {}}.items():
        out = bench.folder()
        guess = measure(_estimate, bench.data / name, out, settings).result
        real = bench.train(bench.data / name, out, **settings)
        bench.note(
            f"dry run {name}, estimated and real",
            seconds=[sum(guess["stages"].values()), real.seconds],
            peak_gb=[guess["memory"] / 1e9, real.peak_bytes / 1e9],
            disk_gb=[guess["disk"] / 1e9, _bytes_in(out) / 1e9],
            stages={stage: [seconds, real.result["stages"].get(stage)] for stage, seconds in guess["stages"].items()},
        )
