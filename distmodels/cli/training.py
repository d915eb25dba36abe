"""`run` and `demo`."""

from typing import Any

import click

from distmodels.cli.memory import reuse_freed_memory
from distmodels.cli.options import cluster_options, config_from, input_options, setting_options, together
from distmodels.cli.terminal import say
lazy from distmodels.api.demo import write_demo_corpus
lazy from distmodels.cli.progress import shown_progress
lazy from distmodels.flows.training import run_as_flow
lazy from distmodels.pipeline.estimate import dry_run_lines
lazy from distmodels.pipeline.train import train
lazy from distmodels.report.summary import summary_lines
lazy from distmodels.storage.location import Location
lazy from distmodels.storage.output import Output

_run_options = together(
    click.option(
        "--models",
        metavar="A,B",
        help="Default: lsa,lda,swivel. Also glove, ppmi, word2vec, sif, bayes, clusters, dtm and cooccurrence.",
    ),
    setting_options,
    input_options,
    click.option("--label-column", metavar="NAME", help="Class labels, for bayes."),
    click.option("--language", metavar="en|ko|none", help="Picks the tokenizer and stop words. Default: en."),
    click.option("--seed", type=int, metavar="N", help="Default: 0."),
    cluster_options,
    click.option("--dry-run", is_flag=True, help="Print the plan and its estimated cost, and train nothing."),
    click.option("--fresh", is_flag=True, help="Train from nothing instead of from the current version."),
    click.option("--drop-models", is_flag=True, help="Allow the new version to lack models that the current one has."),
)


def train_and_summarise(corpus: Any, out: str, prefect: bool, dry_run: bool, **options: Any) -> None:
    config, output = config_from(**options), Output(Location.of(out))
    if dry_run:
        say(*dry_run_lines(corpus, output.root, config))
        return
    if prefect:
        outcome = run_as_flow(corpus, out, config)
    else:
        with shown_progress() as progress:
            outcome = train(corpus, output.root, config, progress=progress)
    if outcome.models:
        say("", *summary_lines(output.manifest(outcome.version), outcome.models))
    else:
        say(*(f"Skipped: {reason}" for reason in outcome.skipped))
        say(f"Nothing has changed since version {outcome.version}, which stays current. --fresh trains again.")


@click.command()
@click.argument("corpus")
@click.argument("out")
@_run_options
def run(corpus: str, out: str, **options: Any) -> None:
    """Train on CORPUS and publish a version in OUT.

    CORPUS is a file, a folder or a quoted glob. Both may be URLs, such as s3://bucket/corpus.
    """
    reuse_freed_memory()
    train_and_summarise(corpus, out, **options)


@click.command()
@click.argument("out")
@_run_options
def demo(out: str, **options: Any) -> None:
    """Train on the State of the Union addresses."""
    reuse_freed_memory()
    train_and_summarise(write_demo_corpus(out).url, out, **options)


COMMANDS = (run, demo)
