"""sweep.yaml: the format version, the package versions and the commands that were run."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from gaesweep.config.ids import format_run_id, split_run_id
from gaesweep.errors import InputError
from gaesweep.storage.errors import CorruptFileError
from gaesweep.storage.migrations import FORMAT, migrate_manifest
from gaesweep.storage.origins import Origin

_CELL_ID = re.compile(r"c[0-9a-f]{12}")


@dataclass(frozen=True)
class Command:
    """One `gaesweep run`.

    Attributes:
        overrides: Its `KEY=VALUES` arguments, those of a configuration file included.
        settings: The value of each setting, or the list of its values if it is an axis.
        seeds: The seeds that every cell must have. Under `seeds=auto`, the initial ones.
        cells: The ids of its cells.
        options: The other arguments that a command to continue it needs.
        origins: The sources of its environments.
        auto_finished: Whether `seeds=auto` needs no more runs. None for fixed seeds.
        round_run_ids: The runs of the `seeds=auto` round that is in progress.
        versions: The library versions of its runs, where their rows lack them (format 1).
    """

    overrides: list[str]
    settings: dict[str, Any]
    seeds: list[int]
    cells: list[str]
    options: list[str] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    auto_finished: bool | None = None
    round_run_ids: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)

    def format_command_line(
        self, out: str | Path | None = None, seeds: int | str | None = None
    ) -> str:
        """Return the command, quoted for a shell.

        Args:
            out: The sweep directory. If given, `--out` and the recorded options are included.
            seeds: A value that replaces the recorded `seeds`.
        """
        arguments = list(self.overrides)
        if seeds is not None:
            arguments = [argument for argument in arguments if not argument.startswith("seeds=")]
            arguments.append(f"seeds={seeds}")
        if out is not None:
            arguments += ["--out", str(out), *self.options]
        return shlex.join(["gaesweep", "run", *arguments])

    def list_run_ids(self) -> list[str]:
        """Return the ids of the runs that are requested for `cells`."""
        cells = set(self.cells)
        run_ids = [format_run_id(cell, seed) for seed in self.seeds for cell in self.cells]
        run_ids += [run_id for run_id in self.round_run_ids if split_run_id(run_id)[0] in cells]
        return list(dict.fromkeys(run_ids))


@dataclass(frozen=True)
class Manifest:
    """The package `versions` of the latest command, and the `commands`, oldest first."""

    versions: dict[str, str]
    commands: list[Command]

    def list_current_origins(self) -> list[Origin]:
        """Return the origins that no later command has replaced."""
        current: list[Origin] = []
        for command in self.commands:
            current = [
                old for old in current if not any(new.replaces(old) for new in command.origins)
            ]
            current += command.origins
        return current

    def to_yaml(self) -> str:
        """Return the text of sweep.yaml."""
        commands = list(map(_serialize_command, self.commands))
        content = {"format": FORMAT, "versions": self.versions, "commands": commands}
        return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None)


def read_manifest(path: Path) -> Manifest:
    """Return the manifest at `path`, which may have any format up to the current one."""
    try:
        content = yaml.safe_load(path.read_bytes())
        if (version := content["format"]) <= FORMAT:
            content = migrate_manifest(content)
            commands = list(map(_deserialize_command, content["commands"]))
            return Manifest(_deserialize_versions(content["versions"]), commands)
    except yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError:
        raise CorruptFileError(
            path,
            "expected the format, versions and commands that gaesweep writes",
            "Restore it from a backup, or delete it: the tables hold every finished run",
        ) from None
    raise InputError(
        f"{path} has format {version}, and this version reads up to {FORMAT}: upgrade gaesweep."
    )


def _serialize_command(command: Command) -> dict[str, Any]:
    # Ids are joined into one string: as a list, 100,000 of them would take seconds to parse.
    fields = {
        "overrides": command.overrides,
        "settings": command.settings,
        "seeds": " ".join(map(str, command.seeds)),
        "cells": " ".join(command.cells),
        "options": command.options,
        "origins": list(map(_serialize_origin, command.origins)),
    }
    optional = {
        "auto_finished": command.auto_finished,
        "round_run_ids": " ".join(command.round_run_ids) or None,
        "versions": dict(command.versions) or None,
    }
    return fields | {key: value for key, value in optional.items() if value is not None}


def _deserialize_command(fields: dict[str, Any]) -> Command:
    cells = fields["cells"].split()
    if not all(map(_CELL_ID.fullmatch, cells)):
        raise ValueError(cells)
    return Command(
        overrides=list(map(str, fields["overrides"])),
        settings=dict(fields["settings"]),
        seeds=[int(seed) for seed in str(fields["seeds"]).split()],
        cells=cells,
        options=list(map(str, fields.get("options", []))),
        origins=list(map(_deserialize_origin, fields.get("origins", []))),
        auto_finished=fields.get("auto_finished"),
        round_run_ids=[
            format_run_id(*split_run_id(run_id))
            for run_id in fields.get("round_run_ids", "").split()
        ],
        versions=_deserialize_versions(fields.get("versions", {})),
    )


def _serialize_origin(origin: Origin) -> dict[str, Any]:
    return {
        "env": origin.env,
        "wrappers": origin.wrappers,
        "source": origin.source,
        "places": [origin.display_path],
        "path_digests": origin.path_digests,
        "variants": " ".join(origin.variants),
        "cells": " ".join(origin.cells),
    }


def _deserialize_origin(fields: dict[str, Any]) -> Origin:
    return Origin(
        env=fields["env"],
        wrappers=fields["wrappers"],
        source=fields["source"],
        display_path=fields["places"][0],
        path_digests=list(fields["path_digests"]),
        cells=fields["cells"].split(),
        variants=fields.get("variants", "").split(),
    )


def _deserialize_versions(versions: dict[str, Any]) -> dict[str, str]:
    return {str(name): str(version) for name, version in versions.items()}
