"""The settings of an imported run: those in its files, completed from the command line."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from gaesweep.config.grid import expand_grid
from gaesweep.config.ids import format_setting
from gaesweep.config.keys import canonicalize_setting, is_known_key, make_unknown_key_error
from gaesweep.config.numbers import validate_integer
from gaesweep.config.overrides import parse_overrides, validate_override
from gaesweep.config.paths import redact_embedded_paths
from gaesweep.config.schema import KEYS
from gaesweep.config.settings import get_default_net_arch
from gaesweep.config.zoo import convert_zoo_entry
from gaesweep.errors import InputError

type Columns = dict[str, str]

REQUIRED_SETTINGS = ("env", "gamma", "gae_lambda", "steps")
_TRAINING_ONLY_KEYS = re.compile(r"seeds|engine|sweep|zoo|auto\..*|env\.(info_keys|data_files)")
_PLACEHOLDER_ENV = "Unknown-v0"


@dataclass(frozen=True)
class GivenSettings:
    """The KEY=VALUE arguments of `gaesweep import`.

    Attributes:
        columns: The settings, as the text of their columns.
        seed: The seed of a run whose files lack one.
        action_repeat: How many of a Monitor's steps make one step of the agent.
    """

    columns: Columns = field(default_factory=dict)
    seed: int | None = None
    action_repeat: int | None = None

    def complete_columns(self, path: Path, logged: Columns, inferred: Columns) -> Columns:
        """Return the columns of the run at `path`, or raise InputError if any is in doubt.

        Args:
            path: The run, for messages.
            logged: What its files state. A given value must agree with that.
            inferred: What its files suggest. A given value replaces that.
        """
        for key, text in self.columns.items():
            # `package:Id` is how a native sweep names an id that a package registers.
            if key in logged and logged[key] not in (text, text.rpartition(":")[2]):
                raise InputError(
                    f"{path} was trained with {key}={logged[key] or 'null'}, but {key}="
                    f"{text or 'null'} was given. Give only the settings that the files lack."
                )
        columns = inferred | logged | self.columns
        if missing := [key for key in REQUIRED_SETTINGS if not columns.get(key)]:
            raise InputError(
                f"The files of {path} do not state {', '.join(missing)}. "
                f"Add {' '.join(f'{key}=VALUE' for key in missing)} to the command."
            )
        return columns

    def select_seed(self, path: Path, logged_seed: int | None) -> int | None:
        """Return the seed of the run at `path`, whose files state `logged_seed`."""
        if logged_seed is None:
            return self.seed
        if self.seed not in (None, logged_seed):
            raise InputError(
                f"{path} was trained with seed={logged_seed}, but seed={self.seed} was given. "
                "Give only the settings that the files lack."
            )
        return validate_integer(f"{path}: seed", logged_seed, ge=0, le=2**53 - 1)


def parse_given_settings(arguments: Iterable[str]) -> GivenSettings:
    """Return the `KEY=VALUE` `arguments`, validated. Each key takes one value."""
    values: dict[str, Any] = {}
    for override in parse_overrides(arguments):
        key = override.key
        if _TRAINING_ONLY_KEYS.fullmatch(key):
            hint = " The seed of one run is seed=N." if key == "seeds" else ""
            raise InputError(f"{key} does not describe an imported run.{hint}")
        if not (is_known_key(key) or key in ("seed", "action_repeat", "source")):
            raise make_unknown_key_error(key)
        if len(override.values) != 1 or ("${" in override.text and not key.startswith("env.")):
            raise InputError(
                f"{key} must be one plain value, got {override.text}. "
                "Import the runs of each value with a command of their own."
            )
        [values[key]] = validate_override(override)
    seed, repeat = values.pop("seed", None), values.pop("action_repeat", None)
    return GivenSettings(
        format_columns(values),
        None if seed is None else validate_integer("seed", seed, ge=0, le=2**32 - 1),
        None if repeat is None else validate_integer("action_repeat", repeat, ge=1, le=1000),
    )


def format_columns(values: Mapping[str, Any]) -> Columns:
    """Return `values`, by key, as the columns that a native run with them would have."""
    env_values = {
        key: value
        for key, value in values.items()
        if key.partition(".")[0] == "env" and is_known_key(key)
    }
    columns = {
        key: "" if value is None else canonicalize_setting(key, format_setting(value))
        for key, value in values.items()
        if key not in env_values
    }
    return columns | _format_env_columns(_HashableValues(env_values))


def convert_sb3_hyperparameters(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values by key of an RL Zoo `entry`, with SB3's defaults for what it omits.

    A hyperparameter that gaesweep has no key for gets one, so that it still separates cells.
    """
    converted = convert_zoo_entry({**entry, "monitor_kwargs": None})  # it affects only the log
    is_cnn = entry.get("policy") == "CnnPolicy"
    values = {
        key: schema_field.default
        for key, schema_field in KEYS.items()
        if key.startswith("ppo.") or key in ("gamma", "gae_lambda", "n_envs")
    }
    values |= converted.settings
    if values["ppo.net_arch"] is None:
        values["ppo.net_arch"] = get_default_net_arch(entry.get("policy", "MlpPolicy"))
    unsupported = converted.unsupported | ({"policy": "CnnPolicy"} if is_cnn else {})
    for name, value in unsupported.items():
        # A vector wrapper changes the task, so its runs form a group of their own.
        values[f"{'env' if name == 'vec_env_wrapper' else 'ppo'}.{name}"] = describe_value(value)
    return values


def describe_value(value: Any) -> Any:
    """Return a logged `value` of any type as JSON data with no absolute path."""
    return json.loads(redact_embedded_paths(json.dumps(value, default=repr, skipkeys=True)))


class _HashableValues(dict[str, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


@lru_cache(maxsize=1024)
def _format_env_columns(values: _HashableValues) -> Columns:
    """The grid nests dotted arguments, and hides secrets and paths, as for a native run."""
    [cell] = expand_grid({"env": _PLACEHOLDER_ENV, **values, "sweep": None}).cells
    return {
        key: text for key, text in cell.env.columns.items() if text not in ("", _PLACEHOLDER_ENV)
    }
