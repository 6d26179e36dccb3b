"""Reading RL Baselines3 Zoo's hyperparameter files as the Zoo reads them, but without `eval`."""

import ast
import logging
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from gaesweep.config.keys import KWARG_PREFIX, is_known_key
from gaesweep.config.schema import validate_setting
from gaesweep.config.values import MAX_LAYERS
from gaesweep.config.yaml_files import load_yaml, read_limited_bytes, wrap_file_errors
from gaesweep.errors import InputError

# Beside the config.yml of a log directory, it has the command line of that run.
ARGUMENTS = "args.yml"
# The Zoo's name of each key that is neither `ppo.NAME` nor converted further.
ZOO_NAMES = {
    "steps": "n_timesteps",
    "env.wrappers": "env_wrapper",
    **{key: key for key in ("gamma", "gae_lambda", "n_envs", "frame_stack")},
}
# gaesweep selects among these from the observation space; planning checks the entry's against it.
_POLICIES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")
_NO_EFFECT = ("verbose", "device", "tensorboard_log", "stats_window_size", "seed")
# SB3's defaults of the arguments that gaesweep has no key for.
_FIXED_VALUES = {
    "normalize.clip_obs": 10,
    "normalize.clip_reward": 10,
    "normalize.epsilon": 1e-8,
    "normalize.training": True,
    "policy_kwargs.full_std": True,
    "policy_kwargs.use_expln": False,
    "policy_kwargs.squash_output": False,
    "policy_kwargs.share_features_extractor": True,
    "policy_kwargs.normalize_images": True,
}
# The Zoo imports these packages, which register the ids that match.
_ATARI_PACKAGE = "ale_py"
_PACKAGES = {
    _ATARI_PACKAGE: r"ALE/.*|.*(NoFrameskip|Deterministic)-v\d+",
    "minigrid": r"(MiniGrid|BabyAI)-.*",
    "pybullet_envs_gymnasium": r".*Bullet(Duck)?Env-v\d+",
    "panda_gym": r"Panda.*-v\d+",
    "highway_env": r"(highway|merge|roundabout|parking|intersection|racetrack)(-\w+)*-v\d+",
    "rl_zoo3.import_envs": r".*NoVel-v\d+",
}

logger = logging.getLogger(__name__)


class _Loader(yaml.CSafeLoader):
    """Also reads the Python tags in a Zoo log directory's YAML files, as plain data."""


def _convert_python_tag(loader: _Loader, tag: str, node: Any) -> Any:
    kind, _, name = tag.partition(":")
    if isinstance(node, yaml.ScalarNode):
        return name or node.value
    if isinstance(node, yaml.MappingNode):
        return {name: loader.construct_mapping(node, deep=True)}
    items = loader.construct_sequence(node, deep=True)
    if name == "collections.OrderedDict":
        return dict(*items)
    return tuple(items) if kind == "tuple" else {name: items}


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _convert_python_tag)


@dataclass
class ZooSettings:
    """One entry.

    Attributes:
        settings: The canonical values, by gaesweep's key.
        unsupported: By the Zoo's name, the values that affect training and have no key.
        policy: The name of the entry's policy, if it has one.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    unsupported: dict[str, Any] = field(default_factory=dict)
    policy: str | None = None


class ZooFile:
    """A file of entries, or the config.yml of one."""

    def __init__(self, name: str) -> None:
        """Read `name`, which is FILE, or FILE:ENTRY to use one entry for every environment."""
        file, entry_name = name, ""
        if match := re.fullmatch(r"(.*\.ya?ml):(.+)", name):
            file, entry_name = match.groups()
        self._label = f"--zoo {file}"
        if file.endswith(".py"):
            raise InputError(f"{self._label}: a Python config would have to be run; use YAML.")
        path = Path(file).expanduser()
        self._entries = read_zoo_yaml(path, self._label)
        self._is_log_config = "n_timesteps" in self._entries
        if self._is_log_config:
            arguments_path = path.with_name(ARGUMENTS)
            arguments = read_zoo_yaml(arguments_path) if arguments_path.exists() else {}
            with wrap_file_errors(str(arguments_path)):
                entry = apply_zoo_arguments(self._entries, arguments)
            entry_name = str(arguments.get("env", "default"))
            self._entries = {entry_name: entry}
        if entry_name and entry_name not in self._entries:
            raise self._make_missing_entry_error(entry_name)
        self._entry_name = entry_name
        self._selected: dict[str, tuple[str, ZooSettings]] = {}

    def get_default_env(self) -> str | None:
        """Return the environment to train unless one is given, if the file implies one."""
        names = [self._entry_name] if self._entry_name else list(self._entries)
        if len(names) == 1 and names[0] not in ("default", "atari"):
            return str(names[0])
        if self._is_log_config:
            raise InputError(f"{self._label} does not name its environment. Add env=ID.")
        return None

    def select_entry(self, env: str) -> tuple[str, ZooSettings]:
        """Return `env` with the package that registers it, and its entry."""
        if env not in self._selected:
            package, _, env_id = env.rpartition(":")
            matches = (name for name, ids in _PACKAGES.items() if re.fullmatch(ids, env_id))
            package = package or next(matches, "")
            name = self._entry_name or self._find_entry_name(env_id, package)
            with wrap_file_errors(f"{self._label}, entry {name}"):
                entry = convert_zoo_entry(self._entries[name])
                if keys := entry.unsupported.pop("normalize.norm_obs_keys", None):
                    message = "%s: every Box key but images is normalised; the entry names %s."
                    logger.warning(message, self._label, keys)
                if entry.unsupported:
                    names = ", ".join(entry.unsupported)
                    raise InputError(
                        f"gaesweep has no equivalent of {names}. Remove it from a copy."
                    )
            self._selected[env] = (f"{package}:{env_id}" if package else env, entry)
        return self._selected[env]

    def _find_entry_name(self, env_id: str, package: str) -> str:
        if env_id in self._entries:
            return env_id
        name = "atari" if package == _ATARI_PACKAGE else "default"
        if name not in self._entries:
            raise self._make_missing_entry_error(env_id)
        if name == "default":
            hint = self._format_suggestion(env_id)
            logger.warning("%s has no entry %s, so `default` applies.%s", self._label, env_id, hint)
        return name

    def _make_missing_entry_error(self, name: str) -> InputError:
        return InputError(f"{self._label} has no entry {name}.{self._format_suggestion(name)}")

    def _format_suggestion(self, env_id: str) -> str:
        names = get_close_matches(env_id, map(str, self._entries), n=1, cutoff=0.8)
        return f" For its entry {names[0]}, write {self._label}:{names[0]}." if names else ""


def read_zoo_yaml(path: Path, label: str | None = None) -> dict[str, Any]:
    """Return the mapping in a Zoo YAML file. Errors start with `label`, by default `path`."""
    with wrap_file_errors(label or str(path)):
        try:
            content = load_yaml(read_limited_bytes(path), _Loader)
        except TypeError:
            content = None
        if not isinstance(content, dict) or not content:
            raise InputError("expected a mapping, as in RL Zoo's hyperparams/ppo.yml.")
    return content


def apply_zoo_arguments(entry: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the `entry` of a config.yml with the overrides in the `arguments` of its args.yml."""
    for name in ("hyperparams", "env_kwargs"):
        if not isinstance(arguments.get(name) or {}, dict):
            raise InputError(f"{name} must be a mapping, got {arguments[name]!r}.")
    entry = entry | (arguments.get("hyperparams") or {})
    if arguments.get("env_kwargs"):
        entry["env_kwargs"] = arguments["env_kwargs"]
    if isinstance(steps := arguments.get("n_timesteps"), int | float) and steps > 0:
        entry["n_timesteps"] = steps
    return entry


def convert_zoo_entry(entry: Mapping[str, Any]) -> ZooSettings:
    """Return the settings of `entry`, as read from YAML. Raises InputError if malformed."""
    if not isinstance(entry, Mapping):
        raise InputError(f"expected a mapping of hyperparameters, got {entry!r}.")
    keys = {zoo_name: key for key, zoo_name in ZOO_NAMES.items()}
    values = _flatten_entry(entry)
    result = ZooSettings({"normalize": _convert_normalize(values)}, policy=values.get("policy"))
    for name, value in values.items():
        key = keys.get(name, f"ppo.{name.removeprefix('policy_kwargs.')}")
        match name:
            case "env_kwargs.max_episode_steps":
                key = "env.max_episode_steps"
            case "monitor_kwargs.info_keywords":
                key = "env.info_keys"
            case "policy_kwargs.net_arch":
                value = _convert_net_arch(value)
            case "clip_range_vf" if isinstance(value, int | float) and value < 0:
                value = None
            case "n_timesteps" if isinstance(value, float) and math.isfinite(value):
                value = int(value)
            case _ if name.startswith("env_kwargs."):
                key = KWARG_PREFIX + name.removeprefix("env_kwargs.")
        if is_known_key(key):
            result.settings[key] = validate_setting(key, value)
        elif not _is_redundant(name, value):
            result.unsupported[name] = value
    return result


def _flatten_entry(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return `entry` with dotted names for the items of its mappings, which may be Python text."""
    values: dict[str, Any] = {}
    for name, value in entry.items():
        is_mapping = name in ("policy_kwargs", "normalize", "monitor_kwargs", "env_kwargs")
        if is_mapping and isinstance(value, str):
            value = _parse_expression(name, value)
        if is_mapping and isinstance(value, dict):
            values |= {f"{name}.{key}": item for key, item in value.items()}
            value = name == "normalize" or None
        values[str(name)] = value
    return values


def _convert_normalize(values: dict[str, Any]) -> bool | str:
    """Remove the normalisation settings from `values`, and return the value of `normalize`."""
    is_enabled = bool(values.pop("normalize", False))
    observations = is_enabled and values.pop("normalize.norm_obs", True)
    rewards = is_enabled and values.pop("normalize.norm_reward", True)
    if "gamma" in values:
        values.pop("normalize.gamma", None)  # the Zoo overwrites it
    if observations and rewards:
        return True
    return "obs" if observations else "reward" if rewards else False


def _convert_net_arch(value: Any) -> Any:
    """Accept SB3's older `[dict(pi=..., vf=...)]`, and its default of no layers for either."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value[0]
    return {"pi": [], "vf": []} | value if isinstance(value, dict) else value


def _is_redundant(name: str, value: Any) -> bool:
    """Return whether training is the same without the setting."""
    if name == "policy":
        return value in _POLICIES
    return value in (None, []) or name in _NO_EFFECT or _FIXED_VALUES.get(name) == value


def _parse_expression(name: str, text: str) -> Any:
    try:
        return _convert_node(ast.parse(text.strip(), mode="eval").body)
    except SyntaxError, ValueError, TypeError, MemoryError:
        raise InputError(
            f"Cannot parse {name}: expected literals, dict(...) and class names such as nn.ReLU, "
            f"got {text!r}."
        ) from None


def _convert_node(node: ast.expr) -> Any:
    """As `ast.literal_eval`, with `dict(...)`, `[64] * 2`, and a dotted name as its text."""
    match node:
        case ast.Call(ast.Name("dict"), [], keywords) if all(item.arg for item in keywords):
            return {item.arg: _convert_node(item.value) for item in keywords}
        case ast.Dict(keys, items) if all(keys):
            names = [ast.literal_eval(key) for key in keys if key]
            return dict(zip(names, map(_convert_node, items), strict=True))
        case ast.List(items):
            return list(map(_convert_node, items))
        case ast.BinOp(ast.List(items), ast.Mult(), ast.Constant(int(count))) if (
            count <= MAX_LAYERS
        ):
            return list(map(ast.literal_eval, items)) * count
        case ast.Attribute() | ast.Name() if re.fullmatch(r"[\w.]+", text := ast.unparse(node)):
            return text
    return ast.literal_eval(node)
