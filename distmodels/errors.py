"""The failures that callers tell apart. The command line maps each to an exit status."""


class DistmodelsError(Exception):
    """A failure whose message is complete without a traceback."""

    exit_status = 1


class UserError(DistmodelsError, ValueError):
    """Bad input or settings. The message names the cause and the fix; trying again cannot help."""

    exit_status = 2


class BadFileError(UserError):
    """One input file cannot be read. `input.max_bad_files` may allow a run to go on without it.

    The message reaches manifests, reports and Prefect, so it holds none of the file's text. A `quotation` becomes a
    note, which only a terminal or a traceback shows.
    """

    def __init__(self, message: str, quotation: str | None = None) -> None:
        super().__init__(message)
        if quotation:
            self.add_note(quotation)


class DamagedFileError(UserError):
    """A published file is missing or cannot be read."""


class HeldBackError(DistmodelsError):
    """A version was written but not made current."""

    exit_status = 3

    def __init__(self, message: str, version: str) -> None:
        super().__init__(message, version)
        self.version = version

    def __str__(self) -> str:
        return self.args[0]


class ClusterError(DistmodelsError):
    """The Dask cluster could not finish the work."""


class DamagedCacheError(DistmodelsError):
    """A cache file is missing or fails its checksum. The pipeline answers by rebuilding it."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.url = url

    def __str__(self) -> str:
        return f"The cache file {self.url} is missing or damaged. Check the disk, and that all workers share it."
