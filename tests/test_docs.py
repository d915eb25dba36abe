"""The manual's commands and snippets run, its links lead somewhere, and its generated page is current."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from distmodels.api.demo import write_demo_corpus
from tests.corpora import write_corpus

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    addresses = pq.read_table(write_demo_corpus(tmp_path_factory.mktemp("demo")).url)
    addresses = addresses.append_column(
        "label", pa.array([f"{year // 100}00s" for year in addresses["year"].to_pylist()])
    )
    write_corpus(folder / "corpus", addresses.take(list(range(0, len(addresses), 4))), 2)
    write_corpus(folder / "new", addresses.take(list(range(1, len(addresses), 80))), name="later")
    shutil.copytree(ROOT / "docs/examples", folder / "docs/examples")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name_of)
def test_a_pages_blocks_run_in_order(page, workspace, tmp_path):
    folder = shutil.copytree(workspace, tmp_path / "work")
    script = ["import subprocess"]
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        script.append(code if language == "python" else f"subprocess.run(['bash', '-ec', {code!r}], check=True)")
    (tmp_path / "page.py").write_text("\n".join(script), "utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    line = [sys.executable, str(tmp_path / "page.py")]
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{shlex.join(line)}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_configuration_page_is_current():
    writer = runpy.run_path(str(ROOT / "docs/write_configuration.py"))
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "run: python docs/write_configuration.py"
