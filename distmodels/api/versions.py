"""Listing, rolling back, pinning and pruning the versions in an output folder."""

import os
from typing import Any

from distmodels.errors import UserError
from distmodels.pipeline import versions as keeping
from distmodels.storage.failures import is_disk_full
from distmodels.storage.location import Location
from distmodels.storage.lock import Lock
from distmodels.storage.output import Output

Folder = str | os.PathLike[str]


def _opened(out: Folder) -> Output:
    output = Output(Location.of(out))
    output.root.require_reachable()
    if not output.versions():
        raise UserError(f"{output.root} holds no version. Train one: distmodels run CORPUS {output.root}")
    return output


def versions(out: Folder) -> list[dict[str, Any]]:
    """Every version, oldest first, with its `status`: current, earlier, held or rolled back."""
    return keeping.describe(_opened(out))


def rollback(out: Folder, version: str | None = None) -> str:
    """Make a version current, by default the one before, and return its name. Naming a held version accepts it."""
    output = _opened(out)
    with Lock(output.root):
        return keeping.roll_back(output, version)


def pin(out: Folder, version: str, pinned: bool = True) -> None:
    """Keep a version from being pruned, or stop doing so."""
    output = _opened(out)
    with Lock(output.root):
        keeping.set_pinned(output, version, pinned)


def prune(out: Folder, keep: int | None = None, dry_run: bool = False) -> list[str]:
    """Delete old versions and return their names. `keep` defaults to the current one's `publish.keep_versions`."""
    output = _opened(out)
    manifest = output.manifest()
    keep = manifest["config"]["publish"]["keep_versions"] if keep is None else keep
    if keep < 0:
        raise UserError(f"The number of versions to keep cannot be {keep}. Give 0 or more.")
    if dry_run:
        return keeping.prunable(output, keep)
    gone: list[str] = []
    while True:
        try:
            with Lock(output.root):
                return gone + keeping.prune(output, keep)
        except OSError as error:
            if not is_disk_full(error):
                raise
        # There is no room for the lock. Nobody holds it, or it would have been refused first.
        if not (oldest := keeping.prunable(output, keep)[:1]):
            raise UserError(f"The disk is full, and no version can go. Lower --keep, or delete {output.root}/cache.")
        output.remove_version(oldest[0])
        gone += oldest
