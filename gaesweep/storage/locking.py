"""The lock that gives one process at a time write access to a sweep directory.

It is an `flock`, which the kernel releases when the holder dies. Some cluster file systems have no
`flock`, and there the holder may have died on another host. They get a lease, which expires unless
its holder renews it.
"""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from gaesweep.errors import InputError

LOCK, LEASE = ".lock", ".lease"
LEASE_SECONDS = 10.0
_FLOCK_UNSUPPORTED = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}


@contextmanager
def lock_directory(sweep_directory: Path) -> Iterator[None]:
    """Create and lock `sweep_directory`. Raises InputError if another process holds the lock."""
    sweep_directory.mkdir(parents=True, exist_ok=True)
    try:
        # `is_locked` holds the lock briefly, so the timeout is not zero.
        lock = _acquire_flock(sweep_directory, timeout=0.5) or _acquire_lease(sweep_directory)
    except Timeout:
        raise InputError(
            f"another sweep is running in {sweep_directory}. Wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def is_locked(sweep_directory: Path) -> bool:
    """Return whether a process holds the lock of `sweep_directory`."""
    with suppress(FileNotFoundError):
        return time.time() - (sweep_directory / LEASE).stat().st_mtime < LEASE_SECONDS
    if not os.access(sweep_directory / LOCK, os.W_OK):
        return False
    try:
        if lock := _acquire_flock(sweep_directory, timeout=0.1):
            lock.release()
    except Timeout:
        return True
    return False


def _acquire_flock(sweep_directory: Path, timeout: float) -> BaseFileLock | None:
    """Return None if the file system does not support `flock`."""
    lock = FileLock(sweep_directory / LOCK, fallback_to_soft=False)
    try:
        lock.acquire(timeout)
    except OSError as error:
        if error.errno in _FLOCK_UNSUPPORTED:
            return None
        raise
    return lock


def _acquire_lease(sweep_directory: Path) -> BaseFileLock:
    path = sweep_directory / LEASE
    with suppress(FileNotFoundError):
        # A crash or a full disk can leave the file empty, and filelock never expires that.
        if not (status := path.stat()).st_size and time.time() - status.st_mtime > LEASE_SECONDS:
            path.unlink()
    lease = SoftFileLease(path, lease_duration=LEASE_SECONDS)
    lease.acquire(timeout=1.5 * LEASE_SECONDS)
    return lease
