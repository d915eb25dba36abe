"""The one typed configuration. Flags, `--set`, TOML, Python and Prefect parameters are views of it."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, ValidationError, create_model, field_validator, model_validator

from distmodels.cluster.settings import ClusterSettings
from distmodels.errors import UserError
from distmodels.matrices.settings import MatrixSettings
from distmodels.models import registry
from distmodels.models.settings import ModelSettings
from distmodels.report.settings import ReportSettings
from distmodels.settings import Settings
from distmodels.storage.location import Location, refuse_credentials

# Short names that flags and Python keywords use.
SHORTHANDS = {
    "text_column": "input.text_column",
    "id_column": "input.id_column",
    "label_column": "input.label_column",
    "encoding": "input.encoding",
    "delimiter": "input.delimiter",
    "where": "input.where",
    "language": "text.language",
    "workers": "cluster.workers",
    "memory_limit": "cluster.memory_limit",
    "scheduler": "cluster.scheduler",
    "fresh": "publish.fresh",
    "drop_models": "publish.drop_models",
}


class CacheSettings(Settings):
    dir: str | None = Field(None, description="Where resumable work goes. All workers must see it. Default: OUT/cache.")


class PublishSettings(Settings):
    fresh: bool = Field(False, description="Train from nothing, on the cached matrices, even if nothing has changed.")
    drop_models: bool = Field(False, description="Allow a version that lacks models which the current one has.")
    keep_versions: int = Field(
        7, ge=1, description="Newest versions kept after a run, besides the current, just-replaced and pinned ones."
    )


class GateSettings(Settings):
    enabled: bool = Field(True, description="Hold back a version that is far worse than the current one.")
    max_lost: float = Field(0.25, ge=0, le=1, description="The share of the documents, or of the tokens, that may go.")
    max_unknown_rise: float = Field(0.1, ge=0, le=1, description="How far the share of unknown words may rise.")
    max_quality_loss: float = Field(
        0.2, ge=0, le=1, description="The share of a model's held-out score that may go (for LDA, of 1 / perplexity)."
    )


if TYPE_CHECKING:
    _Sections = MatrixSettings
else:
    _Sections = create_model(
        "_Sections",
        __base__=MatrixSettings,
        **{name: (kind, Field(default_factory=kind)) for name, kind in registry.SETTINGS.items()},
    )


class Config(_Sections):
    models: tuple[str, ...] = Field(("lsa", "lda", "swivel"), min_length=1, description="What to train and publish.")
    seed: int = Field(0, ge=0, description="With the same seed, results are the same on any number of workers.")
    cluster: ClusterSettings = Field(default_factory=lambda: ClusterSettings())
    cache: CacheSettings = Field(default_factory=lambda: CacheSettings())
    report: ReportSettings = Field(default_factory=lambda: ReportSettings())
    publish: PublishSettings = Field(default_factory=lambda: PublishSettings())
    gate: GateSettings = Field(default_factory=lambda: GateSettings())

    @field_validator("models", mode="before")
    @classmethod
    def _known_models(cls, given: Any) -> Any:
        names = [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given
        for name in names if isinstance(names, list | tuple) else ():
            if name not in registry.NAMES:
                nearest = difflib.get_close_matches(str(name).lower(), registry.NAMES, 1)
                hint = f"Did you mean {nearest[0]}? " if nearest else ""
                raise ValueError(f'there is no model "{name}". {hint}The models are {", ".join(registry.NAMES)}')
        return names

    @model_validator(mode="after")
    def _needs_are_met(self) -> Self:
        for name in self.planned_models():
            if "labels" in self.settings_of(name).needs and not self.input.label_column:
                raise ValueError(f"{name} learns from labels. Name their column with --label-column")
        return self

    def settings_of(self, name: str) -> ModelSettings:
        return getattr(self, name) if name in registry.SETTINGS else registry.settings_class(name)()

    def planned_models(self) -> list[str]:
        """The models asked for and those that they build on, in training order."""
        wanted = set(self.models)
        for name in reversed(registry.NAMES):
            if name in wanted and (base := self.settings_of(name).builds_on()):
                wanted.add(base)
        return [name for name in registry.NAMES if name in wanted]

    def recipe(self, name: str) -> list[Any]:
        """All that decides a model but the corpus."""
        settings = self.settings_of(name)
        base = settings.builds_on()
        needs = [self.identity_of(need) for need in settings.needs]
        return [self.vocabulary_identity(), self.seed, settings.identity(), needs, base and self.recipe(base)]


def setting_keys(kind: type[Settings] = Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key, with its pydantic field."""
    for name, field in kind.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
            yield from setting_keys(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _flattened(values: Mapping[str, Any] | Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in (values.model_dump(exclude_unset=True) if isinstance(values, Settings) else values).items():
        if isinstance(value, Mapping | Settings):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield (prefix + str(key) if prefix else SHORTHANDS.get(key, str(key))), value


def _unknown_key(key: str, keys: list[str]) -> UserError:
    if inside := [known for known in keys if known.startswith(f"{key}.")]:
        return UserError(f'"{key}" is a section, not a setting. Set one of {", ".join(inside)}.')
    same_ending = [known for known in keys if known.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = difflib.get_close_matches(key, keys, 1, 0.85) or difflib.get_close_matches(key, same_ending or keys, 1, 0)
    return UserError(f'Unknown setting "{key}". The nearest is {nearest[0]}.')


def _explained(error: ValidationError, flat: dict[str, Any]) -> UserError:
    problems: dict[str, list[str]] = {}
    for problem in error.errors():
        path = ".".join(map(str, problem["loc"]))
        key = next((key for key in flat if f"{path}.".startswith(f"{key}.")), None)
        subject = path if key is None else f"{key} = {flat[key]!r}"
        message = problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list, such as [1, 2]")
        problems.setdefault(subject, []).append(message.replace("Input should", "it should"))
    lines = (f"{subject}{': ' if subject else ''}{', or '.join(said)}." for subject, said in problems.items())
    return UserError("Bad setting: " + " ".join(lines))


def make_config(*layers: Mapping[str, Any] | Config | None) -> Config:
    """Later layers win, key by key. A layer may be nested, or use dotted keys and SHORTHANDS."""
    flat = dict(pair for layer in layers if layer is not None for pair in _flattened(layer))
    refuse_credentials(flat)
    keys = [key for key, _ in setting_keys()]
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        if key not in keys:
            raise _unknown_key(key, keys)
        *sections, name = key.split(".")
        target = nested
        for section in sections:
            target = target.setdefault(section, {})
        target[name] = value.__fspath__() if hasattr(value, "__fspath__") else value
    try:
        return Config(**nested)
    except ValidationError as error:
        raise _explained(error, flat) from None


def parse_assignment(assignment: str) -> dict[str, Any]:
    """KEY=VALUE, where the value is TOML and a bare word is a string."""
    key, equals, text = assignment.partition("=")
    if not equals:
        raise UserError(f'--set takes KEY=VALUE, as in --set lda.topics=50, but got "{assignment}".')
    try:
        return {key.strip(): tomllib.loads(f"value = {text}")["value"]}
    except tomllib.TOMLDecodeError:
        if text.startswith("[") and text.endswith("]"):  # the shell has eaten the quotes around the words
            return {key.strip(): [word.strip() for word in text[1:-1].split(",") if word.strip()]}
        return {key.strip(): text}


def read_toml(path: Any) -> dict[str, Any]:
    location = Location.of(path)
    try:
        return tomllib.loads(location.read_bytes().decode("utf-8-sig"))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read the configuration {location} as TOML in UTF-8: {reason}.") from error
