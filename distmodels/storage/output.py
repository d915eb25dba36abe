"""An output folder: immutable versions, and the pointer that says which one readers get."""

import os
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from distmodels.errors import UserError
from distmodels.storage.corpus import OUTPUT_MARKER
from distmodels.storage.location import Location
from distmodels.storage.published import read_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_UNFINISHED, _REMOVING, _SEEN = "unfinished.json", "removing.json", "seen.json"
_VERSION_NAME = re.compile(r"\d{8}-\d{6}-\d{3}")
_SAMPLE_NAME = re.compile(rf"held-out-{_VERSION_NAME.pattern}\.parquet")
_HARMLESS = {".DS_Store", ".gitkeep", ".gitignore", "lost+found", "Thumbs.db"}


def check_ours(folder: Location, role: str) -> bool:
    """Refuse a folder that holds anything but our `role` output. Returns whether it is already marked as such."""
    try:
        names = [child.name for child in folder.children() if child.name not in _HARMLESS]
    except NotADirectoryError:
        raise UserError(f"{folder} is a file, not a folder. Choose a new or empty folder.") from None
    if OUTPUT_MARKER in names:
        if (found := (folder / OUTPUT_MARKER).read_bytes().decode().strip()) not in (role, ""):
            raise UserError(f"{folder} holds the output of `distmodels {found}`. Choose another folder.")
        return True
    # A copy made with `cp -r out/* ...` lacks the marker, and is still ours.
    if names and not (role == "run" and {"current.json", "versions", "ledger"} <= set(names)):
        raise UserError(
            f"{folder} holds files that distmodels did not write ({', '.join(names[:3])}). "
            "Choose a new or empty folder."
        )
    return False


def claim(folder: Location, role: str) -> None:
    try:
        if not check_ours(folder, role):
            with suppress(FileExistsError):
                (folder / OUTPUT_MARKER).create(f"{role}\n".encode())
    except (PermissionError, FileNotFoundError) as error:
        raise UserError(f"Cannot write to {folder}: {error}. Check that it can be created and written.") from error


class Output:
    def __init__(self, root: Location) -> None:
        self.root = root
        self.ledger = root / "ledger"

    def folder(self, version: str) -> Location:
        return self.root / f"versions/{version}"

    def pointer(self) -> dict[str, Any] | None:
        try:
            return (self.root / "current.json").read_json()
        except FileNotFoundError, NotADirectoryError:
            return None
        except ValueError as error:
            raise UserError(
                f"{self.root}/current.json is damaged. Delete it, then name a version to `distmodels rollback`."
            ) from error

    def current(self) -> str | None:
        pointer = self.pointer()
        return pointer["version"] if pointer else None

    def started_versions(self) -> list[Location]:
        return [folder for folder in (self.root / "versions").children() if _VERSION_NAME.fullmatch(folder.name)]

    def versions(self) -> list[str]:
        """The finished ones, oldest first."""
        return [folder.name for folder in self.started_versions() if (folder / MANIFEST).exists()]

    def manifest(self, version: str | None = None) -> dict[str, Any]:
        version = version or self.current()
        if version is None:
            raise UserError(f"{self.root} holds no published version. Train one: distmodels run CORPUS {self.root}")
        location = self.folder(version) / MANIFEST
        if not _VERSION_NAME.fullmatch(version) or not (location.exists() or version == self.current()):
            raise UserError(f'{self.root} has no version "{version}". It has: {", ".join(self.versions()) or "none"}.')
        manifest = read_json(location)
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{location} has format {manifest['format_version']}, and this distmodels reads up to "
                f"{FORMAT_VERSION}. Upgrade distmodels."
            )
        return manifest

    def _note(self, name: str) -> Any:
        """None if it is missing or damaged: without one of these, work is repeated or some files stay behind."""
        with suppress(FileNotFoundError, ValueError):
            return (self.ledger / name).read_json()
        return None

    def seen_since(self, version: str) -> dict[str, Any]:
        """The `request`, `corpus` and `inputs` of the last run that found this version's text moved or touched."""
        return (self._note(_SEEN) or {}).get(version, {})

    def note_seen(self, version: str, seen: dict[str, Any]) -> None:
        (self.ledger / _SEEN).write_json({version: seen})

    def held_out_sample(self, version: str) -> Location:
        return self.ledger / f"held-out-{version}.parquet"

    def begin_version(self) -> Location:
        """A folder for a new version, whose name sorts last even if the clock has been set back. Needs the lock."""
        earlier = self.started_versions()
        moment = time.time()
        if earlier:
            last = datetime.strptime(earlier[-1].name, "%Y%m%d-%H%M%S-%f").replace(tzinfo=UTC)
            moment = max(moment, last.timestamp() + 0.002)
        self.clear_leftovers()
        version = datetime.fromtimestamp(moment, UTC).strftime("%Y%m%d-%H%M%S-%f")[:-3]
        (self.ledger / _UNFINISHED).write_json(version)
        return self.folder(version)

    def abandon(self) -> None:
        """Remove the version that was begun, unless it was finished. The note of it stays: a task may write on."""
        version = self._note(_UNFINISHED) or ""
        if _VERSION_NAME.fullmatch(version) and not (self.folder(version) / MANIFEST).exists():
            self.folder(version).remove()
            self.held_out_sample(version).remove()

    def clear_leftovers(self) -> None:
        """Finish what a killed run or prune left half done. Needs the lock."""
        self.abandon()
        (self.ledger / _UNFINISHED).remove()
        if removal := self._note(_REMOVING):
            self._finish_removal(**removal)
        wanted = set(map(self.held_out_sample, self.versions()))  # a version may have been deleted by hand
        for file in self.ledger.children():
            if file.is_unfinished or (_SAMPLE_NAME.fullmatch(file.name) and file not in wanted):
                file.remove()
        for file in self.root.children():
            if file.is_unfinished:
                file.remove()

    def finish_version(self, folder: Location, manifest: dict[str, Any]) -> None:
        folder.remove_unfinished()
        (folder / MANIFEST).write_json({"format_version": FORMAT_VERSION, **manifest, "files": folder.files()})
        (self.ledger / _UNFINISHED).remove()

    def remove_version(self, version: str) -> None:
        """Delete the files that its manifest lists, and no others. Needs the lock."""
        removal = {"version": version, "files": self.manifest(version)["files"]}
        with suppress(OSError):  # pruning must work on a full disk
            (self.ledger / _REMOVING).write_json(removal)
        self._finish_removal(**removal)

    def _finish_removal(self, version: str, files: list[str]) -> None:
        folder = self.folder(version)
        (folder / MANIFEST).remove()  # first, so that nobody opens half a version
        for name in set(files) & set(folder.files()):
            (folder / name).remove()
        for path, _, _ in os.walk(folder.url, topdown=False) if folder.is_local else ():
            with suppress(OSError):  # it holds someone else's file
                os.rmdir(path)
        self.held_out_sample(version).remove()
        (self.ledger / _REMOVING).remove()

    def point_to(self, version: str) -> None:
        replaced = self.current()
        since = datetime.now(UTC).isoformat(timespec="seconds")
        (self.root / "current.json").write_json({"version": version, "replaced": replaced, "since": since})
        self.link_current()

    def link_current(self) -> None:
        link, temporary = self.root / "current", self.root / ".current.tmp"
        if self.root.is_local and (os.path.islink(link.url) or not link.exists()):
            with suppress(OSError):  # some disks have no links
                temporary.remove()
                os.symlink(f"versions/{self.current()}", temporary.url, target_is_directory=True)
                os.replace(temporary.url, link.url)
