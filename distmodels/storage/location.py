"""A file or folder on any fsspec file system."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from distmodels.errors import UserError
from distmodels.storage.failures import is_disk_full, is_storage_fault

_SECRET_NAMES = "".join(f"[{c.upper()}{c}]" if c.isalpha() else c for c in "sig|token|key|credential|pass|secret")
# user:password@, or a signed query. Written without flags or look-behind, as a JSON Schema uses it too.
CREDENTIALS_PATTERN = rf"(://)(?:[^/@:]*:(?![0-9]+/)[^@]*@|([^?]*\?)(?:.*&)?[^=&/]*(?:{_SECRET_NAMES})[^=&/]*=.*)"
_CREDENTIALS = re.compile(CREDENTIALS_PATTERN)
_TEMPORARY = re.compile(r"(.*/)?\..+\.[0-9a-f]{8}\.tmp")
_DELETES_AT_ONCE = 16


def refuse_credentials(value: Any) -> None:
    """Locations and settings are written to manifests, logs and Prefect parameters, so no URL may hold a secret."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            refuse_credentials(item)
    elif isinstance(value, str) and re.match(r"[\w+:.-]+://", value) and _CREDENTIALS.search(value):
        shown = _CREDENTIALS.sub(r"\1\2***", value)
        raise UserError(
            f"{shown} holds credentials, which would be written to manifests and logs. "
            "Take them out of the URL and give them in the environment (for S3, AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY), on the workers too."
        )


@dataclass(frozen=True, order=True)
class Location:
    """An absolute path or a URL, and nothing else: each process finds its own credentials."""

    url: str

    @classmethod
    def of(cls, given: str | os.PathLike[str] | Location) -> Location:
        if isinstance(given, Location):
            return given
        text = os.fspath(given).removeprefix("file://")
        if not text:
            raise UserError("A path is empty. If it comes from a variable, check that the variable is set.")
        refuse_credentials(text)
        return cls(text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text)))

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.url.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.url

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.url.rpartition("/")[0] or "/")

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def is_unfinished(self) -> bool:
        """Whether it is named like a file that some process is, or was, `writing`."""
        return bool(_TEMPORARY.fullmatch(self.name))

    def is_within(self, folder: Location) -> bool:
        return f"{self.url}/".startswith(f"{folder.url.rstrip('/')}/")

    def resolve(self) -> tuple[Any, str]:
        """The fsspec file system, and the path inside it."""
        import fsspec

        if self.is_local:
            return fsspec.filesystem("file"), self.url
        # To fsspec :: chains file systems, but after the last protocol it is part of a name.
        protocols, mark, rest = self.url.rpartition("://")
        try:
            # Other processes write here too, so a remembered listing would be stale.
            system, path = fsspec.core.url_to_fs(protocols + mark + rest.replace("::", "\0"), use_listings_cache=False)
            return system, path.replace("\0", "::")
        except (ImportError, ValueError) as error:
            raise UserError(f"Cannot open {self}: {error}. For S3, install distmodels with its s3 extra.") from error

    def require_reachable(self) -> None:
        """Say in one line that a store is down or wants credentials. The location need not exist."""
        if self.is_local:
            return
        system, path = self.resolve()
        try:
            system.info(path)
        except FileNotFoundError:
            pass
        except Exception as error:  # each storage library has failures of its own
            raise UserError(
                f"Cannot reach {self} ({type(error).__name__}: {error}). Check the endpoint and the credentials in "
                "the environment (for S3: AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY)."
            ) from error

    def require_writable(self) -> None:
        """Try a file in this folder, so that a run does not find out in the middle of its work."""
        self.require_reachable()
        probe = self / ".probe"
        try:
            probe.write_bytes(b"", durable=False)
            probe.remove()
        except OSError as error:
            if is_disk_full(error) or is_storage_fault(error):
                raise
            raise UserError(f"Cannot write to {self}: {error}. Check that it can be created and written.") from error

    def exists(self) -> bool:
        if self.is_local:
            return os.path.exists(self.url)
        system, path = self.resolve()
        return bool(system.exists(path))

    def children(self) -> list[Location]:
        """What lies directly inside, by name. A missing folder is empty."""
        try:
            if self.is_local:
                names = os.listdir(self.url)
            else:
                system, path = self.resolve()
                listed = (entry.rstrip("/") for entry in system.ls(path, detail=False))
                names = [entry.rpartition("/")[2] for entry in listed if entry != path]
        except FileNotFoundError:
            return []
        return [self / name for name in sorted(names)]

    def _all_files(self) -> list[str]:
        system, path = self.resolve()
        return sorted(found[len(path) + 1 :] for found in system.find(path) if found != path)

    def files(self) -> list[str]:
        """The relative path of every whole file below this folder."""
        return [name for name in self._all_files() if not _TEMPORARY.fullmatch(name)]

    def remove_unfinished(self) -> None:
        """Delete what killed processes were `writing` below this folder. Nobody may be writing there now."""
        for name in filter(_TEMPORARY.fullmatch, self._all_files()):
            (self / name).remove()

    def open(self) -> IO[bytes]:
        if self.is_local:
            return open(self.url, "rb")
        system, path = self.resolve()
        return system.open(path, "rb")

    def read_bytes(self, start: int = 0, end: int | None = None) -> bytes:
        if self.is_local:
            with self.open() as file:
                file.seek(start)
                return file.read(-1 if end is None else end - start)
        system, path = self.resolve()
        return system.cat_file(path, start=start or None, end=end)

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[IO[bytes]]:
        """A file that appears whole or not at all. One that is not `durable` may be lost in a power cut."""
        temporary = self.parent / f".{self.name}.{uuid.uuid4().hex[:8]}.tmp"
        if not self.is_local:
            yield from self._uploading(temporary)
            return
        os.makedirs(self.parent.url, exist_ok=True)
        try:
            with open(temporary.url, "wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(temporary.url, self.url)
        finally:
            with suppress(FileNotFoundError):
                os.remove(temporary.url)

    def _uploading(self, temporary: Location) -> Iterator[IO[bytes]]:
        """Object stores show an upload once it is committed. Other file systems have folders, and can rename."""
        system, path = self.resolve()
        if system.async_impl:
            upload = system.open(path, "wb", autocommit=False)
            try:
                with upload:
                    yield upload
            except BaseException:
                upload.discard()
                raise
            upload.commit()
            return
        system.makedirs(self.parent.resolve()[1], exist_ok=True)
        try:
            with system.open(temporary.resolve()[1], "wb") as file:
                yield file
            system.mv(temporary.resolve()[1], path)
        except BaseException:
            temporary.remove()
            raise

    def write_bytes(self, content: bytes, durable: bool = True) -> None:
        with self.writing(durable) as file:
            file.write(content)

    def write_json(self, value: Any, durable: bool = True) -> None:
        self.write_bytes(json.dumps(value, indent=1, allow_nan=False).encode(), durable)

    def create(self, content: bytes) -> None:
        """Write a new file, or raise FileExistsError. Of several processes that try, one succeeds."""
        system, path = self.resolve()
        if not system.async_impl:  # see `_uploading`
            system.makedirs(self.parent.resolve()[1], exist_ok=True)
        if self.is_local:
            with open(path, "xb") as file:
                file.write(content)
        else:
            system.pipe_file(path, content, mode="create")

    def copy_to(self, target: Location) -> None:
        """Copy a file that will never change, as a hard link where the disk allows one."""
        if self.is_local and target.is_local:
            os.makedirs(target.parent.url, exist_ok=True)
            with suppress(OSError):
                return os.link(self.url, target.url)
        elif (here := self.resolve())[0] is (there := target.resolve())[0] and here[0].async_impl:
            with suppress(NotImplementedError):  # within one store, the bytes need not pass through us
                return here[0].cp_file(here[1], there[1])
        with self.open() as source, target.writing() as copy:
            return shutil.copyfileobj(source, copy)

    def remove(self) -> None:
        """Delete a file, or a folder with all that it holds. A missing one is no error."""
        with suppress(FileNotFoundError):
            if not self.is_local:
                self._remove_remote()
            elif os.path.isdir(self.url) and not os.path.islink(self.url):
                shutil.rmtree(self.url)
            else:
                os.remove(self.url)

    def _remove_remote(self) -> None:
        """Not with fsspec's `rm`, which takes the path for a pattern and on S3 says nothing of a refusal."""
        system, path = self.resolve()

        def remove_file(file: str) -> None:
            with suppress(FileNotFoundError):
                system.rm_file(file)

        with ThreadPoolExecutor(_DELETES_AT_ONCE if system.async_impl else 1) as pool:
            list(pool.map(remove_file, system.find(path)))
        if not system.async_impl and system.isdir(path):  # see `_uploading`
            for folder in sorted({path, *system.find(path, withdirs=True)}, reverse=True):
                system.rmdir(folder)
