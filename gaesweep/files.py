"""Atomic file writes, the check of an output directory, and the user's data directory."""

import os
from pathlib import Path

lazy from platformdirs import user_data_path

from gaesweep.errors import InputError

PARTIAL = ".partial"


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write `content` to `path`, so that a crash or a full disk leaves the previous file intact.

    Missing parent directories are created, and text is encoded as UTF-8.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        with partial_path.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial_path.unlink(missing_ok=True)


def require_directory(option: str, directory: Path) -> None:
    """Raise InputError, naming `option`, if `directory` or one of its parents is a file."""
    existing = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{option}: {existing} is a file, expected a directory.")


def get_data_directory() -> Path:
    """Return gaesweep's directory in the user's data directory, which is never shared."""
    return user_data_path("gaesweep", appauthor=False)
