"""`evaluate`."""

from collections import defaultdict
from typing import Any

import click

from distmodels.cli.options import input_options, setting_layers
from distmodels.cli.questions import opened, version_options
from distmodels.cli.terminal import say, say_json, say_table
lazy from distmodels.evaluation.scores import Score


def _table(scores: list[Score]) -> list[list[str]]:
    models = list(dict.fromkeys(score.model for score in scores))
    rows: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for score in scores:
        coverage = f"{score.coverage:.0%} of {score.total:,}"
        figure = "-" if score.score is None else f"{score.score:.{1 if score.score > 1 else 3}f}"
        rows[score.test, score.measure, coverage][score.model] = figure
    body = [[*start, *(figures.get(model, "") for model in models)] for start, figures in rows.items()]
    return [["test", "measure", "coverage", *models], *body]


@click.command()
@click.argument("out")
@click.argument("benchmarks", nargs=-1)
@click.option("--similarity", metavar="FILE", multiple=True, help="Lines of word, word and score, between tabs.")
@click.option("--analogy", metavar="FILE", multiple=True, help="Lines of four words.")
@click.option("--sts", metavar="FILE", multiple=True, help="Lines of sentence, sentence and score, between tabs.")
@click.option("--corpus", metavar="CORPUS", help="Held-out text for lda and bayes, with the training corpus's columns.")
@input_options
@click.option("--label-column", metavar="NAME", help="Default: the one that bayes learned from.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="An input setting, for --corpus.")
@click.option("--model", "models", metavar="A,B", multiple=True, help="Default: all that a test suits.")
@version_options
def evaluate(out: str, benchmarks: tuple[str, ...], version: str | None, as_json: bool, **options: Any) -> None:
    """Score models side by side, on the items that they all cover.

    BENCHMARKS are folders that hold similarity/, analogy/ and sts/, or such folders, or files in them.
    """
    tests = {name: options.pop(name) for name in ("similarity", "analogy", "sts", "corpus", "models")}
    settings = {key: value for layer in setting_layers(None, **options) for key, value in layer.items()}
    scores = opened(out, version).evaluate(*benchmarks, **tests, **settings)
    if as_json:
        say_json([vars(score) | {"coverage": score.coverage} for score in scores])
    else:
        say_table(_table(scores))
        if len({score.model for score in scores}) > 1:
            say("", "Models in one row are scored on the words that they share. --model scores one on all of its own.")


COMMANDS = (evaluate,)
