"""`apply`."""

from typing import Any

import click

from distmodels.cli.options import cluster_options, input_options, setting_layers, setting_options
from distmodels.cli.terminal import say
lazy from distmodels.cli.progress import shown_progress
lazy from distmodels.flows.applying import apply_as_flow
lazy from distmodels.pipeline import apply as pipeline
lazy from distmodels.pipeline.apply_request import overrides
lazy from distmodels.storage.location import Location


@click.command()
@click.argument("out")
@click.argument("new_corpus")
@click.argument("dest")
@click.option("--models", metavar="A,B", help="Default: every published model that describes documents.")
@click.option("--version", metavar="NAME", help="Default: the current one.")
@setting_options
@input_options
@cluster_options
@click.option("--fresh", is_flag=True, help="Replace whatever results DEST holds.")
def apply(out: str, new_corpus: str, dest: str, version: str | None, prefect: bool, **options: Any) -> None:
    """Run NEW_CORPUS through the models in OUT, into DEST.

    The results go to DEST/MODEL/documents. Run again, it handles only new and changed files, and removes the rows
    of deleted ones. After a retrain it renews every row, so DEST never mixes two versions.
    """
    arguments = (Location.of(out), new_corpus, Location.of(dest), overrides(*setting_layers(**options)), version)
    if prefect:
        applied = apply_as_flow(*arguments)
    else:
        with shown_progress() as progress:
            applied = pipeline.apply(*arguments, progress=progress)
    say(*applied.lines())


COMMANDS = (apply,)
