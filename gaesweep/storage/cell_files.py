"""models/CELL.yaml: a cell's settings, and the hashes by which its source is found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gaesweep.config.settings import Cell
from gaesweep.envs.source import Module, Quirk, Source
from gaesweep.storage.errors import CorruptFileError


@dataclass(frozen=True)
class SourceReference:
    """A `Source` without its text and paths, which `snapshot_key` finds in the snapshot store."""

    code_id: str | None
    data_id: str | None
    namespace: str
    quirks: frozenset[Quirk]
    snapshot_key: str | None


def format_cell_file(cell: Cell, source: Source, snapshot_key: str | None) -> str:
    """Return the text of the file for `cell`, whose `source` was saved under `snapshot_key`."""
    reference = {
        "code": source.code_id,
        "data": source.data_id,
        "namespace": source.namespace,
        "quirks": sorted(map(str, source.quirks)),
        "snapshot": snapshot_key,
    }
    # JSON would turn the integer keys of an argument into strings.
    return yaml.safe_dump({"cell": cell.to_dict(), "source": reference})


def read_cell_file(path: Path) -> tuple[Cell, Source | SourceReference]:
    """Return the cell stored at `path`, and its source: whole in format 1, else a reference."""
    try:
        content = yaml.safe_load(path.read_bytes())
        cell_fields, source = content["cell"], _deserialize_source(content["source"])
        return Cell.from_dict(cell_fields), source
    except yaml.YAMLError, AttributeError, KeyError, TypeError:
        raise CorruptFileError(
            path,
            "expected the cell and source that gaesweep writes",
            "Restore it from a backup, or train the cell again with a new --out",
        ) from None


def _deserialize_source(fields: dict[str, Any]) -> Source | SourceReference:
    if "modules" not in fields:
        quirks = frozenset(Quirk[name.upper()] for name in fields["quirks"])
        return SourceReference(
            fields["code"], fields["data"], fields["namespace"], quirks, fields["snapshot"]
        )
    modules = {
        name: Module(module["path"], module["text"]) for name, module in fields["modules"].items()
    }
    return Source(modules, fields["files"], fields["roots"])
