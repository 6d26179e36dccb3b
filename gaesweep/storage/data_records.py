"""data_files/*.json: the hash of every data file that the runs of one source have read.

A run can read a file that the probe did not, after its cell's id was fixed. So the id covers the
files known at first, and a later command keeps it only while the whole record still matches.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gaesweep.config.ids import compute_digest
from gaesweep.config.placeholders import redact_text
from gaesweep.config.settings import EnvConfig
from gaesweep.config.trees import list_leaves
from gaesweep.envs import data_files
from gaesweep.envs.snapshot_store import load_path, save_path
from gaesweep.envs.source import OUTPUT, DataFile, Source, compute_data_id
from gaesweep.files import write_atomically
from gaesweep.storage.directory import DATA_FILES
from gaesweep.storage.errors import CorruptFileError

_NO_DATA_ID = "none"
_SECRET = "secret:"


def resolve_data_files(sweep_directory: Path, config: EnvConfig, source: Source) -> Source:
    """Return `source` with the data id and files under which its runs belong in this sweep.

    Args:
        sweep_directory: The sweep, which need not exist.
        config: The environment's settings.
        source: Its snapshot, with the data files that the probe found.
    """
    probed = source.data_files
    inputs = {reference for reference, file in probed.items() if file.digest != OUTPUT}
    current = dict(probed)
    inherited: dict[str, DataFile] = {}
    for path in sorted((sweep_directory / DATA_FILES).glob(f"{_get_key(config, source)}-*.json")):
        recorded, is_match = _read_record(path, config, source), True
        for reference, file in recorded.items():
            if file.digest != OUTPUT:
                if reference not in current:
                    current[reference] = data_files.inspect_data_file(file.path)
                is_match &= current[reference].digest == file.digest
                recorded[reference] = replace(current[reference], is_late=file.is_late)
        if is_match and inputs <= recorded.keys():
            data_id = path.stem.partition("-")[2]
            return replace(
                source,
                data_files=probed | recorded,
                data_id=None if data_id == _NO_DATA_ID else data_id,
            )
        inherited |= {reference: file for reference, file in recorded.items() if file.is_late}
    files = probed | inherited
    return replace(source, data_files=files, data_id=compute_data_id(files.values()))


def record_data_files(
    sweep_directory: Path, config: EnvConfig, source: Source, found: Mapping[str, DataFile]
) -> str | None:
    """Add the files that a run `found` to the record of `source`.

    Returns:
        The path of a file that an earlier run read with other content. Nothing is added then.
    """
    if not (source.data_files or found):
        return None
    path = _get_record_path(sweep_directory, config, source)
    recorded = _read_record(path, config, source) if path.exists() else {}
    files = {key: file for key, file in recorded.items() if file.is_late}
    files = source.data_files | files
    for reference, file in found.items():
        earlier = files.get(reference, file)
        if OUTPUT not in (earlier.digest, file.digest) and earlier.digest != file.digest:
            return file.path
        if earlier is file or earlier.digest != OUTPUT:
            files[reference] = file
    if _format_record(files) != _format_record(recorded):
        names = _choose_stored_names(files, config)
        for reference, file in files.items():
            if names[reference] != reference:
                save_path(names[reference], reference)
            if reference.startswith(data_files.EXTERNAL) and file.digest != OUTPUT:
                save_path(reference, file.path)
        write_atomically(path, _format_record({names[key]: file for key, file in files.items()}))
    return None


def read_data_files(
    sweep_directory: Path, config: EnvConfig, source: Source
) -> dict[str, DataFile]:
    """Return, by reference, every file that the runs of `source` have read, as it was then."""
    path = _get_record_path(sweep_directory, config, source)
    return _read_record(path, config, source) if source.data_id or path.exists() else {}


def _get_key(config: EnvConfig, source: Source) -> str:
    return compute_digest(f"{source.code_id} {sorted(config.columns.items())}", "e")


def _get_record_path(sweep_directory: Path, config: EnvConfig, source: Source) -> Path:
    name = f"{_get_key(config, source)}-{source.data_id or _NO_DATA_ID}.json"
    return sweep_directory / DATA_FILES / name


def _choose_stored_names(files: Mapping[str, DataFile], config: EnvConfig) -> dict[str, str]:
    """Return the name by which to store each reference: its hash, if it holds a secret."""
    secrets = [placeholder for placeholder in config.placeholders.values() if placeholder.variables]
    paths = tuple(
        os.path.abspath(os.path.expanduser(leaf)) + os.sep
        for secret in secrets
        for leaf in list_leaves(secret.value)
        if isinstance(leaf, str) and leaf
    )
    return {
        reference: _hash_reference(reference)
        if (file.path + os.sep).startswith(paths) or redact_text(reference, secrets) != reference
        else reference
        for reference, file in files.items()
    }


def _hash_reference(reference: str) -> str:
    return reference if reference.startswith(_SECRET) else compute_digest(reference, _SECRET)


def _format_record(files: Mapping[str, DataFile]) -> str:
    content = {
        section: {key: file.digest for key, file in files.items() if file.is_late == is_late}
        for section, is_late in (("probe", False), ("runs", True))
    }
    return json.dumps(content, indent=1, sort_keys=True)


def _read_record(path: Path, config: EnvConfig, source: Source) -> dict[str, DataFile]:
    hashed = {_hash_reference(key): key for key in source.data_files if config.placeholders}
    files = {}
    try:
        content = json.loads(path.read_bytes())
        for section in ("probe", "runs"):
            for reference, digest in content[section].items():
                if reference.startswith(_SECRET):
                    reference = hashed.get(reference) or load_path(reference) or reference
                location = _locate_file(reference, source)
                files[reference] = DataFile(location, digest, is_late=section == "runs")
    except FileNotFoundError, ValueError, KeyError, TypeError, AttributeError:
        raise CorruptFileError(
            path,
            "expected the hashes of the environment's data files",
            "Restore it from a backup, or train again with a new --out",
        ) from None
    return {
        reference: file
        for reference, file in files.items()
        if not data_files.is_excluded(file.path, config)
    }


def _locate_file(reference: str, source: Source) -> str:
    if reference in source.data_files:
        return source.data_files[reference].path
    if reference.startswith(data_files.EXTERNAL):
        return load_path(reference) or reference
    return os.path.abspath(source.base_directory / reference)
