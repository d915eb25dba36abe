"""Questions to a stored version, each as a whole process, beside gensim loading the same vectors and answering."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import Measurement, measure

_REPEATS = 3
_GENSIM = "import sys; from gensim.models import KeyedVectors; vectors = KeyedVectors.load(sys.argv[1], mmap='r'); "


def _process(*args):
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, args)], check=True, capture_output=True)
    return {"seconds": time.perf_counter() - started}


def _best(*args, repeats=_REPEATS) -> Measurement:
    return min((measure(_process, *args) for _ in range(repeats)), key=lambda taken: taken.seconds)


def _command(*args, **options) -> Measurement:
    return _best("-m", "distmodels", *args, **options)


def _report(out):
    import distmodels
    from distmodels.models.stored import StoredModels
    from distmodels.report.page import render_report

    run = distmodels.open(out)
    return {"megabytes": len(render_report(StoredModels(run.folder), run.manifest).encode()) / 1e6}


def _as_gensim(binary, target):
    from gensim.models import KeyedVectors

    KeyedVectors.load_word2vec_format(binary, binary=True).save(target)


def run(bench):
    out, files = bench.folder(), Path(bench.folder())
    # One epoch: what a question costs does not depend on how good the vectors are.
    bench.train(bench.data / "english", out, models=["lsa", "lda", "swivel", "dtm"], swivel={"epochs": 1})
    native, questions = files / "vectors.kv", bench.data / "eval/analogy/questions-words.txt"
    alone = {
        "--help": ["--help"],
        "search": ["search", out, "the fall of the Roman empire"],
        "topics": ["topics", out],
        "export, word2vec-binary": ["export", out, files / "vectors.bin", "--overwrite"],
        "export, npz": ["export", out, files / "dtm.npz", "--overwrite"],
        "export, mtx": ["export", out, files / "dtm.mtx", "--overwrite"],
    }
    for name, args in alone.items():
        taken = _command(*args)
        bench.note(name, seconds=taken.seconds, peak_gb=taken.peak_bytes / 1e9)
    report = measure(_report, str(out))
    bench.note("report", seconds=report.seconds, peak_gb=report.peak_bytes / 1e9, **report.result)

    measure(_as_gensim, str(files / "vectors.bin"), str(native))  # its own format, mapped, is its fastest
    beside_gensim = {
        "similar": (["similar", out, "car"], "print(vectors.most_similar('car'))", _REPEATS),
        "export, word2vec": (
            ["export", out, files / "ours.txt", "--overwrite"],
            f"vectors.save_word2vec_format({str(files / 'theirs.txt')!r})",
            1,
        ),
        "evaluate, analogies": (
            ["evaluate", out, "--analogy", questions, "--model", "swivel"],
            f"vectors.evaluate_word_analogies({str(questions)!r})",
            1,
        ),
    }
    for name, (args, code, repeats) in beside_gensim.items():
        bench.compare(
            name, _command(*args, repeats=repeats), "gensim", _best("-c", _GENSIM + code, native, repeats=repeats)
        )
