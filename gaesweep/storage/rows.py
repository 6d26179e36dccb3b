"""Conversion between `RunRecord` and the text of a row of runs.csv."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache

from gaesweep.config.columns import LEADING, METRICS, SCORES, TRAILING, select_setting_columns
from gaesweep.config.ids import NUMBER, format_setting
from gaesweep.config.keys import canonicalize_setting
from gaesweep.storage.records import RunRecord, RunStatus

type Row = dict[str, str]

REQUIRED_COLUMNS = (*LEADING, "steps", "status")
INTEGER_COLUMNS = ("seed", "steps", "n_envs", "numerics")
FLOAT_COLUMNS = ("gamma", "gae_lambda", "value_lambda", *SCORES, "seconds")
_FIRST_SETTINGS = ("value_lambda", "steps", "n_envs", "normalize", "frame_stack")

_canonicalize_setting = lru_cache(maxsize=4096)(canonicalize_setting)


def serialize_record(record: RunRecord) -> Row:
    """Return the text of each column of `record`."""
    scores = record.scores
    return {
        "run_id": record.run_id,
        "seed": str(record.seed),
        **record.settings,
        "status": record.status.value,
        **{name: format_setting(scores[name]) if name in scores else "" for name in SCORES},
        "versions": " ".join(
            f"{name}=={version}" if version else name for name, version in record.versions.items()
        ),
        "error": record.error,
        "seconds": "" if record.seconds is None else format_setting(record.seconds),
        **record.extra_columns,
    }


def deserialize_record(row: Mapping[str, str]) -> RunRecord:
    """Return the record of `row`, with each setting in its canonical spelling.

    Raises ValueError with a message of the form "expected X in column Y, got Z".
    """
    setting_columns, extra_columns = _classify_columns(tuple(row))
    for column in REQUIRED_COLUMNS:
        if not row.get(column):
            raise _make_value_error("a value", column, "")
    try:
        status = RunStatus(row["status"].lower())
    except ValueError:
        raise _make_value_error(" or ".join(RunStatus), "status", row["status"]) from None
    settings = {column: _canonicalize_setting(column, row[column]) for column in setting_columns}
    numbers = {
        column: _parse_number(column, text)
        for column in (*INTEGER_COLUMNS, *FLOAT_COLUMNS)
        if (text := settings.get(column, row.get(column)))
    }
    record = RunRecord(
        run_id=row["run_id"],
        seed=int(numbers["seed"]),
        settings=settings,
        status=status,
        scores={name: numbers[name] for name in SCORES if name in numbers},
        extra_columns={column: row[column] for column in extra_columns},
        versions=_parse_versions(row.get("versions", "")),
        error=row.get("error", ""),
        seconds=numbers.get("seconds"),
    )
    for metric in METRICS if status is RunStatus.DONE else ():
        # Another tool's logs need not contain an evaluation.
        if metric not in numbers and not (metric == "eval_return" and record.is_imported):
            raise _make_value_error("a number", metric, "")
    return record


def list_columns(records: Iterable[RunRecord]) -> list[str]:
    """Return the columns of runs.csv for `records`, in order. Extra columns come last."""
    settings: Row = {}
    extra_columns: Row = {}
    for record in records:
        settings |= record.settings
        extra_columns |= record.extra_columns
    first = [name for name in _FIRST_SETTINGS if name in settings or not settings]
    env = sorted(name for name in settings if name.startswith("env."))
    others = [name for name in settings if name not in TRAILING]
    return list(dict.fromkeys([*LEADING, *first, *env, *others, *TRAILING, *extra_columns]))


@lru_cache(maxsize=64)
def _classify_columns(columns: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Return the setting columns and the extra columns."""
    settings = select_setting_columns(columns)
    built_in = {*LEADING, *TRAILING, *settings}
    return settings, [column for column in columns if column not in built_in]


@lru_cache(maxsize=64)
def _parse_versions(text: str) -> dict[str, str]:
    return dict(pair.partition("==")[::2] for pair in text.split())


def _parse_number(column: str, text: str) -> float:
    if not (NUMBER.fullmatch(text) and math.isfinite(value := float(text))):
        raise _make_value_error("a finite number", column, text)
    if column in INTEGER_COLUMNS and not (value.is_integer() and 0 <= value < 2**53):
        raise _make_value_error("an integer >= 0", column, text)
    if column in ("gamma", "gae_lambda") and not 0 <= value <= 1:
        raise _make_value_error("a number from 0 to 1", column, text)
    return value


def _make_value_error(expected: str, column: str, text: str) -> ValueError:
    actual = repr(text[:100]) if text else "an empty cell"
    return ValueError(f"expected {expected} in column {column}, got {actual}")
