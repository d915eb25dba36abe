"""`versions`, `rollback` and `prune`."""

import click

from distmodels.cli.terminal import say, say_json, say_table
lazy from distmodels.api import versions as api


@click.command()
@click.argument("out")
@click.option("--pin", metavar="VERSION", help="Keep this version from being pruned.")
@click.option("--unpin", metavar="VERSION", help="Let it be pruned again.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def versions(out: str, pin: str | None, unpin: str | None, as_json: bool) -> None:
    """List the versions in OUT, oldest first."""
    for version, pinned in ((pin, True), (unpin, False)):
        if version is not None:
            api.pin(out, version, pinned)
    listed = api.versions(out)
    if as_json:
        say_json(listed)
        return
    rows = [
        [
            row["version"],
            row["status"] + (", pinned" if row["pinned"] else ""),
            f"{row['documents']:,}",
            f"{row['terms']:,}",
            ",".join(row["models"]),
        ]
        for row in listed
    ]
    say_table([["version", "status", "documents", "terms", "models"], *rows])
    say(*(f"{row['version']} is held: {'; '.join(row['reasons'])}." for row in listed if row["status"] == "held"))


@click.command()
@click.argument("out")
@click.argument("version", required=False)
def rollback(out: str, version: str | None) -> None:
    """Make VERSION current; by default, the one before.

    Naming a version that the quality gate held back accepts it.
    """
    say(f"Version {api.rollback(out, version)} is current.")


@click.command()
@click.argument("out")
@click.option("--keep", type=int, metavar="N", help="Newest versions to keep. Default: publish.keep_versions.")
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
def prune(out: str, keep: int | None, dry_run: bool) -> None:
    """Delete old versions.

    The current version, the one that it replaced, pinned ones and files that distmodels did not write always stay.
    """
    gone = api.prune(out, keep, dry_run)
    say(*(f"{'Would remove' if dry_run else 'Removed'} {version}" for version in gone))
    if not gone:
        say("There is nothing to prune.")


COMMANDS = (versions, rollback, prune)
