"""A mapping of settings, from YAML or from Python, as overrides."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

from gaesweep.config.grammar import Unquoted, format_value
from gaesweep.config.hydra_keys import PARAMS_PREFIX
from gaesweep.config.keys import (
    KWARG_PREFIX,
    SECTIONS,
    SET_KEYS,
    is_argument_key,
    is_known_key,
    normalize_key,
)
from gaesweep.config.trees import list_leaves, map_leaves
from gaesweep.config.values import MAX_RUNS, check_length, make_size_error
from gaesweep.errors import InputError

_FUNCTION = re.compile(r"(choice|range|glob|interval|sort|shuffle|tag|int|float|str|bool)\(.*\)")
_COMMA_LIST = re.compile(r"[\w./:+-]+(\s*,\s*[\w./:+-]+)+")


def is_sweep_text(text: str) -> bool:
    """Return whether `text` is one of Hydra's functions, or words separated by commas."""
    return bool(_FUNCTION.fullmatch(text) or _COMMA_LIST.fullmatch(text))


def format_overrides(settings: Mapping[Any, Any], prefix: str = "") -> Iterator[str]:
    """Yield `KEY=VALUES` for each of `settings`, whose keys are nested or dotted.

    A list is an axis, unless the key takes a list as its value.

    Args:
        settings: The values by key.
        prefix: The section that `settings` is in, with a final dot.
    """
    for name, value in settings.items():
        key = f"{prefix}{name}"
        is_hydra_section = key.partition(".")[0] == "hydra" and isinstance(value, dict)
        if is_hydra_section or (key in SECTIONS and isinstance(value, dict)):
            yield from format_overrides(value, f"{key}.")
        elif key not in SECTIONS or value is not None:
            yield f"{key}={_format_axis(normalize_key(key.removeprefix(PARAMS_PREFIX)), value)}"


def _format_axis(key: str, value: Any) -> str:
    is_argument = key.startswith(KWARG_PREFIX) or not (is_known_key(key) or key in SECTIONS)
    if isinstance(value, str) and is_sweep_text(value):
        if isinstance(value, Unquoted) or not is_argument:
            return value
    elif isinstance(value, tuple) and not is_argument:
        value = list(value)
    value = value if not is_argument and _is_axis(key, value) else [value]
    for leaf in list_leaves(value):
        if isinstance(leaf, Unquoted) and is_sweep_text(leaf):
            raise InputError(
                f"`{leaf}` cannot be an axis inside a list or mapping. Give it a dotted key, as in "
                f"`{KWARG_PREFIX}reward.weight: 1, 2`, or quote it if it is text."
            )
    texts = list(map(format_value, value))
    check_length(key, max(texts, key=len, default=""))
    return ",".join(texts)


def _is_axis(key: str, value: Any) -> bool:
    if not isinstance(value, list) or not value or key in SET_KEYS:
        return False
    if key == "ppo.net_arch":
        return all(isinstance(item, list | tuple | dict) for item in value)
    if key == "env.wrappers":
        return all(isinstance(item, list) for item in value)
    return True


def convert_python_settings(
    settings: Mapping[str, Any],
) -> tuple[dict[str, Any], dict[str, Callable[..., Any]]]:
    """Return `settings` as plain data, and by name the classes and factories that were in it."""
    objects: dict[str, Callable[..., Any]] = {}

    def convert_value(key: str, value: Any, is_top_level: bool = True) -> Any:
        if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
            value = value.tolist() if is_argument_key(key) else _convert_array(value)
        match value:
            case Mapping() if key in ("", *SECTIONS) and is_top_level:
                keys = {name: normalize_key(f"{key}.{name}".lstrip(".")) for name in value}
                return {name: convert_value(keys[name], item) for name, item in value.items()}
            case Mapping() if not any(isinstance(name, tuple) for name in value):
                return {
                    convert_value(key, name, False): convert_value(
                        _get_item_key(key, name), item, False
                    )
                    for name, item in value.items()
                }
            case str() if is_top_level and _FUNCTION.fullmatch(value):
                return Unquoted(value)
            case None | bool() | int() | float() | str() if type(value).__module__ == "builtins":
                return value
            case tuple():
                return tuple(convert_value(key, item, False) for item in value)
            case range() if len(value) > MAX_RUNS:
                raise make_size_error(key, len(value), "values")
            case Sequence() if not isinstance(value, str | bytes):
                return [convert_value(key, item, False) for item in value]
            case os.PathLike():
                return os.fspath(value)
            case type() if key == "ppo.activation_fn" and value.__module__.startswith("torch."):
                return value.__name__
            case _ if callable(value) and key in ("env", "env.wrappers"):
                return _register_object(value, objects)
        hint = (
            "Pass the environment's class, or a function that returns the environment"
            if key == "env"
            else "Use numbers, strings, booleans, None, lists, tuples and dicts; to pass any "
            "other object to the environment, bind it in a factory"
        )
        raise InputError(f"{key} cannot be of type {type(value).__name__}. {hint}.")

    return convert_value("", settings), objects


def _convert_array(array: Any) -> Any:
    """Round to the dtype's precision: np.arange(0.8, 1, 0.05) holds 0.8500000000000001."""
    if array.dtype.kind != "f":
        return array.tolist()
    digits = 13 if array.dtype.itemsize >= 8 else 7
    return map_leaves(lambda _, number: float(f"{number:.{digits}g}"), array.tolist())


def _get_item_key(key: str, name: Any) -> str:
    """Only the `_target_` of a wrapper may be a class: its arguments are stored."""
    if key == "env.wrappers":
        return key if name == "_target_" else f"{key} argument"
    return normalize_key(f"{key}.{name}") if key in SECTIONS else key


def _register_object(value: Callable[..., Any], objects: dict[str, Callable[..., Any]]) -> str:
    """Return `module:name`, with a number appended if another object has that name."""
    function = value.func if isinstance(value, partial) else value
    name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))
    # A partial is not the function that a worker would import under that name.
    base = f"{function.__module__}:{name}{'' if function is value else '_partial'}"
    candidates = (base if index == 1 else f"{base}_{index}" for index in count(1))
    return next(target for target in candidates if objects.setdefault(target, value) is value)
