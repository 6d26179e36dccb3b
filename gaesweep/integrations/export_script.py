"""A cell as a short script that trains it with stock Stable-Baselines3."""

import math
import re
from typing import Any

from gaesweep.config.keys import normalize_key
from gaesweep.config.paths import expand_aliases
from gaesweep.config.placeholders import Placeholder, insert_placeholders
from gaesweep.config.settings import LINEAR
from gaesweep.config.trees import map_leaves
from gaesweep.integrations.exported_cell import Code, ExportedCell, format_call

# By a name that the script may use, its import.
_IMPORTS = {
    "os.environ": "import os",
    "sys.path": "import sys",
    "import_module(": "from importlib import import_module",
    "Path(": "from pathlib import Path",
    "gymnasium.": "import gymnasium",
    "OmegaConf.": "from omegaconf import OmegaConf",
    "SpaceAdapter(": "from space_adapter import SpaceAdapter",
    "PPO(": "from stable_baselines3 import PPO",
    "make_vec_env(": "from stable_baselines3.common.env_util import make_vec_env",
    "LinearSchedule(": "from stable_baselines3.common.utils import LinearSchedule",
    "VecFrameStack(": "from stable_baselines3.common.vec_env import VecFrameStack",
    "VecNormalize(": "from stable_baselines3.common.vec_env import VecNormalize",
    "=nn.": "from torch import nn",
}


def format_sb3_script(exported: ExportedCell) -> str:
    """Return the script. Importing it registers the environment, which RL Zoo may need."""
    directories = dict.fromkeys(directory for directory, _ in exported.modules.values())
    lines = [
        *(f"sys.path.insert(0, str(Path(__file__).parent / {x!r}))" for x in directories),
        *([""] * 2 if directories else [""]),
        "def make_env():",
        *_add_indentation(_format_env_lines(exported)),
        *([""] * 2),
        format_call("gymnasium.register", get_script_env_id(exported), Code("make_env")),
        "",
        'if __name__ == "__main__":',
        *_add_indentation(_format_training_lines(exported)),
    ]
    body = "\n".join(lines)
    imports = [line for name, line in _IMPORTS.items() if name in body]
    header = ['"""Train with the settings that gaesweep recommends, on stock Stable-Baselines3."""']
    return "\n".join([*header, *exported.format_differences(), "", *imports, "", body, ""])


def get_script_env_id(exported: ExportedCell) -> str:
    """Return the Gymnasium id that the script registers."""
    return f"exported-{re.sub(r'[^\w.-]', '-', exported.env_id)}"


def _format_env_lines(exported: ExportedCell) -> list[str]:
    config = exported.cell.env
    arguments = {"kwargs": config.kwargs, "wrappers": config.wrappers}
    arguments = map_leaves(
        lambda _, leaf: _format_argument(leaf, config.context),
        insert_placeholders(arguments, config.placeholders),
    )
    kwargs, limit = arguments["kwargs"], config.max_episode_steps
    if exported.is_registered:
        module = _get_module_name(exported, config.id)
        env_id = f"{module}:{exported.env_id}" if module else exported.env_id
        kwargs |= {"max_episode_steps": limit} if limit else {}
        lines = [f"env = {format_call('gymnasium.make', env_id, **kwargs)}"]
    else:
        lines = [f"env = {format_call(_format_target(exported, config.id), **kwargs)}"]
        lines += [f"env = gymnasium.wrappers.TimeLimit(env, {limit})"] if limit else []
    for wrapper in arguments["wrappers"]:
        function = _format_target(exported, wrapper.pop("_target_"))
        lines.append(f"env = {format_call(function, Code('env'), **wrapper)}")
    if (kwargs := exported.adapter_kwargs) is not None:
        lines.append(f"env = {format_call('SpaceAdapter', Code('env'), **kwargs)}")
    return [*lines, "return env"]


def _format_training_lines(exported: ExportedCell) -> list[str]:
    cell, env = exported.cell, Code("env")
    lines = [f"env = make_vec_env(make_env, n_envs={cell.n_envs}, seed=0)"]
    if (kwargs := exported.normalize_kwargs) is not None:
        normalizer = format_call("VecNormalize", env, gamma=cell.gamma, **kwargs)
        lines.append(f"env = normalizer = {normalizer}")
    if exported.has_integer_observations:
        lines += _format_float_space_lines(is_dict="norm_obs_keys" in (kwargs or {}))
    if cell.frame_stack:
        lines.append(f"env = VecFrameStack(env, {cell.frame_stack})")
    arguments = exported.get_ppo_kwargs() | {"seed": 0, "device": "cpu", "verbose": 1}
    lines += [
        "model = PPO(",
        *_add_indentation([f"{exported.policy!r},", "env,"]),
        *_add_indentation([f"{name}={_format_schedule(x)!r}," for name, x in arguments.items()]),
        ")",
        f"model.learn({cell.steps:_})",
        'model.save("trained_policy.zip")',
    ]
    return lines + ['normalizer.save("trained_vecnormalize.pkl")'] * (kwargs is not None)


def _format_float_space_lines(is_dict: bool) -> list[str]:
    comment = "# The rollout buffer would cast normalised observations back to integers."
    box = 'gymnasium.spaces.Box(-float("inf"), float("inf"), {}.shape)'
    if not is_dict:
        return [comment, f"env.observation_space = {box.format('env.observation_space')}"]
    return [
        comment,
        "spaces = dict(env.observation_space)",
        "for key in env.norm_obs_keys:",
        f"    spaces[key] = {box.format('spaces[key]')}",
        "env.observation_space = gymnasium.spaces.Dict(list(spaces.items()))",
    ]


def _format_schedule(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(LINEAR):
        return format_call("LinearSchedule", float(value.removeprefix(LINEAR)), 0.0, 1.0)
    return value


def _get_module_name(exported: ExportedCell, target: str) -> str:
    location = target.rpartition(":")[0]
    if location in exported.modules:
        return exported.modules[location][1]
    return "" if location == "__main__" else location


def _format_target(exported: ExportedCell, target: str) -> str:
    module, name = _get_module_name(exported, target), target.rpartition(":")[2]
    if module == "gymnasium.wrappers":
        return f"{module}.{name}"
    return f"import_module({module!r}).{name}" if module else name


def _format_argument(value: Any, context: dict[str, Any]) -> Any:
    """A secret is read from the environment when the script runs, and is not written into it."""
    if isinstance(value, float) and not math.isfinite(value):
        return format_call("float", str(value))
    if not isinstance(value, Placeholder):
        return value
    if not value.location:
        return value.value
    if match := re.fullmatch(r"\$\{oc\.env:(\w+)\}", value.expression):
        return Code(f"os.environ[{match[1]!r}]")
    settings = {"value": _expand_references(value.expression, context)}
    return Code(f"OmegaConf.to_object(OmegaConf.create({settings!r}))['value']")


def _expand_references(expression: str, context: dict[str, Any]) -> str:
    """Return `expression` with only the resolvers that OmegaConf has by default."""

    def expand_reference(match: re.Match[str]) -> str:
        value = context.get(normalize_key(match[1]))
        return match[0] if value is None else _expand_references(str(value), context)

    return re.sub(r"\$\{([\w.]+)\}", expand_reference, expand_aliases(expression))


def _add_indentation(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
