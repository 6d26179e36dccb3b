"""The layout of a sweep directory, and the checks that a path is one."""

import re
from pathlib import Path

from gaesweep.errors import InputError
from gaesweep.files import require_directory
from gaesweep.storage.errors import SweepDeletedError

MANIFEST, RUNS, CURVES = "sweep.yaml", "runs.csv", "curves.csv"
PENDING, ERRORS, MODELS, TENSORBOARD = "pending", "errors", "models", "tensorboard"
DATA_FILES = "data_files"
RUN_DIRECTORIES = (PENDING, ERRORS, MODELS, TENSORBOARD, DATA_FILES)
_DIGEST_PATTERN = "[a-z][0-9a-f]{12}"


def is_sweep(path: Path) -> bool:
    """Return whether `path` is a directory with a manifest or a table."""
    return any((path / name).exists() for name in (MANIFEST, RUNS, CURVES))


def check_sweep_directory(path: Path) -> None:
    """Raise InputError unless `path` is a sweep directory, is empty or can be created."""
    require_directory("--out", path)
    if not is_sweep(path) and not all(map(_is_run_directory, path.glob("[!.]*"))):
        raise InputError(
            f"--out: {path} contains other files and is not a sweep. Choose a new directory."
        )


def require_sweep_exists(sweep_directory: Path) -> None:
    """Raise SweepDeletedError if the manifest, which a sweep writes first, no longer exists."""
    if not (sweep_directory / MANIFEST).exists():
        raise SweepDeletedError(
            f"{sweep_directory / MANIFEST} was deleted or moved during the sweep. "
            "Run the same command to start again."
        )


def _is_run_directory(path: Path) -> bool:
    """A recursive delete that races with a running sweep can leave the files of one run."""
    return (
        path.name in RUN_DIRECTORIES
        and path.is_dir()
        and all(re.search(_DIGEST_PATTERN, child.name) for child in path.glob("[!.]*"))
    )
