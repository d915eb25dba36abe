"""What one `apply` is asked to do: which version, which models, which files, and how they are read."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from distmodels.config import Config, make_config
from distmodels.errors import UserError
from distmodels.models import registry
from distmodels.models.base import DocumentModel
from distmodels.pipeline.train import cache_location
from distmodels.storage.cache import Cache, digest
from distmodels.storage.corpus import Corpus, InputFile
from distmodels.storage.location import Location
from distmodels.storage.memory import has_columns, open_source
from distmodels.storage.output import Output
from distmodels.storage.settings import InputSettings

_SECTIONS = ("input", "cluster", "cache")
_COLUMNS = ("text_column", "id_column", "carry")
_POLICIES = ("duplicate_ids", "max_bad_files", "piece_bytes")
_SPELLING = ("format", "encoding", "delimiter", "quoting")
_SPELLING_BY_FORMAT = {"parquet": (), "csv": _SPELLING[1:], "tsv": _SPELLING[1:]}  # the others have only an encoding


@dataclass(frozen=True)
class Request:
    folder: Location  # the version's
    trained: dict[str, str]  # for each model that describes documents, the version in which it was trained
    models: tuple[str, ...]
    corpus: Corpus
    config: Config
    cache: Cache
    lacking: tuple[str, ...] = ()  # the destination had results of these, and this version has no such model

    @property
    def version(self) -> str:
        return self.folder.name

    @cached_property
    def key(self) -> str:
        """Equal for two runs that would leave the same results, judged without reading a file."""
        files = [file.fingerprint for file in self.corpus.files]
        return digest(self.folder.url, self.models, self.corpus.url, files, self.config.input.identity())

    def including(self, names: Iterable[str]) -> Request:
        """With the models that a destination already holds, which would otherwise fall behind."""
        wanted = {*self.models, *names}
        models = tuple(name for name in self.trained if name in wanted)
        return replace(self, models=models, lacking=tuple(sorted(wanted - set(models))))


def overrides(file: Mapping[str, Any] | Config, *layers: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted settings for `apply`. `file` may be the one that trained the version: the rest of it is passed over."""
    whole = file.model_dump(exclude_unset=True) if isinstance(file, Config) else file
    relevant = {key: value for key, value in whole.items() if key.partition(".")[0] not in ("models", "publish")}
    from_file = make_config(relevant).model_dump(exclude_unset=True, include=set(_SECTIONS))
    config = make_config(from_file, *({k: v for k, v in layer.items() if k != "models"} for layer in layers))
    models = [layer["models"] for layer in layers if layer.get("models") is not None]
    settings = {"models": models[-1]} if models else {}
    for section, values in config.model_dump(mode="json", exclude_unset=True).items():
        pairs = values.items() if isinstance(values, dict) else [("", values)]
        for name, value in pairs:
            key = f"{section}.{name}".rstrip(".")
            if section not in _SECTIONS and key != "publish.fresh":
                raise UserError(f"{key} is decided by training, so apply cannot change it. Leave it out, or retrain.")
            settings[key] = value
    return settings


def _chosen_models(given: str | Iterable[str] | None, trained: Mapping[str, str], version: str) -> tuple[str, ...]:
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else list(given or trained)
    if not trained:
        raise UserError(f"Version {version} has no model that describes documents. Train lsa, lda or sif, for one.")
    if unknown := [name for name in names if name not in trained]:
        raise UserError(
            f'Version {version} has no model "{unknown[0]}" that describes documents. It has {", ".join(trained)}.'
        )
    return tuple(name for name in trained if name in names)


def _keeps_spelling(corpus: Corpus, suffixes: set[str], inherited: InputSettings, plain: InputSettings) -> bool:
    """Whether the training's encoding and the like hold for a corpus with other kinds of file than its `suffixes`.

    A CSV file's encoding says nothing of a JSON file's, and a Parquet file has no use for one.
    """

    def differences(file: InputFile) -> list[str]:
        names = _SPELLING_BY_FORMAT.get(inherited.format_of(file), ("encoding",))
        differing = [name for name in names if getattr(inherited, name) != getattr(plain, name)]
        return differing if inherited.format_of(file) == plain.format_of(file) else ["format"]

    affected = [file for file in corpus.files if differences(file)]
    known = [file for file in affected if file.suffix in suffixes]
    others = [file for file in affected if file.suffix not in suffixes]
    if known and others:
        name = differences(others[0])[0]
        raise UserError(
            f"{known[0].name} is read as the training files were, but their input.{name}, "
            f"{getattr(inherited, name)!r}, may not suit {others[0].name}. If it does, set it for this run too. "
            "Otherwise apply each kind of file to a folder of its own."
        )
    return bool(known)


def make_request(
    out: Location, source: Any, dest: Location, settings: Mapping[str, Any], version: str | None
) -> Request:
    """The corpus is read as the training corpus was, but for its filter and its labels."""
    out.require_reachable()
    dest.require_reachable()
    manifest = Output(out).manifest(version)
    given = overrides({}, settings)
    trained = {
        name: model["version"]
        for name, model in manifest["models"].items()
        if issubclass(registry.module_of(name, "infer").MODEL, DocumentModel)
    }
    models = _chosen_models(given.pop("models", None), trained, manifest["version"])
    if any(dest.is_within(out / name) for name in ("versions", "current")):
        raise UserError(f"{dest} lies among the published versions, which never change. Choose another folder.")
    is_path = isinstance(source, str | os.PathLike | Location)
    if is_path and Location.of(source).is_within(dest):
        raise UserError(f"The corpus {source} lies in the destination {dest}. Choose another folder for the results.")

    def opened(inherited: tuple[str, ...]) -> tuple[Config, Corpus]:
        stored = {name: value for name, value in manifest["config"]["input"].items() if name in inherited}
        config = make_config({"input": stored}, given, {"input.label_column": None})
        return config, open_source(source, config.input, [out, dest, cache_location(dest, config)])

    config, corpus = opened(_POLICIES + (_COLUMNS + _SPELLING if is_path or has_columns(source) else ()))
    suffixes = {InputFile(out, known["path"], 0, "").suffix for known in manifest["inputs"]}
    if is_path and not {file.suffix for file in corpus.files} <= suffixes:
        plain = opened(_POLICIES + _COLUMNS)
        if not _keeps_spelling(corpus, suffixes, config.input, plain[0].input):
            config, corpus = plain
    cache = Cache(cache_location(dest, config))
    return Request(Output(out).folder(manifest["version"]), trained, models, corpus, config, cache)
