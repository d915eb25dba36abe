"""Looking after an output's versions: which are held back or pinned, which is current, and which can go.

Whatever changes anything here needs the output's lock.
"""

import shlex
from contextlib import suppress
from typing import Any

from distmodels.errors import DamagedFileError, HeldBackError, UserError
from distmodels.storage.ledger import Records
from distmodels.storage.output import Output

_ROLLED_BACK = "it was rolled back"
_ACCEPTED: dict[str, Any] = {"reasons": [], "keys": [], "gate": None}


def held_back(output: Output, version: str, reasons: list[str]) -> HeldBackError:
    remedy = f"To accept it: distmodels rollback {shlex.quote(output.root.url)} {version}"
    if version not in output.versions():
        remedy = "It has been pruned since; --fresh trains it again."
    message = f"Version {version} is held back, and {output.current()} stays current: {'; '.join(reasons)}. {remedy}"
    return HeldBackError(message, version)


def hold(output: Output, manifest: dict[str, Any], reasons: list[str]) -> None:
    # A file that was skipped gets another try, so only what is then read can tell that the run is the same.
    keys = [manifest["keys"][key] for key in (("content",) if manifest["skipped_files"] else ("request", "content"))]
    gate = None if reasons == [_ROLLED_BACK] else manifest["config"]["gate"]
    Records(output, "holds").set(manifest["version"], {"reasons": reasons, "keys": keys, "gate": gate})


def refuse_if_held(output: Output, key: str, gate: dict[str, Any]) -> None:
    """Stop a run that would only make a held version again. `key` is a manifest's request or content key.

    Under other `gate` settings a version is judged afresh, but one that was rolled back stays so.
    """
    for version, record in sorted(Records(output, "holds").read().items(), reverse=True):
        if key in record["keys"] and record["gate"] in (gate, None):
            raise held_back(output, version, record["reasons"])


def _stop_refusing(output: Output, rolled_back_too: bool) -> None:
    """A verdict was relative to the version that is about to be replaced. It stays on record, and stops no run."""
    holds, versions, kept = Records(output, "holds"), output.versions(), {}
    for version, record in holds.read().items():
        if record["reasons"] == [_ROLLED_BACK] and not rolled_back_too:
            kept[version] = record
        elif version in versions:
            kept[version] = record | {"keys": []}
    holds.replace(kept)


def publish(output: Output, version: str) -> None:
    """Make a new version current."""
    _stop_refusing(output, rolled_back_too=True)
    output.point_to(version)


def _objections(manifest: dict[str, Any], holds: dict[str, Any]) -> list[str]:
    """The gate's reasons, unless the version has been accepted or rolled back since."""
    return holds.get(manifest["version"], {}).get("reasons", manifest["held"])


def _readable(output: Output) -> dict[str, dict[str, Any]]:
    """By version, oldest first. One damaged manifest must not stop every night's pruning; its folder is left alone."""
    manifests = {}
    for version in output.versions():
        with suppress(DamagedFileError):
            manifests[version] = output.manifest(version)
    return manifests


def describe(output: Output) -> list[dict[str, Any]]:
    """Every version, oldest first."""
    current, holds, pins = output.current(), Records(output, "holds").read(), Records(output, "pins").read()
    described = []
    for version, manifest in _readable(output).items():
        reasons = [] if version == current else _objections(manifest, holds)
        status = "rolled back" if reasons == [_ROLLED_BACK] else "held" if reasons else "earlier"
        described.append(
            {
                "version": version,
                "status": "current" if version == current else status,
                "pinned": version in pins,
                "reasons": reasons,
                "created": manifest["created"],
                "parent": manifest["parent"],
                "models": list(manifest["models"]),
                "documents": manifest["statistics"]["documents"],
                "terms": manifest["statistics"]["terms"],
            }
        )
    return described


def _before_current(output: Output) -> str:
    manifest, versions, holds = output.manifest(), _readable(output), Records(output, "holds").read()
    for version in ((output.pointer() or {}).get("replaced"), manifest["previous"], *reversed(versions)):
        if version in versions and version < manifest["version"] and not _objections(versions[version], holds):
            return version
    raise UserError(f"{output.root} has no version before the current one, {manifest['version']}, to roll back to.")


def roll_back(output: Output, version: str | None) -> str:
    """Make a version current: by default, the one before. Naming a held version accepts it."""
    target = output.manifest(version or _before_current(output))
    if missing := sorted(set(target["files"]) - set(output.folder(target["version"]).files())):
        raise UserError(f"Version {target['version']} has lost {missing[0]}. Restore it, or choose another version.")
    holds = Records(output, "holds")
    verdicts = holds.read()
    for later, manifest in _readable(output).items():
        if later > target["version"] and not _objections(manifest, verdicts):
            hold(output, manifest, [_ROLLED_BACK])
    if target["version"] != output.current():
        _stop_refusing(output, rolled_back_too=False)
        output.point_to(target["version"])
    holds.set(target["version"], _ACCEPTED)
    return target["version"]


def set_pinned(output: Output, version: str, pinned: bool) -> None:
    output.manifest(version)
    pins = Records(output, "pins")
    if pinned:
        pins.set(version, True)
    else:
        pins.discard(version)


def prunable(output: Output, keep: int) -> list[str]:
    """All but the newest `keep`, the current one, the one that it replaced (a reader may be in it) and the pinned."""
    pointer, versions = output.pointer() or {}, list(_readable(output))
    protected = {pointer.get("version"), pointer.get("replaced"), *Records(output, "pins").read()}
    return [version for version in versions[: max(0, len(versions) - keep)] if version not in protected]


def prune(output: Output, keep: int) -> list[str]:
    output.clear_leftovers()
    versions = prunable(output, keep)
    for version in versions:
        output.remove_version(version)
    return versions
