"""Building the `runs` and `curves` DataFrames from records."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from gaesweep.config.columns import (
    CURVE_COLUMNS,
    select_group_columns,
    select_setting_columns,
)
from gaesweep.config.ids import compute_cell_id, parse_setting
from gaesweep.storage.manifest import Manifest
from gaesweep.storage.records import IMPORTED_ENGINE_PREFIX, RunRecord
from gaesweep.storage.rows import FLOAT_COLUMNS, INTEGER_COLUMNS, list_columns, serialize_record
from gaesweep.storage.supersession import mark_outdated_numerics, mark_replaced_sources
from gaesweep.storage.tables import MISSING_NUMBERS

type Curve = Mapping[str, Sequence[float]]

_TEXT_COLUMNS = ("run_id", "env", "status", "versions", "error")


def build_runs_frame(records: Sequence[RunRecord], manifest: Manifest | None) -> pd.DataFrame:
    """Return a row per record, with the columns of runs.csv and `cell`, `group` and `superseded`.

    An extra column has a float dtype if each of its cells is a number, a Boolean or empty.

    Args:
        records: The runs, current ones last if there is no manifest.
        manifest: The sweep's manifest, which says which sources are current.
    """
    columns = list_columns(records)
    settings = select_setting_columns(columns)
    rows = list(map(serialize_record, records))
    texts = {column: [row.get(column, "") for row in rows] for column in columns}
    runs = pd.DataFrame(
        {column: _parse_column(column, texts[column], column in settings) for column in columns}
    )
    is_outdated = mark_outdated_numerics(records)
    # Runs of an older `numerics` leave their group, so that they never compete with current ones.
    group_texts = {column: texts[column] for column in select_group_columns(columns)}
    group_texts["numerics"] = [
        text if outdated else ""
        for text, outdated in zip(texts["numerics"], is_outdated, strict=True)
    ]
    return runs.assign(
        cell=_compute_ids({column: texts[column] for column in settings}, "c"),
        group=_compute_ids(group_texts, "g"),
        superseded=is_outdated | mark_replaced_sources(records, manifest),
    )


def build_curves_frame(curves: Mapping[str, Curve]) -> pd.DataFrame:
    """Return the rows of curves.csv for `curves`, which maps a run id to its values by column."""
    names = [*CURVE_COLUMNS[1:], *(name for curve in curves.values() for name in curve)]
    columns: dict[str, list[float]] = {name: [] for name in names}
    run_ids = []
    for run_id, curve in curves.items():
        point_count = len(curve.get("step", ()))
        run_ids += [run_id] * point_count
        for name, values in columns.items():
            values.extend(curve.get(name, [np.nan] * point_count))
    frame = pd.DataFrame(columns, dtype=float).astype({"step": int})
    frame.insert(0, "run_id", pd.Series(run_ids, dtype=str))
    return frame


def mark_imported_runs(runs: pd.DataFrame) -> pd.Series:
    """Return, for each row of `runs`, whether it was read from another tool's logs."""
    return runs["engine"].map(str).str.startswith(IMPORTED_ENGINE_PREFIX).astype(bool)


def _parse_column(column: str, texts: list[str], is_setting: bool) -> pd.Series:
    if column in _TEXT_COLUMNS:
        return _make_text_series(texts)
    missing = ("",) if is_setting else MISSING_NUMBERS
    parsed = {text: np.nan if text in missing else parse_setting(text) for text in set(texts)}
    values = [parsed[text] for text in texts]
    if column in INTEGER_COLUMNS and "" not in parsed:
        return pd.Series(values, dtype=int)
    if is_setting and column not in (*INTEGER_COLUMNS, *FLOAT_COLUMNS):
        return pd.Series(values, dtype=object).infer_objects()
    if any(isinstance(value, str) for value in parsed.values()):
        return _make_text_series(texts)
    return pd.Series(values, dtype=float)


def _make_text_series(texts: Iterable[str]) -> pd.Series:
    return pd.Series([text or None for text in texts], dtype=str)


def _compute_ids(texts: Mapping[str, list[str]], prefix: str) -> pd.Series:
    """Return the id of each row of `texts`, which holds the cells by column."""
    rows = list(zip(*texts.values(), strict=True))
    ids = {row: compute_cell_id(dict(zip(texts, row, strict=True)), prefix) for row in set(rows)}
    return pd.Series([ids[row] for row in rows], dtype=str)
