"""`export`."""

from typing import Any

import click

from distmodels.cli.questions import opened, query_options
from distmodels.cli.terminal import say, say_json


@click.command()
@click.argument("out")
@click.argument("destination", metavar="DEST")
@click.option(
    "--format",
    metavar="NAME",
    help="For word vectors: word2vec (.txt, .vec), word2vec-binary (.bin), or projector, for which DEST is a folder. "
    "For a matrix: mtx (.mtx) or npz (.npz). Default: by the suffix of DEST.",
)
@click.option("--weighting", metavar="NAME", default="count", help="For dtm: count, the default, or as lsa.weighting.")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@query_options("the one that `similar` asks, or for a matrix dtm, or else cooccurrence")
def export(out: str, version: str | None, as_json: bool, **options: Any) -> None:
    """Write word vectors or a matrix to DEST, for another program."""
    exported = opened(out, version).export(**options)
    if as_json:
        say_json(exported._asdict())
        return
    say(f"Wrote {exported.model} to {', '.join(exported.files)}")
    if exported.respelled:
        label, spelling = next(iter(exported.respelled.items()))
        say(f'Respelled {len(exported.respelled):,} labels that the format cannot hold, as "{label}" to {spelling}.')


COMMANDS = (export,)
