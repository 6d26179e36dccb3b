"""Aliases for absolute paths, which a sweep's directory must not hold.

`/home/ada/data/a.csv` is stored as `${directory:1a2b3c4d5e6f}/a.csv`. The user's data directory
maps the alias back, so a recorded command still runs on the machine that recorded it.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from gaesweep.config.ids import compute_digest
from gaesweep.errors import InputError
from gaesweep.files import get_data_directory, write_atomically

# The path may follow a URL's scheme, as in `file:///home/a`, or a program's option.
_ABSOLUTE_PATH = re.compile(r"(?:[\w+]+:(?://+)?|--[\w-]+=)?(/[^/\n]+)/[^\n]+$")


def strip_directory(target: str) -> str:
    """Return `target` without its file's directory, which does not affect the result."""
    return re.sub(r"^.*[/\\](?=[^/\\]*\.py:)", "", target)


def is_absolute_path(value: object) -> bool:
    """Return whether `value` is a path below a top-level directory, unlike `/robot/cmd_vel`.

    The path itself need not exist: a run may create it, and that must not change the cell's id.
    """
    match = isinstance(value, str) and _ABSOLUTE_PATH.match(value)
    return bool(match and os.path.isdir(match[1]))


def create_alias(path: str) -> str:
    """Return the absolute `path` with an alias for its directory, and register the alias."""
    directory = os.path.dirname(path.rstrip("/"))
    name = compute_digest(directory, "d")
    if not (file := _get_alias_file(name)).exists():
        with suppress(OSError):  # training does not need the alias
            get_data_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(file, os.fsencode(directory))
    return f"${{directory:{name}}}{path.removeprefix(directory)}"


def resolve_alias(name: str) -> str:
    """Return the directory that `${directory:name}` stands for."""
    try:
        return os.fsdecode(_get_alias_file(name).read_bytes())
    except OSError:
        raise InputError(
            f"${{directory:{name}}} stands for a directory of the user who started the sweep, and "
            "is not registered for this user; replace it with the directory's path"
        ) from None


def expand_aliases(text: str) -> str:
    """Return `text` with the directory of each alias in it."""
    return re.sub(r"\$\{directory:(\w+)\}", lambda match: resolve_alias(match[1]), text)


def redact_target(target: str) -> str:
    """Return `target` with an alias for its directory, if it is an absolute `file.py:Name`."""
    return create_alias(target) if os.path.isabs(target) else target


def restore_target(target: str) -> str:
    """Invert `redact_target`. For another user, the file is expected in the working directory."""
    try:
        return expand_aliases(target)
    except InputError:
        return strip_directory(target)


def redact_directory(path: str) -> str:
    """Return an absolute `path` relative to the working directory if below it, else its alias."""
    if not os.path.isabs(path):
        return path
    if Path.cwd().parent != Path.cwd() and Path(path).is_relative_to(Path.cwd()):
        return os.path.relpath(path)
    return create_alias(path)


def redact_embedded_paths(expression: str) -> str:
    """Return `expression`, which has interpolations, with aliases in its absolute paths."""
    return re.sub(
        r"(?<![^\s,'\"])/[^$\s,'\"{}]+",
        lambda match: create_alias(match[0]) if is_absolute_path(match[0]) else match[0],
        expression,
    )


def _get_alias_file(name: str) -> Path:
    return get_data_directory() / "directories" / os.path.basename(name)
