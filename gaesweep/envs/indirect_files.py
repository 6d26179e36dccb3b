"""Files that an environment uses without opening them itself: a model's parts, and programs."""

import html
import os
import re
import sys
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

_MODEL_SUFFIXES = (".xml", ".mjcf", ".urdf")
_SCRIPT_SUFFIXES = (".py", ".sh", ".jl", ".r", ".js", ".jar")
# MuJoCo accepts XML that a strict parser does not, such as `--` in a comment.
_FILE_ATTRIBUTE = re.compile(r"""\bfile\w*\s*=\s*["']([^"'\n]+)""")
_DIRECTORY_ATTRIBUTE = re.compile(r"""\b(?:mesh|texture|asset)dir\s*=\s*["']([^"'\n]+)""")


def list_model_parts(path: str) -> set[str]:
    """Return the files that the MJCF or URDF model at `path` includes, at any depth."""
    root = os.path.dirname(path)
    found, unread = set[str](), {path}
    names, directories = set[str](), {root}
    while unread:
        for part in unread:
            if part.endswith(_MODEL_SUFFIXES) and os.access(part, os.R_OK):
                text = html.unescape(Path(part).read_text(errors="replace"))
                names.update(_FILE_ATTRIBUTE.findall(text))
                directories.update(_join_paths([root], _DIRECTORY_ATTRIBUTE.findall(text)))
                directories.add(os.path.dirname(part))
        unread = set(filter(os.path.isfile, _join_paths(directories, names))) - found
        found |= unread
    return found


def list_programs(command: Any, directory: Any, project_directories: Iterable[Path]) -> set[str]:
    """Return the user's executables and scripts that a subprocess's command names.

    Args:
        command: A string or a list of arguments.
        directory: The subprocess's working directory, or None for the current one.
        project_directories: Where the user's files are.
    """
    arguments = list(map(os.fsdecode, command if isinstance(command, list) else [command]))
    words = [*arguments, *(word.strip("\"'") for text in arguments for word in text.split())]
    roots = [root for root in project_directories if root != root.parent]
    return {
        path
        for path in _join_paths([os.fsdecode(directory or os.curdir)], words)
        if any(map(Path(path).is_relative_to, roots))
        and not Path(path).is_relative_to(sys.prefix)
        and os.path.isfile(path)
        and (path.lower().endswith(_SCRIPT_SUFFIXES) or os.access(path, os.X_OK))
    }


def _join_paths(directories: Iterable[str], names: Iterable[str]) -> set[str]:
    return {os.path.abspath(os.path.join(*parts)) for parts in product(directories, names)}
