"""The disk cache of compiled kernels. Any fault in it costs a compilation and nothing else."""

import hashlib
import os
import pickle
import platform
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock, Timeout


@cache
def get_cache_directory(target: str) -> Path:
    """The directory for kernels compiled for `target`, which names the CPU and its features."""
    key = f"{target} {numba.__version__} {platform.python_version()}"
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(root), "gaesweep", hash_contents(key.encode())).absolute()


def hash_contents(contents: bytes) -> str:
    """Return a short hash of `contents`, for a file name."""
    return hashlib.sha256(contents).hexdigest()[:16]


def read_entry(path: Path) -> Any | None:
    """The value stored at `path`, or None if the file is missing, truncated or corrupt."""
    try:
        # zlib verifies a checksum, so corrupt machine code is never loaded.
        return pickle.loads(zlib.decompress(path.read_bytes()))
    except OSError, zlib.error:
        return None


def write_entry(path: Path, value: Any) -> None:
    """Store `value` atomically, or not at all if the disk is full or read-only."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
            temporary_path = Path(temporary_directory, path.name)
            temporary_path.write_bytes(zlib.compress(pickle.dumps(value), 1))
            temporary_path.replace(path)


@contextmanager
def lock_entry(path: Path, timeout: float) -> Iterator[bool]:
    """Yield False if another process still holds the lock of `path` after `timeout` seconds.

    The lock only saves duplicate work, so where the file system cannot lock this yields True.
    """
    with ExitStack() as stack:
        is_available = True
        try:
            stack.enter_context(FileLock(f"{path}.lock", timeout, fallback_to_soft=False))
        except Timeout:
            is_available = False
        except OSError, NotImplementedError:
            pass
        yield is_available
