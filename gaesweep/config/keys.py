"""The names of keys: aliases, sections, and suggestions for a misspelt key."""

import json
import re
from contextlib import suppress
from difflib import get_close_matches

from gaesweep.config.ids import format_setting, parse_setting
from gaesweep.errors import InputError

# Reporting imports this module, and pydantic would add a tenth of a second to it.
lazy from gaesweep.config import schema

KWARG_PREFIX = "env.kwargs."
# The keys whose mapping value sets the keys below them.
SECTIONS = ("env", "env.kwargs", "auto", "ppo", "ppo.policy_kwargs")
# The keys that have one value for the whole grid. For the first three, a sweep means a list.
SET_KEYS = ("seeds", "env.info_keys", "env.data_files")
GRID_KEYS = (*SET_KEYS, "auto.goal", "auto.max_seeds", "zoo")
LIST_KEYS = frozenset((*SET_KEYS, "env.wrappers", "ppo.net_arch"))

_ALIASES = {
    "γ": "gamma",
    "λ": "gae_lambda",
    "lambda": "gae_lambda",
    "env.id": "env",
    "ppo.gamma": "gamma",
    "ppo.gae_lambda": "gae_lambda",
    "ppo.activation": "ppo.activation_fn",
}
_SUGGESTIONS = {
    "seed": "seeds (a count, or a list such as [3])",
    "lr": "ppo.learning_rate",
    "lam": "gae_lambda",
    "timesteps": "steps",
    "n_timesteps": "steps",
    "total_timesteps": "steps",
    "out": "--out DIR",
    "env_wrapper": "env.wrappers",
    "env_kwargs": "env.kwargs",
    "defaults": "a defaults list in the file of --config",
}
# Common values that are canonical already, so that reading a table does not import the schema.
_CANONICAL = re.compile(r"|obs|reward|tanh|relu|elu|gelu|silu|leaky_relu|lin_0\.0{0,3}[1-9]+")


def normalize_key(key: str) -> str:
    """Return the canonical name of `key`, such as gae_lambda for λ."""
    key = key.replace("ppo.policy_kwargs.", "ppo.")
    return _ALIASES.get(key, key)


def is_known_key(key: str) -> bool:
    """Return whether the canonical `key` is in the schema or an argument of the environment."""
    return key in schema.KEYS or (key.startswith(KWARG_PREFIX) and all(key.split(".")))


def is_argument_key(key: str) -> bool:
    """Return whether `key` holds arguments of the environment or its wrappers."""
    return key in ("env.kwargs", "env.wrappers") or key.startswith(KWARG_PREFIX)


def make_unknown_key_error(key: str) -> InputError:
    """Return the error for `key`, with the key that was probably meant."""
    if key in SECTIONS:
        return InputError(f"{key} must be a mapping, or set as {key}.NAME=VALUE.")
    name = key.rpartition(".")[2]
    matches = [known for known in schema.KEYS if known.endswith(f".{name}") or known == name]
    matches = [known for known in matches if not (key.startswith("env.") and "auto." in known)]
    matches += get_close_matches(key.lower(), [*schema.KEYS, "lambda"], n=1, cutoff=0.7)
    if key.startswith("env.") and name:
        matches.append(KWARG_PREFIX + name)
    if suggestion := _SUGGESTIONS.get(name) or next(iter(matches), None):
        return InputError(f"Unknown key {key}; did you mean {suggestion}?")
    return InputError(f"Unknown key {key}; `gaesweep run --help` lists the keys.")


def canonicalize_setting(column: str, text: str) -> str:
    """Return the spelling that gaesweep writes for `text` in the runs.csv column `column`.

    `Tanh` becomes `tanh`, and `0.90` becomes `0.9`. Text that is not valid is returned unchanged.
    """
    value = parse_setting(text.strip())
    if not isinstance(value, str):
        return "" if (column, value) == ("frame_stack", 1) else format_setting(value)
    if column == "engine":
        return value.lower()
    with suppress(ValueError, RecursionError):
        if value.startswith(("[", "{")):
            return format_setting(json.loads(value))
        if not (column.startswith("env") or column == "source" or _CANONICAL.fullmatch(text)):
            canonical = schema.validate_setting(column, value)
            return "" if canonical is None else format_setting(canonical)
    return text
