"""What an RL Zoo log directory has besides Monitor files: its settings and its evaluations."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gaesweep.config.columns import BINS, RETURN, SUCCESS, get_score_columns
from gaesweep.config.ids import compute_digest
from gaesweep.config.numbers import validate_integer
from gaesweep.config.schema import validate_setting
from gaesweep.config.yaml_files import wrap_file_errors
from gaesweep.config.zoo import ARGUMENTS, apply_zoo_arguments, read_zoo_yaml
from gaesweep.errors import InputError
from gaesweep.integrations.logs.records import NotPpoError
from gaesweep.integrations.logs.settings import (
    Columns,
    convert_sb3_hyperparameters,
    format_columns,
)
from gaesweep.storage.errors import CorruptFileError
from gaesweep.training.curve import round_score

CONFIG, EVALUATIONS = "config.yml", "evaluations.npz"
# The Zoo puts the Monitor inside these wrappers: the argument with their repeat, and its default.
_REPEATING_WRAPPERS = {
    "AtariWrapper": ("frame_skip", 4),
    "MaxAndSkipEnv": ("skip", 4),
    "FrameSkip": ("skip", 4),
    "ActionRepeat": ("amount", 1),
}


@dataclass(frozen=True)
class ZooConfig:
    """A Zoo run's settings as `columns`, its `seed`, and its wrappers' `action_repeat`."""

    columns: Columns
    seed: int | None
    action_repeat: int


def read_zoo_config(run_directory: Path) -> ZooConfig | None:
    """Return the settings of `run_directory`, or None if the Zoo did not write it.

    Raises NotPpoError for a run of another algorithm.
    """
    parents = {
        path.parent for name in (CONFIG, ARGUMENTS) for path in run_directory.glob(f"*/{name}")
    }
    # Other tools write a config.yml too. The Zoo names the run after that file's directory.
    parents = {
        parent
        for parent in parents
        if (parent / ARGUMENTS).exists() or run_directory.resolve().name.startswith(parent.name)
    }
    if not parents:
        return None
    if len(parents) > 1:
        raise InputError(f"{run_directory} has {len(parents)} {CONFIG} files, expected one.")
    [parent] = parents
    # Without args.yml, what the command line overrode is unknown.
    arguments = read_zoo_yaml(parent / ARGUMENTS)
    if (algorithm := arguments.get("algo", "ppo")) != "ppo":
        raise NotPpoError(f"its algo is {algorithm}")
    entry = read_zoo_yaml(parent / CONFIG)
    with wrap_file_errors(f"{parent / CONFIG} with {ARGUMENTS}"):
        return _convert_config(entry, arguments, parent.name)


def read_final_evaluation(run_directory: Path, steps: int) -> dict[str, float]:
    """Return the scores of the last evaluation of SB3's `EvalCallback`, by column of runs.csv.

    There are none unless it was in the last bin of the run's `steps`.
    """
    if not (path := run_directory / EVALUATIONS).exists():
        return {}
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            if not (timesteps := arrays["timesteps"]).size or timesteps[-1] < steps - steps / BINS:
                return {}
            keys = {"results": RETURN, "successes": SUCCESS}
            return {
                get_score_columns(key).evaluation: round_score(
                    float(arrays[name][-1].astype(float).mean())
                )
                for name, key in keys.items()
                if name in arrays and arrays[name].size
            }
    except zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError:
        raise CorruptFileError(
            path,
            "expected the numeric arrays timesteps and results",
            "Restore it, or move it away to import the run without eval_return",
        ) from None


def _convert_config(entry: dict[str, Any], arguments: dict[str, Any], env_name: str) -> ZooConfig:
    values = convert_sb3_hyperparameters(apply_zoo_arguments(entry, arguments))
    values["env"] = validate_setting("env", arguments.get("env", env_name))
    if agent := arguments.get("trained_agent"):
        values["ppo.trained_agent"] = compute_digest(str(agent), "h")

    action_repeat = 1
    for wrapper in values.get("env.wrappers", []):
        if repeat := _REPEATING_WRAPPERS.get(wrapper["_target_"].replace(":", ".").split(".")[-1]):
            action_repeat *= validate_integer(repeat[0], wrapper.get(*repeat), ge=1)
    seed = validate_integer("seed", arguments.get("seed", -1), ge=-1)
    return ZooConfig(format_columns(values), None if seed < 0 else seed, action_repeat)
