"""The models by name. NAME lives in models/NAME/, where infer.py has `MODEL` and fit.py has `fit`."""

from importlib import import_module
from types import ModuleType

from distmodels.models.bayes.settings import BayesSettings
from distmodels.models.clusters.settings import ClustersSettings
from distmodels.models.glove.settings import GloveSettings
from distmodels.models.lda.settings import LdaSettings
from distmodels.models.lsa.settings import LsaSettings
from distmodels.models.ppmi.settings import PpmiSettings
from distmodels.models.settings import ModelSettings
from distmodels.models.sif.settings import SifSettings
from distmodels.models.swivel.settings import SwivelSettings
from distmodels.models.word2vec.settings import Word2vecSettings

# In training order: a model comes after any that it can build on.
SETTINGS: dict[str, type[ModelSettings]] = {
    "lsa": LsaSettings,
    "lda": LdaSettings,
    "swivel": SwivelSettings,
    "glove": GloveSettings,
    "ppmi": PpmiSettings,
    "word2vec": Word2vecSettings,
    "sif": SifSettings,
    "bayes": BayesSettings,
    "clusters": ClustersSettings,
}
# The matrices can be published as if they were models. Their settings are the matrices' own.
MATRICES = ("dtm", "cooccurrence")
NAMES = (*MATRICES, *SETTINGS)


def module_of(name: str, part: str) -> ModuleType:
    if name not in NAMES:  # names also come from stored files
        raise KeyError(name)
    return import_module(f"distmodels.models.{name}.{part}")


def settings_class(name: str) -> type[ModelSettings]:
    return SETTINGS[name] if name in SETTINGS else module_of(name, "infer").Published
