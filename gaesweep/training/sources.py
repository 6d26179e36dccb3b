"""Finding the source with which a stored cell was trained."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gaesweep.config.paths import strip_directory
from gaesweep.config.settings import EnvConfig
from gaesweep.envs.data_files import find_changed_file, locate_data_files
from gaesweep.envs.definitions import collect_definitions
from gaesweep.envs.probe import probe_env
from gaesweep.envs.snapshot import complete_snapshot, create_snapshot
from gaesweep.envs.snapshot_store import load_snapshot
from gaesweep.envs.source import Source
from gaesweep.errors import InputError
from gaesweep.files import get_data_directory
from gaesweep.storage.cell_files import SourceReference
from gaesweep.storage.data_records import read_data_files


def restore_source(sweep_directory: Path, config: EnvConfig, reference: SourceReference) -> Source:
    """Return the saved snapshot of a cell's source, or else the working files if they match.

    Args:
        sweep_directory: The sweep.
        config: The cell's environment.
        reference: What the cell's file says of its source.
    """
    problem = (
        f"{get_data_directory()} has no snapshot of its source, and the files here are not the "
        "version that was trained. Run this command where the sweep was started, with that "
        "version of the files or of the notebook's definition, or run the sweep again"
    )
    for candidate in _list_candidates(config, reference):
        source = replace(
            candidate,
            namespace=reference.namespace,
            data_id=reference.data_id,
            quirks=reference.quirks,
        )
        if source.code_id != reference.code_id:
            continue
        source = replace(source, data_files=read_data_files(sweep_directory, config, source))
        if (path := find_changed_file(locate_data_files(source))) is None:
            return source
        problem = (
            f"its data file {path} is missing or has changed since training. Restore that file, "
            "or run the sweep again to train on the current one"
        )
    raise InputError(f"Cannot rebuild {config}: {problem}.")


def _list_candidates(config: EnvConfig, reference: SourceReference) -> Iterator[Source]:
    if reference.code_id is None and reference.data_id is None:
        yield Source()
    if reference.snapshot_key and (snapshot := load_snapshot(reference.snapshot_key)):
        yield snapshot
    # A recipient has the files beside them, wherever the author had them.
    for candidate in (config, _strip_directories(config)):
        try:
            definitions = collect_definitions(candidate.targets, {}, _has_builtin_entry_point)
            draft = create_snapshot(candidate.targets, definitions)
            source = complete_snapshot(candidate.targets, draft, probe_env(candidate, draft))
        except Exception:  # the working files may be in any state, and are then no match
            continue
        modules = [source.files.get(target.rpartition(":")[0]) for target in candidate.targets]
        locations = [target.rpartition(":")[0] for target in config.targets]
        files = {key: name for key, name in zip(locations, modules, strict=True) if name}
        yield replace(source, files=files)


def _strip_directories(config: EnvConfig) -> EnvConfig:
    wrappers = [{**item, "_target_": strip_directory(item["_target_"])} for item in config.wrappers]
    return replace(config, id=strip_directory(config.id), wrappers=wrappers)


def _has_builtin_entry_point(spec: Any) -> bool:
    return str(spec.entry_point).startswith("gymnasium.")
