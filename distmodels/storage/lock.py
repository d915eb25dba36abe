"""One writer at a time, on disks and object stores alike.

The holder is whoever created the highest-numbered lease file, and it renews that file while it lives.
Taking over from a dead holder means creating the next number, which only one contender can do. Numbers start
over after a release, so a contender looks again once it has a lease, and gives way to any other live one.
"""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from distmodels.errors import DistmodelsError, UserError
from distmodels.storage.location import Location

LOCK_FOLDER = ".lock"
LEASE_SECONDS = 120.0


def _process_space() -> str:
    """Equal for two processes only if they see each other's process ids. Host names are often shared."""
    parts = [socket.gethostname()]
    with suppress(OSError):  # Linux only. Namespaces are numbered alike on every machine, hence the boot's id.
        parts += [os.readlink("/proc/self/ns/pid"), Path("/proc/sys/kernel/random/boot_id").read_text().strip()]
    return " ".join(parts)


def _is_running(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Lock:
    def __init__(self, folder: Location, lease_seconds: float = LEASE_SECONDS) -> None:
        self._folder = folder
        self._leases = folder / LOCK_FOLDER
        self._lease_seconds = lease_seconds
        self._released = threading.Event()
        self._token = uuid.uuid4().hex

    def _lease(self) -> bytes:
        holder = {"space": _process_space(), "pid": os.getpid(), "started": psutil.Process().create_time()}
        return json.dumps({**holder, "token": self._token, "expires": time.time() + self._lease_seconds}).encode()

    def _existing(self) -> list[Location]:
        return [lease for lease in self._leases.children() if lease.name.isdigit()]

    def _refusal(self, detail: str = "") -> UserError:
        return UserError(
            f"Another run{detail} is writing to {self._folder}. Wait for it, or choose another folder. "
            f"If it has died, its lock lapses within {self._lease_seconds:.0f} seconds."
        )

    def _refuse_if_held(self, lease: Location) -> None:
        for _ in range(3):
            try:
                holder = lease.read_json()
                break
            except FileNotFoundError:
                return
            except ValueError:  # just created and not yet written, or cut short for good
                time.sleep(0.2)
        else:
            return
        is_near = holder["space"] == _process_space()
        if _is_running(holder["pid"], holder["started"]) if is_near else time.time() < holder["expires"]:
            raise self._refusal(f" (process {holder['pid']} on {holder['space'].split()[0]})")

    def __enter__(self) -> Self:
        earlier = self._existing()
        if earlier:
            self._refuse_if_held(earlier[-1])
        self._mine = self._leases / f"{int(earlier[-1].name) + 1 if earlier else 1:08d}"
        try:
            self._mine.create(self._lease())
        except FileExistsError:
            raise self._refusal() from None
        try:
            others = [lease for lease in self._existing() if lease != self._mine]
            for lease in others:
                self._refuse_if_held(lease)
        except BaseException:
            self._release()
            raise
        for lease in others:
            lease.remove()
        self._renewer = threading.Thread(target=self._renew, name="distmodels-lock", daemon=True)
        self._renewer.start()
        return self

    def _is_mine(self) -> bool:
        """The number alone is not enough: others may have taken over, finished, and started again from 1."""
        try:
            return self._mine.read_json()["token"] == self._token
        except FileNotFoundError, ValueError:
            return False

    def _renew(self) -> None:
        while not self._released.wait(self._lease_seconds / 6):
            # Each storage library has failures of its own. A later renewal may work, and `check` guards the outcome.
            with suppress(Exception):
                if not self._is_mine():
                    return
                self._mine.write_bytes(self._lease(), durable=False)

    def check(self) -> None:
        """Call before any change that readers will see: a stalled holder may have been replaced."""
        for _ in range(10):
            if not self._is_mine():
                break
            if self._existing()[-1:] == [self._mine]:
                return
            time.sleep(0.2)  # a contender may be about to give way
        raise DistmodelsError(f"Another run took over {self._folder} while this one was stalled. Run it again.")

    def _release(self) -> None:
        # Failing to release must not hide why the run ended, and the lease lapses anyway.
        with suppress(Exception):
            if self._is_mine():
                self._mine.remove()

    def __exit__(self, *exception: Any) -> None:
        self._released.set()
        self._renewer.join()
        self._release()
