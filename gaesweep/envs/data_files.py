"""Naming, hashing and verifying the files that an environment reads."""

import glob
import hashlib
import os
import stat
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path

from gaesweep.config.ids import compute_digest
from gaesweep.config.settings import EnvConfig
from gaesweep.config.trees import list_leaves
from gaesweep.envs.source import MISSING, OUTPUT, DataFile, FileSignature, Source
from gaesweep.errors import InputError

EXTERNAL = "external:"
_EXCLUSION = "!"


def get_reference(path: str, base: Path) -> str:
    """Return a name for the absolute `path` that is safe to share.

    It is relative to the directory `base`, unless that would spell out most of the absolute path.
    """
    if Path(path).is_relative_to(base) or len(Path(os.path.commonpath([path, base])).parts) > 2:
        return os.path.relpath(path, base)
    directory, name = os.path.split(path)
    return f"{EXTERNAL}{compute_digest(directory, 'p')}/{name}"


def locate_data_files(source: Source) -> dict[str, DataFile]:
    """Return the source's data files by their paths on this machine."""
    base = source.base_directory
    return {
        file.path if reference.startswith(EXTERNAL) else os.path.abspath(base / reference): file
        for reference, file in source.data_files.items()
    }


def get_signature(path: str) -> FileSignature | None:
    """Return values that change with the content at `path`, or None if it is no regular file."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    is_regular = stat.S_ISREG(status.st_mode)
    return (status.st_ctime_ns, status.st_size, status.st_ino) if is_regular else None


def inspect_data_file(path: str, known: DataFile | None = None) -> DataFile:
    """Return the current state of `path`, without hashing it if it is still as `known`."""
    directory, name = os.path.split(path)
    if name.startswith("*"):
        return DataFile(
            path, compute_digest("/".join(sorted(glob.glob(name, root_dir=directory))), "")
        )
    if (signature := get_signature(path)) is None or not os.access(path, os.R_OK):
        return DataFile(path, MISSING)
    if known is not None and known.signature == signature:
        return DataFile(path, known.digest, signature)
    with open(path, "rb") as file:
        return DataFile(path, hashlib.file_digest(file, "sha256").hexdigest(), signature)


def find_changed_file(files: dict[str, DataFile], ignored: Collection[str] = ()) -> str | None:
    """Return a path whose content is not as `files` has it, apart from those `ignored`."""
    for path, file in files.items():
        is_input = file.digest != OUTPUT and path not in ignored
        if is_input and inspect_data_file(path, file).digest != file.digest:
            return path
    return None


def describe_changed_file(path: str) -> str:
    """Return the error of a run during whose sweep the data file at `path` changed."""
    name = os.path.basename(path)
    return (
        f"the data file {name} changed during the sweep, or is missing on this worker; run the "
        f"same command again. If the environment writes it, add '{_EXCLUSION}{name}' to "
        "env.data_files"
    )


def list_declared_files(config: EnvConfig) -> list[str]:
    """Return the paths that `env.data_files` names, as files, directories or glob patterns."""
    paths = []
    for entry in config.data_files:
        if entry.startswith(_EXCLUSION):
            continue
        pattern = os.path.abspath(os.path.expanduser(entry))
        if os.path.exists(pattern):
            pattern = glob.escape(pattern) + ("/**" if os.path.isdir(pattern) else "")
        if not (matches := list(filter(os.path.isfile, glob.glob(pattern, recursive=True)))):
            raise InputError(f"env.data_files: no file matches {entry} in {Path.cwd()}")
        paths += [path for path in matches if "__pycache__" not in path]
    return paths


def is_excluded(path: str, config: EnvConfig) -> bool:
    """Return whether a `!PATTERN` entry of `env.data_files` matches the end of `path`."""
    patterns = [entry[1:] for entry in config.data_files if entry.startswith(_EXCLUSION)]
    return any(fnmatch(path, os.path.join("*", os.path.normpath(p))) for p in patterns)


def list_argument_paths(config: EnvConfig, source: Source) -> set[str]:
    """Return each path that a string among the environment's or a wrapper's arguments may name."""
    return {
        os.path.abspath(directory / os.path.expanduser(text))
        for text in list_leaves([config.kwargs, config.wrappers])
        for directory in (Path.cwd(), source.base_directory)
        if isinstance(text, str) and "\0" not in text
    }
