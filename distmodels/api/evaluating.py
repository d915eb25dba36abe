"""Choosing which models sit which tests."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from distmodels.errors import UserError
from distmodels.evaluation.files import find_benchmarks, read_analogies, read_pairs
from distmodels.evaluation.scores import Score
from distmodels.evaluation.words import SharedWords
from distmodels.models.base import WORD_MODELS
from distmodels.storage.location import Location

if TYPE_CHECKING:
    from distmodels.api.run import Run

_SUITED = {
    "similarity": WORD_MODELS,
    "analogy": WORD_MODELS,
    "sts": ("sif", *WORD_MODELS),
    "corpus": ("lda", "bayes"),
}


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _entrants(run: "Run", kind: str, named: list[str]) -> list[Any]:
    # LDA has vectors for words and sentences too, but they are not made for these tests, so it sits them only if named.
    names = [name for name in named if name in (*_SUITED[kind], "lda")] if named else _SUITED[kind]
    return [run[name] for name in names if name in run]


def _test_names(files: list[Location]) -> list[str]:
    stems = [file.name.rpartition(".")[0] or file.name for file in files]
    return [stem if stems.count(stem) == 1 else file.url for stem, file in zip(stems, files, strict=True)]


def _on_files(tests: list[tuple[str, Location]], entrants: Mapping[str, list[Any]]) -> list[Score]:
    # Every file is read before any is scored, so that a bad one is reported at once.
    contents: list[Any] = [
        read_analogies(file) if kind == "analogy" else read_pairs(file, kind != "sts") for kind, file in tests
    ]
    word_models = entrants.get("similarity") or entrants.get("analogy")
    shared: Any = word_models and SharedWords(word_models)
    scores: list[Score] = []
    for (kind, _), name, items in zip(tests, _test_names([file for _, file in tests]), contents, strict=True):
        if kind == "sts":
            from distmodels.evaluation.sentences import sentence_similarity

            scores += sentence_similarity(entrants[kind], name, items)
        else:
            scores += (shared.analogies if kind == "analogy" else shared.similarity)(name, items)
    return scores


def _on_corpus(run: "Run", corpus: Any, models: list[Any], settings: Mapping[str, Any]) -> list[Score]:
    from distmodels.config import make_config
    from distmodels.evaluation.labels import label_scores
    from distmodels.evaluation.topics import topic_scores
    from distmodels.storage.reading import stream_corpus

    trained = run.manifest["config"]["input"]
    config = make_config({"text_column": trained["text_column"], "id_column": "none"}, settings)
    if other := sorted(config.model_fields_set - {"input"}):
        raise UserError(f'Only input settings bear on an evaluation, and not "{other[0]}".')
    name, scores = Location.of(corpus).name if isinstance(corpus, str | os.PathLike) else "corpus", []
    corpus = list(corpus) if isinstance(corpus, Iterator) else corpus  # each model reads it
    for model in models:
        labels = (config.input.label_column or trained["label_column"]) if model.name == "bayes" else None
        reading = config.input.model_copy(update={"label_column": labels})
        batches = ((model.read(texts), rows) for texts, rows in stream_corpus(corpus, reading))
        scores += (label_scores if model.name == "bayes" else topic_scores)(model, name, batches)
    return scores


def evaluate(
    run: "Run",
    benchmarks: Sequence[Any],
    by_kind: Mapping[str, Any],
    corpus: Any,
    models: Sequence[str] | str,
    settings: Mapping[str, Any],
) -> list[Score]:
    named = list(dict.fromkeys(run[name.strip()].name for given in _listed(models) for name in given.split(",")))
    found = [test for given in benchmarks for test in find_benchmarks(Location.of(given))]
    asked = [(kind, Location.of(file)) for kind, files in by_kind.items() for file in _listed(files)]
    required = {kind for kind, _ in asked} | ({"corpus"} if corpus is not None else set())
    entrants = {kind: _entrants(run, kind, named) for kind in sorted(required | {kind for kind, _ in found})}
    if not entrants:
        raise UserError(
            "Give something to evaluate on: a folder of benchmarks, --similarity, --analogy or --sts with a file, "
            "or --corpus with held-out text. `distmodels show` has the figures from training."
        )
    if settings and corpus is None:
        raise UserError(f"{', '.join(settings)} would change nothing without --corpus.")
    for kind, sitting in entrants.items():  # a folder may hold tests that suit none of the models
        if not sitting and (kind in required or not any(entrants.values())):
            have = ", ".join(named or run)
            raise UserError(f"--{kind} is a test for {', '.join(_SUITED[kind])}, and not for {have}.")
    if idle := [name for name in named if not any(run[name] in sitting for sitting in entrants.values())]:
        raise UserError(f"None of these tests suits {idle[0]}. Leave it out.")
    scores = _on_files([test for test in dict.fromkeys(found + asked) if entrants[test[0]]], entrants)
    return scores + (_on_corpus(run, corpus, entrants["corpus"], settings) if corpus is not None else [])
