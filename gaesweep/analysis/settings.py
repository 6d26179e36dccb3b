"""Formatting, sorting and grouping by settings."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

type Settings = Mapping[str, Any]  # values by column of runs.csv; NaN or absent if unset

GRID = ("gamma", "gae_lambda")
UNSET = "unset"
_SYMBOLS = {"gamma": "γ", "gae_lambda": "λ"}


class HasSettings(Protocol):
    @property
    def settings(self) -> Settings: ...


def get_symbol(key: str) -> str:
    """γ or λ for those two keys, else `key` itself."""
    return _SYMBOLS.get(key, key)


def format_value(value: Any) -> str:
    """A setting's value as a user would type it. Different values give different text."""
    if pd.isna(value):
        return UNSET
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return str(value)


def describe_settings(settings: Settings, keys: Iterable[str]) -> str:
    """The values of `keys` in `settings`, such as "γ=0.99, λ=0.95"."""
    return ", ".join(f"{get_symbol(key)}={format_value(settings.get(key))}" for key in keys)


def make_settings_key(settings: Settings, keys: Iterable[str]) -> tuple[str, ...]:
    """A dictionary key for the values of `keys` in `settings`, in which unset equals unset."""
    return tuple(format_value(settings.get(key)) for key in keys)


def group_by_settings[T: HasSettings](items: Iterable[T], keys: Iterable[str]) -> list[list[T]]:
    """Partition `items` into lists that agree on `keys`, in order of first appearance."""
    keys = list(keys)
    groups: dict[tuple[str, ...], list[T]] = {}
    for item in items:
        groups.setdefault(make_settings_key(item.settings, keys), []).append(item)
    return list(groups.values())


def sort_by_settings[T: HasSettings](items: Iterable[T], keys: Iterable[str]) -> list[T]:
    """Sort `items` by `keys`: unset first, then numbers by size, then text."""
    keys = list(keys)
    return sorted(items, key=lambda item: [_make_sort_key(item.settings.get(k)) for k in keys])


def find_varying_keys(items: Iterable[HasSettings], keys: Iterable[str]) -> list[str]:
    """Those of `keys` that have more than one value among `items`."""
    items = list(items)
    return [key for key in keys if len(list_values(items, key)) > 1]


def list_values(items: Iterable[HasSettings], key: str) -> list[str]:
    """The distinct values of `key` among `items`, sorted and formatted."""
    return format_distinct_values(item.settings.get(key) for item in items)


def format_distinct_values(values: Iterable[Any]) -> list[str]:
    """The distinct `values` of one setting, sorted and formatted."""
    return list(dict.fromkeys(map(format_value, sorted(set(values), key=_make_sort_key))))


def is_number(value: Any) -> bool:
    """Whether `value` is a finite number and not a bool."""
    return (
        isinstance(value, float | int | np.number)
        and not isinstance(value, bool)
        and math.isfinite(value)
    )


def _make_sort_key(value: Any) -> tuple[int, float, str]:
    if is_number(value):
        return 1, value, ""
    return (0, 0, "") if pd.isna(value) else (2, 0, format_value(value))
