"""An installed distmodels works with its declared dependencies alone, away from the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import distmodels
from tests.corpora import planted, write_corpus

ROOT = Path(__file__).resolve().parents[1]
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")]


def check(*line, **options):
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_and_the_flow_run_from_an_install(source, tmp_path):
    if source == "wheel":
        check("uv", "build", "--wheel", "--out-dir", tmp_path / "dist", ROOT)
        requirement = next((tmp_path / "dist").glob("*.whl"))
    elif (ROOT / ".git").exists():
        requirement = f"distmodels @ git+{ROOT.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    check("uv", "venv", tmp_path / "venv")
    check("uv", "pip", "install", "--compile-bytecode", "--python", tmp_path / "venv", requirement, cwd=tmp_path)
    write_corpus(tmp_path / "corpus", planted())
    environment = os.environ | {"PREFECT_HOME": str(tmp_path / "prefect"), "PYTHONPATH": ""}
    for out, flags in (("direct", []), ("flow", ["--prefect"])):
        check(tmp_path / "venv/bin/distmodels", "run", "corpus", out, *flags, cwd=tmp_path, env=environment)
        run = distmodels.open(tmp_path / out)
        assert list(run) == ["lsa", "lda", "swivel"] and "report.html" in run.manifest["files"]
