"""What becomes of each model when a version follows another: carried over, retrained warm or cold, or dropped."""

from dataclasses import dataclass
from typing import Any, Literal

from distmodels.config import Config
from distmodels.errors import UserError
from distmodels.models import registry
from distmodels.storage.cache import digest

Start = Literal["carried", "warm", "cold"]


@dataclass(frozen=True)
class ModelPlan:
    start: Start
    recipe: str  # a digest of all that decides the model but the corpus
    labels: str | None = None  # a digest of the labels that it learns from


def plan_models(
    config: Config, current: dict[str, Any] | None, vocabulary_key: str, label_key: str
) -> dict[str, ModelPlan]:
    """In training order. `current` is the current version's manifest."""
    published = current["models"] if current else {}
    is_same_corpus = current is not None and current["keys"]["vocabulary"] == vocabulary_key
    wanted = config.planned_models()
    plans: dict[str, ModelPlan] = {}

    def is_valid(earlier: dict[str, Any]) -> bool:
        base = earlier["builds_on"]
        has_same_labels = earlier["labels"] in (None, label_key) or not config.input.label_column
        return is_same_corpus and has_same_labels and (not base or (base in plans and plans[base].start == "carried"))

    for name in registry.NAMES:
        earlier = published.get(name)
        if name in wanted:
            recipe, start = digest(config.recipe(name)), "cold"
            if earlier and earlier["recipe"] == recipe and not config.publish.fresh:
                start = "carried" if is_valid(earlier) else "warm"
            labels = label_key if "labels" in config.settings_of(name).needs else None
            plans[name] = ModelPlan(start, recipe, labels)  # type: ignore[arg-type]
        elif earlier and is_valid(earlier):
            plans[name] = ModelPlan("carried", earlier["recipe"], earlier["labels"])
    dropped = [name for name in published if name not in plans]
    if dropped and not config.publish.drop_models:
        raise UserError(
            f"This run would drop {', '.join(dropped)} from the current version: the corpus, the vocabulary or a "
            f"model underneath has changed. Retrain with --models {','.join([*config.models, *dropped])}, "
            "or allow it with --drop-models."
        )
    return plans


def changed_share(inputs: list[dict[str, Any]], earlier: list[dict[str, Any]]) -> float:
    """Tokens that came or went between two manifests' inputs, as a share of the tokens now. An upper bound."""
    now, before = ({(file["content"], file["tokens"]) for file in files} for files in (inputs, earlier))
    moved = sum(tokens for _, tokens in now ^ before)
    return min(1.0, moved / max(1, sum(file["tokens"] for file in inputs)))
