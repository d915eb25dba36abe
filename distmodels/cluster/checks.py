"""Finding out at the start that a cluster has other code than ours, or other storage."""

import asyncio
import pkgutil
import uuid
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import Client
from distributed.comm import CommClosedError
from xxhash import xxh3_64_hexdigest

from distmodels.errors import UserError
from distmodels.storage.location import Location

VERSION = version("distmodels")  # as it was when this process first needed it, whatever was installed since
_SHARE_IT = (
    "Workers read and write the files themselves, so each needs the same path mounted, or the same URL with "
    "credentials in its own environment."
)


def describe_code() -> str:
    """Installs from two commits may carry the same version number, so the source counts too."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return f"{VERSION} (source {xxh3_64_hexdigest(source)[:8]})"


def _answers(client: Client, *call: Any) -> dict[str, Any]:
    """Each worker's result or exception. One that has just died is Dask's to replace."""
    answers = client.run(*call, on_error="return")
    return {worker: answer for worker, answer in answers.items() if not isinstance(answer, CommClosedError | OSError)}


def require_same_code(client: Client) -> None:
    # A function of the standard library, as a process without our package could not even receive one of ours.
    find = (pkgutil.resolve_name, f"{__name__}:VERSION")
    found = {f"worker {worker}": answer for worker, answer in _answers(client, *find).items()}
    try:
        client.run_on_scheduler(*find)
    except ImportError as error:
        found["scheduler"] = error
    ours = describe_code()
    for process, answer in found.items():
        if isinstance(answer, BaseException):
            raise UserError(
                f"The Dask {process} cannot import distmodels ({answer}). Install distmodels {VERSION} on the "
                "scheduler and on every worker, and restart them."
            )
    found = {f"worker {worker}": answer for worker, answer in _answers(client, describe_code).items()}
    for process, theirs in (found | {"scheduler": client.run_on_scheduler(describe_code)}).items():
        if theirs != ours:
            raise UserError(
                f"The Dask {process} has distmodels {theirs}, but this process has {ours}. "
                "Install the same one everywhere, and restart the cluster."
            )


def _unreadable(location: Location) -> str | None:
    try:
        return None if location.exists() else "it is not there"
    except Exception as error:  # each storage library has failures of its own
        return f"{type(error).__name__}: {error}"


def _storage_problem(readable: Sequence[Location], probes: Sequence[Location]) -> str | None:
    for location in readable:
        if reason := _unreadable(location):
            return f"cannot see {location} ({reason})"
    for probe in probes:
        if reason := _unreadable(probe / "client"):
            return f"cannot see {probe.parent} ({reason})"
        try:
            (probe / uuid.uuid4().hex).write_bytes(b"", durable=False)
        except OSError as error:
            return f"cannot write to {probe.parent} ({error})"
    return None


async def _check_storage(readable: Sequence[Location], probes: Sequence[Location]) -> str | None:
    """Off the worker's event loop, which must go on sending heartbeats."""
    return await asyncio.to_thread(_storage_problem, readable, probes)


def require_shared_storage(client: Client, readable: Sequence[Location], writable: Sequence[Location]) -> None:
    """A folder of the same name on a worker's own disk is not enough: it must hold the file that we just wrote."""
    probes = [folder / f".probe-{uuid.uuid4().hex}" for folder in writable]
    try:
        for probe in probes:
            (probe / "client").write_bytes(b"", durable=False)
        visible = [location for location in readable if location.exists()]
        for worker, problem in _answers(client, _check_storage, visible, probes).items():
            if problem:
                raise UserError(f"The Dask worker {worker} {problem}. {_SHARE_IT}")
    finally:
        for probe in probes:
            probe.remove()
