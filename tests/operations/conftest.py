import pytest

import distmodels
from tests.corpora import planted, write_corpus
from tests.operations.processes import SMALL, Watch, contents


@pytest.fixture
def watch(tmp_path_factory):
    with Watch(tmp_path_factory.mktemp("watch")) as watch:
        yield watch


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), planted(n_docs=900, words_a_theme=150), n_files=4)


@pytest.fixture(scope="session")
def undisturbed(corpus, tmp_path_factory):
    """The contents of a version of these models, when nothing goes wrong."""
    found = {}

    def run(models):
        if models not in found:
            trained = distmodels.train(corpus, tmp_path_factory.mktemp("undisturbed"), SMALL, models=models)
            found[models] = contents(trained.folder.url)
        return found[models]

    return run
