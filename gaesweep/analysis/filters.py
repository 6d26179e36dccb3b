"""Selecting cells with `--only KEY=A,B`."""

import re
from collections.abc import Iterable

import pandas as pd

from gaesweep.analysis.settings import UNSET, format_value
from gaesweep.config.columns import select_setting_columns
from gaesweep.config.keys import normalize_key
from gaesweep.errors import InputError

# The commas between values, not those inside [64,64] or {pi:[64],vf:[64]}.
_SEPARATOR = re.compile(r",(?![^\[]*\])(?![^{]*\})")
_MAX_LISTED_VALUES = 20


def parse_filter(text: str) -> tuple[str, list[str]]:
    """Split `text`, such as "λ=0.9,0.95", into its canonical key and its values."""
    key, _, values = text.partition("=")
    if not key.strip() or not values.strip():
        raise InputError(f"only: write {text!r} as KEY=VALUE or KEY=A,B, such as gamma=0.99")
    return normalize_key(key.strip()), [value.strip() for value in _SEPARATOR.split(values)]


def filter_runs(runs: pd.DataFrame, only: Iterable[str]) -> pd.DataFrame:
    """The rows of `runs` that pass every filter in `only`, such as "gamma=0.99"."""
    only = list(only)
    keys = select_setting_columns(runs.columns)
    selected = pd.Series(True, runs.index)
    for key, values in map(parse_filter, only):
        if key not in keys:
            raise InputError(f"only: this sweep has no setting {key!r}; it has {', '.join(keys)}")
        present = runs[key].astype(object).map(format_value)
        normalized = present.map(_normalize_value)
        for value in values:
            if not (normalized == _normalize_value(value)).any():
                choices = ", ".join(present.unique()[:_MAX_LISTED_VALUES])
                raise InputError(f"only: no cell has {key}={value}; the values are {choices}")
        selected &= normalized.isin([_normalize_value(value) for value in values])
    if not selected.any():
        raise InputError(f"only: no cell has all of {' '.join(only)}; drop one of them")
    return runs[selected]


def _normalize_value(text: str) -> str:
    """One spelling for 1e5 and 100000, for True and true, and for [64, 64] and [64,64]."""
    if text.lower() in ("true", "false"):
        return text.lower()
    try:
        return repr(float(text))
    except ValueError:
        return UNSET if text == "null" else text.replace(", ", ",")
