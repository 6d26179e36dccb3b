"""The settings in an SB3 model zip, from its JSON member. Pickles are disassembled, never run."""

import base64
import json
import pickletools
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gaesweep.config.ids import NUMBER, compute_digest
from gaesweep.config.settings import LINEAR
from gaesweep.integrations.logs.records import NotPpoError
from gaesweep.storage.errors import CorruptFileError

MAX_DATA_BYTES = 200_000_000
_DATA, _VERSION = "data", "_stable_baselines3_version"
_PLAIN_KEYS = (
    *("gamma", "gae_lambda", "n_envs", "n_steps", "batch_size", "n_epochs", "ent_coef", "vf_coef"),
    *("max_grad_norm", "use_sde", "sde_sample_freq", "normalize_advantage", "target_kl"),
)
_SCHEDULE_KEYS = ("learning_rate", "clip_range", "clip_range_vf")
_CONSTANT_SCHEDULE = re.compile(rf"ConstantSchedule\(val=({NUMBER.pattern})\)")
_LINEAR_SCHEDULE = re.compile(
    rf"(?:SimpleLinearSchedule\(initial_value|LinearSchedule\(start)=({NUMBER.pattern})"
    r"(?:, end=0(?:\.0)?, end_fraction=1(?:\.0)?)?\)"
)
# A file's path, or the random id that cloudpickle gives to a class.
_LOCATION = re.compile(r".*\.py|[0-9a-f]{32}")
_CLASS_REPR, _ADDRESS = re.compile(r"<class '([\w.]+)'>"), re.compile(r" at 0x[0-9a-fA-F]+")


@dataclass(frozen=True)
class ModelInfo:
    """What a model zip says about its run.

    Attributes:
        path: The zip.
        entry: Its hyperparameters as an RL Zoo entry, without the schedules in `opaque_schedules`.
        opaque_schedules: A label for each schedule that is neither constant nor linear.
        seed: The seed, if one was set.
        trained_steps: The steps that the model had trained when it was saved.
        requested_steps: The step count at which its last call of `learn` was to end.
        initial_steps: The step count at which that call began.
        is_normalized: Whether it trained under `VecNormalize`, if known.
        observation_shape: The shape of its observations, if they have one.
        versions: The version of SB3.
    """

    path: Path
    entry: dict[str, Any]
    opaque_schedules: dict[str, str]
    seed: int | None
    trained_steps: int
    requested_steps: int
    initial_steps: int
    is_normalized: bool | None
    observation_shape: list[int] | None
    versions: dict[str, str]


def is_checkpoint_name(path: Path) -> bool:
    """Return whether `path` is named as `EvalCallback` or `CheckpointCallback` names a model."""
    return path.stem == "best_model" or re.search(r"_\d+_steps$", path.stem) is not None


def read_model_info(path: Path) -> ModelInfo | None:
    """Return the settings in the zip at `path`, or None if it is not an SB3 model.

    Raises NotPpoError for a model of another algorithm.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if _DATA not in (names := archive.namelist()):
                return None
            with archive.open(_DATA) as member:
                data = json.loads(member.read(MAX_DATA_BYTES))
            version = archive.open(_VERSION).read(40).decode().strip() if _VERSION in names else ""
        if "clip_range" not in data and "n_epochs" not in data:
            raise NotPpoError(f"{path.name} has no clip_range")
        return _convert_data(path, data, version)
    except zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, LookupError, TypeError:
        raise CorruptFileError(
            path,
            "expected an SB3 model with its settings in the JSON member `data`",
            "Restore it, or move it away and give the settings as KEY=VALUE",
        ) from None


def _convert_data(path: Path, data: dict[str, Any], version: str) -> ModelInfo:
    entry = {key: _convert_value(data[key]) for key in _PLAIN_KEYS if key in data}
    opaque_schedules = {}
    for key in _SCHEDULE_KEYS:
        if isinstance(schedule := data.get(key), dict):
            # `lr_schedule` wraps `learning_rate`, and shows its repr.
            wrapper = data.get("lr_schedule", {}) if key == "learning_rate" else schedule
            if (value := _parse_schedule(schedule, wrapper.get("value_schedule", ""))) is None:
                opaque_schedules[f"ppo.{key}"] = _describe_pickle(schedule)
            else:
                entry[key] = value
        elif key in data:
            entry[key] = schedule
    entry["policy_kwargs"] = _convert_value(data.get("policy_kwargs") or {})
    if isinstance(policy_class := data.get("policy_class"), dict):
        entry["policy"] = _get_policy_name(policy_class)
    observation_space = data.get("observation_space") or {}
    seed = _convert_value(data.get("seed"))
    return ModelInfo(
        path=path,
        entry=entry,
        opaque_schedules=opaque_schedules,
        seed=None if seed is None else int(seed),
        trained_steps=int(_convert_value(data["num_timesteps"])),
        requested_steps=int(_convert_value(data["_total_timesteps"])),
        initial_steps=int(_convert_value(data.get("_num_timesteps_at_start", 0))),
        is_normalized=data[key] is not None if (key := "_last_original_obs") in data else None,
        observation_shape=observation_space.get("_shape", observation_space.get("shape")),
        versions={"stable-baselines3": version} if re.fullmatch(r"[\w.+]+", version) else {},
    )


def _convert_value(value: Any) -> Any:
    """SB3 stores a value that is not JSON as a pickle, with a readable copy of its items."""
    if isinstance(value, str):
        return _CLASS_REPR.sub(r"\1", _ADDRESS.sub("", value))
    if not isinstance(value, dict):
        return value
    if (scalar := re.fullmatch(r"<class 'numpy\.(\w+)'>", value.get(":type:", ""))) is not None:
        [raw] = [argument for argument in _list_pickle_arguments(value) if type(argument) is bytes]
        return np.frombuffer(raw, scalar[1]).item()
    return {key: _convert_value(item) for key, item in value.items() if not key.startswith(":")}


def _list_pickle_arguments(stored: dict[str, Any]) -> list[Any]:
    operations = pickletools.genops(base64.b64decode(stored.get(":serialized:", "")))
    return [
        argument
        for opcode, argument, _ in operations
        if argument is not None and opcode.name not in ("PROTO", "FRAME")
    ]


def _parse_schedule(schedule: dict[str, Any], representation: str) -> float | str | None:
    if match := _CONSTANT_SCHEDULE.fullmatch(representation):
        return float(match[1])
    if match := _LINEAR_SCHEDULE.fullmatch(representation):
        return f"{LINEAR}{match[1]}"
    with suppress(ValueError):  # not a pickle
        arguments = _list_pickle_arguments(schedule)
        numbers = [argument for argument in arguments if isinstance(argument, float)]
        if "constant_fn.<locals>.func" in arguments and len(numbers) == 1:  # older SB3
            return numbers[0]
    return None


def _describe_pickle(stored: dict[str, Any]) -> str:
    """The digest covers the code and constants of a function or class, but not where it was."""
    try:
        arguments = _list_pickle_arguments(stored)
    except ValueError:
        arguments = [stored]
    content = [item for item in arguments if not _LOCATION.fullmatch(str(item))]
    numbers = [repr(argument) for argument in arguments if isinstance(argument, float)]
    return "_".join(["custom", *numbers[:2], compute_digest(repr(content), "h")])


def _get_policy_name(policy_class: dict[str, Any]) -> str:
    """A class from an importable module is pickled as the names of that module and itself."""
    try:
        module, name = _list_pickle_arguments(policy_class)
    except ValueError:  # defined in the training script, so pickled whole
        return f"custom.{_describe_pickle(policy_class)}"
    aliases = {
        "ActorCriticPolicy": "MlpPolicy",
        "ActorCriticCnnPolicy": "CnnPolicy",
        "MultiInputActorCriticPolicy": "MultiInputPolicy",
    }
    return aliases.get(name, f"{module}.{name}")
