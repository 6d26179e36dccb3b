"""The stored cells that compete with a command's cells, and so may need seeds too."""

import json
from dataclasses import replace
from typing import Any

from gaesweep.config.columns import select_group_columns
from gaesweep.config.ids import parse_setting
from gaesweep.config.schema import validate_setting
from gaesweep.config.settings import Cell
from gaesweep.storage.reading import Tables

type GroupKey = frozenset[tuple[str, str]]


def get_group_key(columns: dict[str, str]) -> GroupKey:
    """Return the settings among a cell's `columns` that its competitors share."""
    return frozenset((key, columns[key]) for key in select_group_columns(columns) if columns[key])


def list_competitors(cells: list[Cell], tables: Tables) -> list[Cell]:
    """Return the other trainable cells in `tables` that the report compares with `cells`.

    A group has none if its `cells` are a part of an earlier command's: the user has narrowed it.
    """
    groups: dict[GroupKey, dict[str, Cell]] = {}
    for cell in cells:
        groups.setdefault(get_group_key(cell.columns), {})[cell.id] = cell
    stored = dict(zip(tables.runs["cell"], tables.records, strict=True))
    competitors: dict[GroupKey, dict[str, Cell]] = {key: {} for key in groups}
    for cell_id, record in stored.items():
        group = groups.get(key := get_group_key(record.settings))
        if group and cell_id not in group:
            template = next(iter(group.values()))
            if record.numerics == template.numerics:  # neither superseded nor imported
                rebuilt = _rebuild_cell(template, record.settings)
                if rebuilt is not None and rebuilt.id == cell_id:
                    competitors[key][cell_id] = rebuilt

    commands = (
        [set(command.cells) for command in tables.manifest.commands] if tables.manifest else []
    )
    return [
        cell
        for key, others in competitors.items()
        if not any(ids >= groups[key].keys() and not ids.isdisjoint(others) for ids in commands)
        for cell in others.values()
    ]


def _rebuild_cell(template: Cell, columns: dict[str, str]) -> Cell | None:
    """Return `template` with the settings in `columns`; None if an edited row has invalid ones."""
    own: dict[str, Any] = {}
    ppo: dict[str, Any] = {}
    try:
        for key, template_text in template.columns.items():
            if (text := columns.get(key, "")) != template_text:
                value = json.loads(text) if text.startswith(("[", "{")) else parse_setting(text)
                if key != "engine":  # the schema does not know the resolved engines
                    value = validate_setting(key, value if text else None)
                (ppo if key.startswith("ppo.") else own)[key.removeprefix("ppo.")] = value
    except ValueError:
        return None
    return replace(template, ppo=replace(template.ppo, **ppo), **own)
