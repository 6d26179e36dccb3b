"""The user's data directory, which holds what a shared sweep must not: source text and paths."""

import base64
import json
import logging
from contextlib import suppress
from functools import cache
from pathlib import Path

from gaesweep.config.ids import compute_digest
from gaesweep.envs.source import Definitions, Module, Source
from gaesweep.files import get_data_directory, write_atomically

logger = logging.getLogger(__name__)


def save_snapshot(source: Source) -> str:
    """Store the code of `source`, and return the key that loads it."""
    definitions = source.definitions and {
        "pickled": base64.b64encode(source.definitions.pickled).decode(),
        "digest": source.definitions.digest,
        "modules": source.definitions.modules,
    }
    content = json.dumps(
        {
            "modules": {
                name: [module.path, module.text] for name, module in source.modules.items()
            },
            "files": source.files,
            "roots": source.roots,
            "working_directory": source.working_directory,
            "definitions": definitions,
        }
    )
    key = compute_digest(content, "k")
    _write_entry(f"snapshots/{key}.json", content)
    return key


def load_snapshot(key: str) -> Source | None:
    """Return the code that `save_snapshot` stored, or None if it is missing or corrupt."""
    content = _read_entry(f"snapshots/{key}.json")
    if content is None or compute_digest(content, "k") != key:
        return None
    fields = json.loads(content)
    definitions = fields["definitions"]
    return Source(
        {name: Module(*module) for name, module in fields["modules"].items()},
        fields["files"],
        fields["roots"],
        fields["working_directory"],
        definitions
        and Definitions(
            base64.b64decode(definitions["pickled"]), definitions["digest"], definitions["modules"]
        ),
    )


def save_path(reference: str, path: str) -> None:
    """Store the absolute `path` of a data file that a sweep knows only by `reference`."""
    _write_entry(f"paths/{compute_digest(reference, 'r')}", path)


def load_path(reference: str) -> str | None:
    """Return what `save_path` stored for `reference`, if anything."""
    return _read_entry(f"paths/{compute_digest(reference, 'r')}")


def _read_entry(name: str) -> str | None:
    with suppress(OSError):
        return (get_data_directory() / name).read_bytes().decode(errors="surrogateescape")
    return None


def _write_entry(name: str, content: str) -> None:
    directory = get_data_directory()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)  # source may hold credentials
        if _read_entry(name) != content:
            write_atomically(directory / name, content.encode(errors="surrogateescape"))
    except OSError as error:
        _warn_unwritable(directory, error.strerror)


@cache
def _warn_unwritable(directory: Path, cause: str) -> None:
    logger.warning(
        "Cannot save the environment's source in %s (%s), so `gaesweep evaluate` will need its "
        "files unchanged. Set XDG_DATA_HOME to a writable directory.",
        directory,
        cause,
    )
