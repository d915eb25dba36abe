"""Telling a failure of the storage itself from a fault in what is stored."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from distmodels.errors import DistmodelsError

# What s3fs makes of a store that is throttling, is down, or fails in a way that it has no name for.
_STORE_FAULTS = (errno.EBUSY, errno.EIO, getattr(errno, "EREMOTEIO", errno.EIO))


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_storage_fault(error: BaseException) -> bool:
    """Whether the same request may well succeed later."""
    is_from_s3_client = type(error).__module__.partition(".")[0] == "botocore"  # such as a refused connection
    return is_from_s3_client or (isinstance(error, OSError) and error.errno in _STORE_FAULTS)


@contextmanager
def storage_failures_explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise DistmodelsError(
                "The disk is full. What was published before is untouched. Free some space (`distmodels prune` "
                "removes old versions, and cache.dir moves the cache), then run the same command to resume."
            ) from error
        if is_storage_fault(error):
            raise DistmodelsError(
                f"The storage failed ({error}). Once it works again, run the same command to resume."
            ) from error
        raise
