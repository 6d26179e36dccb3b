"""Validators of structured settings. Each returns the canonical form of a `value` of `key`."""

import re
from typing import Any

from gaesweep.config.columns import is_reserved_name
from gaesweep.config.ids import NUMBER, format_setting
from gaesweep.config.numbers import validate_integer, validate_number
from gaesweep.config.settings import LINEAR
from gaesweep.errors import InputError

MAX_RUNS = 100_000
MAX_LAYERS, MAX_WIDTH = 32, 8192
MAX_SEED = 2**32 - 1
# The default field size limit of Python's csv module.
MAX_SETTING_LENGTH = 131_072


def make_value_error(key: str, expected: str, value: Any) -> InputError:
    """Return the error for a `value` of `key` that is not what `expected` describes."""
    text = "null" if value is None else format_setting(value)
    return InputError(f"{key} must be {expected}, got {text[:200]}.")


def make_size_error(subject: str, count: int, unit: str) -> InputError:
    """Return the error for a `subject` that makes `count` of `unit`, and so exceeds MAX_RUNS."""
    return InputError(f"{subject} makes {count:,} {unit}; the limit is {MAX_RUNS:,} runs.")


def check_length(key: str, text: str) -> None:
    """Raise InputError if `text`, one value of `key`, is too long for a field of runs.csv."""
    if len(text) > MAX_SETTING_LENGTH:
        raise InputError(
            f"{key} must be at most {MAX_SETTING_LENGTH:,} characters, got {len(text):,}. "
            "Store the data in a file, and pass the file's name."
        )


def normalize_activation(value: Any) -> Any:
    """Return gaesweep's name for PyTorch's, such as leaky_relu for nn.LeakyReLU."""
    if not isinstance(value, str):
        return value
    return re.sub(r"^((torch|th)\.)?nn\.(.*[.:])?|_", "", value.lower()).replace("leaky", "leaky_")


def validate_schedule(key: str, value: Any) -> float | str:
    """Return `value` of `key` as a positive number, or as a linear schedule from one."""
    if not isinstance(value, str):
        return validate_number(key, value, gt=0)
    if not (value.startswith(LINEAR) and NUMBER.fullmatch(start := value.removeprefix(LINEAR))):
        raise make_value_error(key, f"a number, or a linear schedule such as {LINEAR}3e-4", value)
    return LINEAR + format_setting(validate_number(key, float(start), gt=0))


def validate_seeds(key: str, value: Any) -> list[int] | str:
    """Return `value` of `key` as "auto" or a list of distinct seeds. A count starts at 0."""
    if value == "auto":
        return value
    if isinstance(value, str | dict) or value in ([], 0, None):
        raise make_value_error(key, "auto, a count such as 5, or a list such as [0,1]", value)
    if isinstance(value, list):
        return list(dict.fromkeys(validate_integer(key, x, ge=0, le=MAX_SEED) for x in value))
    if (count := validate_integer(key, value, ge=1)) > MAX_RUNS:
        raise make_size_error(key, count, "runs per cell")
    return list(range(count))


def validate_frame_stack(key: str, value: Any) -> int | None:
    """Return `value` of `key` as a frame count, or None for a single frame."""
    count = validate_integer(key, value, ge=1, le=1024)
    return count if count > 1 else None


def validate_net_arch(key: str, value: Any) -> list[int] | dict[str, list[int]]:
    """Return `value` of `key` as a list of widths, or as two if the networks differ."""

    def validate_widths(widths: Any) -> list[int]:
        if not isinstance(widths, list | tuple) or len(widths) > MAX_LAYERS:
            expected = f"at most {MAX_LAYERS} widths, as in '{key}=[64,64]' or {{pi:[64],vf:[256]}}"
            raise make_value_error(key, expected, value)
        return [validate_integer(f"A width in {key}", x, ge=1, le=MAX_WIDTH) for x in widths]

    if isinstance(value, dict) and set(value) == {"pi", "vf"}:
        pi, vf = validate_widths(value["pi"]), validate_widths(value["vf"])
        return pi if pi == vf else {"pi": pi, "vf": vf}
    return validate_widths(value)


def validate_env_id(key: str, value: Any) -> str:
    """Return `value` of `key` if it has the form of an environment's id or target."""
    if not _is_target(value):
        raise make_value_error("env", "a Gymnasium id, module:Id or my_env.py:Class", value)
    return value


def validate_name(key: str, value: Any) -> str:
    """Return `value` of `key` if it is a non-empty string."""
    if not isinstance(value, str) or not value:
        raise make_value_error(key, "a name", value)
    return value


def validate_names(key: str, value: Any) -> list[str]:
    """Return `value` of `key` as a list of distinct names."""
    names = list(dict.fromkeys(validate_name(f"Each of {key}", x) for x in _as_list(value)))
    if key == "env.info_keys" and (name := next(filter(is_reserved_name, names), None)):
        raise InputError(
            f"{key}: {name} is the name of a built-in column. Give it another name in the "
            f"environment's info, such as episode_{name}."
        )
    return names


def validate_arguments(key: str, value: Any) -> dict[str, Any]:
    """Return `value` of `key` as a dict of keyword arguments."""
    if not isinstance(value, dict | None) or not all(isinstance(x, str) for x in value or ()):
        raise make_value_error(key, "a mapping by name, or set as in env.kwargs.goal=1.5", value)
    return value or {}


def validate_wrappers(key: str, value: Any) -> list[dict[str, Any]]:
    """Return `value` of `key` as a list of dicts, each with a `_target_` and arguments."""
    return [_validate_wrapper(key, item) for item in _as_list(value)]


def _validate_wrapper(key: str, item: Any) -> dict[str, Any]:
    """Accept a name, Hydra's {_target_: name, key: value} or RL Zoo's {name: {key: value}}."""
    wrapper = {"_target_": item} if isinstance(item, str) else item
    if isinstance(item, dict) and len(item) == 1 and "_target_" not in item:
        [(name, arguments)] = item.items()
        if isinstance(arguments, dict | None):
            wrapper = {"_target_": name, **(arguments or {})}
    if not isinstance(wrapper, dict) or not _is_target(target := wrapper.get("_target_", "")):
        expected = "a list such as '[FlattenObservation,{_target_:my_env.py:Noisy,scale:0.1}]'"
        raise make_value_error(key, expected, item)
    if ":" not in target:
        module, _, name = target.rpartition(".")
        target = f"{module or 'gymnasium.wrappers'}:{name}"
    # Hydra's `_partial_` is implied: a wrapper is always called with the environment later.
    return {k: x for k, x in wrapper.items() if k != "_partial_"} | {"_target_": target}


def _is_target(value: Any) -> bool:
    return isinstance(value, str) and bool(value) and not value.endswith((".py", ":"))


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
