"""Whether a new version is far worse than the current one. Only what was made with the same settings is compared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from distmodels.config import GateSettings
from distmodels.linalg.alignment import unit_rows
from distmodels.models.base import WordModel
from distmodels.models.stored import StoredModels

_LEAST_DOCS = 8
_STANDARD_ERRORS = 3  # a loss on few documents must also stand out from their noise
_DECIDE_ROWS = ("where", "duplicate_ids", "format")
Bags = list[list[str]]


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


def _completion(model: Any, bags: Bags, shared: list[str]) -> np.ndarray:
    """The mean log-probability of every other token, given the rest."""
    topics = model.vectors / model.vectors[[model.rows[term] for term in shared]].sum(axis=0).clip(1e-30)
    mixtures = model.transform([bag[::2] for bag in bags])
    unseen = ([model.rows[term] for term in bag[1::2]] for bag in bags)
    return np.array([np.log(topics[rows] @ mix + 1e-30).mean() for rows, mix in zip(unseen, mixtures, strict=True)])


def _matching(model: WordModel, bags: Bags, shared: list[str]) -> np.ndarray:
    """How surely half of a document's terms point to its other half among all others: 0 by chance, 1 at best.

    The halves share no term, so vectors that mean nothing cannot match by spelling.
    """
    distinct = [list(dict.fromkeys(bag)) for bag in bags]
    halves = []
    for start in (0, 1):
        means = [unit_rows(model.vectors[[model.rows[term] for term in terms[start::2]]]).mean(0) for terms in distinct]
        halves.append(unit_rows(means - np.mean(means, axis=0)))
    cosines = halves[0] @ halves[1].T
    return np.sign(cosines.diagonal()[:, None] - cosines).sum(axis=1) / (len(bags) - 1)


def _paired_scores(new: Any, old: Any, sample: pa.Table, spelling: dict[int, str]) -> tuple[np.ndarray, ...]:
    """Each held-out document's score under the two models, on the terms that both know. Higher is better."""
    shared = [term for term in old.terms if term in new.rows]
    known = set(shared)
    rows = [
        (bag, row["label"])
        for row in sample.to_pylist()
        if len(set(bag := [term for term_id in row["term_ids"] if (term := spelling[term_id]) in known])) > 1
        and (row["label"] is not None or new.name != "bayes")
    ]
    if len(rows) < _LEAST_DOCS:
        return ()
    bags, labels = map(list, zip(*rows, strict=True))
    if new.name == "bayes":
        guesses = (model.infer(model.read(bags))["label"].to_pylist() for model in (new, old))
        return tuple(np.array([str(a) == b for a, b in zip(guess, labels, strict=True)], float) for guess in guesses)
    score: Callable[..., np.ndarray] = _completion if new.name == "lda" else _matching
    return score(new, bags, shared), score(old, bags, shared)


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
    vocabulary = old.models.vocabulary
    spelling = dict(zip(vocabulary.term_ids.tolist(), vocabulary.terms.to_pylist(), strict=True))
    for name, described in new.manifest["models"].items():
        is_alike = old.manifest["models"].get(name, {}).get("recipe") == described["recipe"]
        if sample is None or not is_alike or described["start"] == "carried" or not is_scored(new.models[name]):
            continue
        reasons += _labels_became_noise(new.models[name], old.models[name], limits)
        if not (paired := _paired_scores(new.models[name], old.models[name], sample, spelling)):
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
