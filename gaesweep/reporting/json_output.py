"""The JSON that `--json` prints. The keys here are the format; docs/reports.md lists them."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gaesweep.analysis.aggregate import AggregateMetrics
from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.groups import GroupComparison
from gaesweep.analysis.interactions import Interaction
from gaesweep.analysis.results import Results
from gaesweep.reporting.advice import list_next_steps
from gaesweep.reporting.methods import describe_methods
from gaesweep.reporting.sb3_defaults import find_non_default_keys

type JsonObject = dict[str, Any]


def format_json(results: Results, interactions: Sequence[Interaction] = ()) -> str:
    """Return `results` and the `interactions` as strict JSON, with null for a missing value."""
    options = results.options
    steps = list_next_steps(results, results.sweep_directory)
    document = {
        "metric": options.metric,
        "minimize": options.minimize,
        "confidence": options.confidence,
        "only": list(options.only),
        "missing_runs": results.missing.total(),
        "groups": [_serialize_group(results, comparison) for comparison in results.comparisons],
        "across": results.aggregate and _serialize_aggregate(results.aggregate),
        "by": list(map(_serialize_interaction, interactions)),
        "next": [{"text": step.text, "commands": step.commands} for step in steps],
        "methods": describe_methods(results),
    }
    return json.dumps(_convert_values(document), indent=2, allow_nan=False)


def _serialize_group(results: Results, comparison: GroupComparison) -> JsonObject:
    settings = comparison.recommended.settings if comparison.recommended else {}
    tradeoff = results.find_tradeoff(comparison)
    return {
        "name": comparison.name,
        "recommended": _serialize_cell(comparison, comparison.recommended),
        "differs_from_sb3": {key: settings[key] for key in find_non_default_keys(settings)},
        "tradeoff": tradeoff
        and {
            "metric": tradeoff.other.options.metric,
            "recommended": _serialize_cell(tradeoff.other, tradeoff.preferred),
            "both": _serialize_cell(comparison, tradeoff.both),
        },
        "superseded": comparison.superseded,
        "partial": results.is_partial(comparison),
        "judged": comparison.judged,
        "provisional": comparison.provisional,
        "learned": comparison.learned,
        "no_update": comparison.no_update,
        "baseline": comparison.baseline,
        "margin": comparison.reported_margin,
        "best": _serialize_cell(comparison, comparison.best),
        "edges": [
            {"key": e.key, "side": e.side, "extendable": e.extendable, "whole_grid": e.whole_grid}
            for e in comparison.edges
        ],
        "seeds_needed": comparison.seeds_needed,
        "cells": [_serialize_cell(comparison, cell) for cell in comparison.cells],
    }


def _serialize_cell(comparison: GroupComparison, cell: CellSummary | None) -> JsonObject | None:
    return comparison.make_row(cell) if cell else None


def _serialize_aggregate(aggregate: AggregateMetrics) -> JsonObject:
    return {
        "environments": aggregate.environments,
        "left_out": aggregate.left_out,
        "keys": aggregate.keys,
        "recommended": aggregate.best.to_row(),
        "rows": [row.to_row() for row in aggregate.rows],
        "reference": aggregate.reference.to_row(),
    }


def _serialize_interaction(interaction: Interaction) -> JsonObject:
    return {
        "name": interaction.name,
        "key": interaction.key,
        "shifts": interaction.shifts,
        "values": [
            {
                "value": level.cells[0].settings.get(interaction.key),
                "recommended": _serialize_cell(level, level.recommended),
                "cells": [_serialize_cell(level, cell) for cell in level.cells],
            }
            for level in interaction.levels
        ],
    }


def _convert_values(value: Any) -> Any:
    """Replace NumPy scalars by Python's, and non-finite numbers by None, throughout `value`."""
    match value:
        case dict():
            return {key: _convert_values(item) for key, item in value.items()}
        case list():
            return list(map(_convert_values, value))
        case np.generic():
            return _convert_values(value.item())
        case float() if not math.isfinite(value):
            return None
    return value
