import pickle
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import distmodels
from distmodels import UserError, Vectorizer
from tests.corpora import planted, write_corpus

EXAMPLE = """\
import distmodels
run = distmodels.train("corpus/", "out/", models=["lsa", "lda", "swivel", "dtm"], lda={"topics": 50})
run = distmodels.open("out/")            # imports neither Dask nor Prefect
run["swivel"].most_similar("car"); run["lda"].topics(); run["lsa"].transform(["new text"])
run["swivel"].terms; run["swivel"].vectors; run["swivel"].history
run.dtm()                                # a scipy sparse array with its row and column labels; also cooccurrence()
"""


@pytest.fixture
def workplace(tmp_path):
    table = planted(300)
    texts = [text.replace("t0w0", "car") for text in table["text"].to_pylist()]
    write_corpus(tmp_path / "corpus", table.set_column(1, "text", [texts]))
    return tmp_path


def test_the_example_runs_in_a_script_without_a_main_guard(workplace):
    (workplace / "example.py").write_text(EXAMPLE + "print(len(run['lda'].topics()))\n")
    result = subprocess.run([sys.executable, "example.py"], cwd=workplace, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "50\n", "")


def test_the_example_runs_in_a_jupyter_kernel(workplace):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(EXAMPLE)])
    NotebookClient(notebook, timeout=500, startup_timeout=300, kernel_name="python3").execute(cwd=workplace)
    (output,) = notebook.cells[0].outputs
    assert output["data"]["text/plain"].startswith("LabelledMatrix(")
    assert len(distmodels.open(workplace / "out")["lda"].topics()) == 50


@pytest.mark.parametrize("name", ["lsa", "lda", "sif", "dtm"])
def test_a_stored_run_fits_into_a_pipeline(run, corpus, name):
    new = planted(50, seed=9)
    pipeline = clone(make_pipeline(Vectorizer(run, name), LogisticRegression()))
    pipeline.fit(corpus["text"].to_pandas(), corpus["label"].to_pylist())
    assert pickle.loads(pickle.dumps(pipeline)).score(new["text"].to_numpy(), new["label"].to_pylist()) == 1
    assert len(set(pipeline[0].get_feature_names_out())) == pipeline[1].n_features_in_


def test_without_a_run_it_trains_on_what_it_is_given(corpus):
    texts, labels = corpus["text"].to_pylist()[:120], corpus["label"].to_pylist()[:120]
    grid = {"vectorizer__config": [{"lsa.dim": 1}, {"lsa": {"dim": 4}}]}
    search = GridSearchCV(make_pipeline(Vectorizer(), LogisticRegression()), grid, cv=2).fit(texts, labels)
    assert (search.best_index_, search.best_score_) == (1, 1)
    vectorizer = search.best_estimator_[0]
    assert not vectorizer.model_.folder.exists()
    assert np.array_equal(clone(vectorizer).fit_transform(iter(texts)), vectorizer.transform(texts))


def test_it_gives_the_models_own_vectors_and_pandas_output(run):
    vectorizer = Vectorizer(run.out.url).set_output(transform="pandas")
    frame = vectorizer.fit_transform(pd.Series(["t0w0", None], index=[5, 9]))
    assert (list(frame.index), frame.columns[0]) == ([5, 9], "lsa0")
    assert np.array_equal(frame, run["lsa"].transform(["t0w0", ""]))


def test_vectorizer_refusals(run):
    with pytest.raises(NotFittedError):
        Vectorizer(run).transform(["t0w0"])
    with pytest.raises(UserError, match='not "swivel"'):
        Vectorizer(run, "swivel").fit(["t0w0"])
    with pytest.raises(UserError, match="already trained"):
        Vectorizer(run, config={"lsa.dim": 2}).fit(["t0w0"])
    with pytest.raises(UserError, match="column"):
        Vectorizer(run).fit_transform(pd.DataFrame({"text": ["t0w0"]}))
