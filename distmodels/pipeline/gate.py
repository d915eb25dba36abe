"""Whether a new version is far worse than the current one. Only what was made with the same settings is compared."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from distmodels.config import GateSettings
from distmodels.models.base import WordModel
from distmodels.models.stored import StoredModels
from distmodels.pipeline.comparing import paired_scores

_STANDARD_ERRORS = 3  # a loss on few documents must also stand out from their noise
_DECIDE_ROWS = ("where", "duplicate_ids", "format")


@dataclass(frozen=True)
class Candidate:
    manifest: dict[str, Any]
    models: StoredModels


def _losses(new: Candidate, old: Candidate, limits: GateSettings) -> Iterator[str]:
    configs = new.manifest["config"], old.manifest["config"]
    has_same_rows = all(configs[0]["input"][key] == configs[1]["input"][key] for key in _DECIDE_ROWS)
    reads_alike = new.manifest["keys"]["reading"] == old.manifest["keys"]["reading"]
    for what in ("documents", "tokens") if reads_alike else ("documents",) if has_same_rows else ():
        now, before = new.manifest["statistics"][what], old.manifest["statistics"][what]
        if now < (1 - limits.max_lost) * before:
            yield f"{what} fell from {before:,} to {now:,}, more than gate.max_lost={limits.max_lost:g} allows"
            return
    if not reads_alike:
        return
    now, before = new.manifest["statistics"]["unknown_rate"], old.manifest["statistics"]["unknown_rate"]
    counts = old.models.vocabulary.counts
    is_kept = np.isin(old.models.vocabulary.term_ids, new.models.vocabulary.term_ids)
    on_old_text = 1 - (1 - before) * counts[is_kept].sum() / counts.sum()
    for text, rate in (("the corpus", now), ("the earlier text", on_old_text)):
        if rate > before + limits.max_unknown_rise:
            yield (
                f"unknown words in {text} rose from {before:.1%} to {rate:.1%}, "
                f"more than gate.max_unknown_rise={limits.max_unknown_rise:g} allows"
            )
            return


def _labels_became_noise(new: Any, old: Any, limits: GateSettings) -> Iterator[str]:
    """Bayes is trained on every label, so the earlier documents cannot show that new labels are hard to predict."""
    if all("accuracy" in model.metrics for model in (new, old)):
        now, before = new.metrics["accuracy"], old.metrics["accuracy"]
        variance = sum(0.25 / model.metrics["held_out_documents"] for model in (new, old))
        if before - now > max(limits.max_quality_loss * before, _STANDARD_ERRORS * variance**0.5):
            yield (
                f"bayes's accuracy on its own held-out labels fell from {before:.2f} to {now:.2f}, "
                f"more than gate.max_quality_loss={limits.max_quality_loss:g} allows"
            )


def is_scored(model: Any) -> bool:
    """The others are built on one that is."""
    return isinstance(model, WordModel) or model.name == "bayes"


def judge(
    new: Candidate, old: Candidate, sample: pa.Table | None, limits: GateSettings
) -> tuple[list[str], dict[str, Any]]:
    """The reasons to hold `new` back, and each compared model's scores on the current version's held-out `sample`."""
    reasons, scores = list(_losses(new, old, limits)), {}
    for name, described in new.manifest["models"].items():
        is_alike = old.manifest["models"].get(name, {}).get("recipe") == described["recipe"]
        if not is_alike or described["start"] == "carried" or not is_scored(new.models[name]):
            continue
        if sample is None:
            reasons.append(f"{name} cannot be compared, as the held-out sample in ledger/ is missing or damaged")
            continue
        reasons += _labels_became_noise(new.models[name], old.models[name], limits)
        if not (paired := paired_scores(new.models[name], old.models[name], sample)):
            continue
        now, before = (float(values.mean()) for values in paired)
        is_clear = before - now > _STANDARD_ERRORS * (paired[0] - paired[1]).std(ddof=1) / len(paired[0]) ** 0.5
        if name == "lda":
            measure, lost, now, before = "perplexity", -np.expm1(now - before), np.exp(-now), np.exp(-before)
        else:
            measure, lost = "accuracy" if name == "bayes" else "matching", 1 - now / before if before > 0 else 0
        scores[name] = {"measure": measure, "score": float(now), "previous": float(before), "documents": len(paired[0])}
        if is_clear and lost > limits.max_quality_loss:
            reasons.append(
                f"{name}'s {measure} on {len(paired[0]):,} held-out documents went from {before:,.2f} to {now:,.2f}, "
                f"more than gate.max_quality_loss={limits.max_quality_loss:g} allows"
            )
    return reasons, scores
