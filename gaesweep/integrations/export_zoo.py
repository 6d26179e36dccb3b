"""A cell as an entry of RL Baselines3 Zoo's hyperparameter file."""

import shlex
from typing import Any

import yaml

from gaesweep.config.settings import EnvConfig
from gaesweep.integrations.export_script import get_script_env_id
from gaesweep.integrations.exported_cell import Code, ExportedCell
from gaesweep.training.export import SB3_SCRIPT, ZOO_ENTRY


def format_zoo_entry(exported: ExportedCell) -> str:
    """Return a file of one entry, with the command that trains it as a comment.

    The Zoo takes only a registered id and plain YAML. Any other environment is the one that the
    exported script registers.
    """
    cell = exported.cell
    entry: dict[str, Any] = {
        "policy": exported.policy,
        "n_timesteps": cell.steps,
        "n_envs": cell.n_envs,
        **{k: str(x) if isinstance(x, Code) else x for k, x in exported.get_ppo_kwargs().items()},
        "normalize": _format_normalize(exported.normalize_kwargs),
        **({"frame_stack": cell.frame_stack} if cell.frame_stack else {}),
    }
    if _can_express_env(exported):
        env_id, package = exported.env_id, cell.env.id.rpartition(":")[0]
        entry |= _get_env_settings(cell.env)
    else:
        env_id, package = get_script_env_id(exported), SB3_SCRIPT.removesuffix(".py")
    command = ["python", "-m", "rl_zoo3.train", "--algo", "ppo", "--env", env_id]
    command += ["--conf-file", ZOO_ENTRY, *(["--gym-packages", package] if package else [])]
    comments = [
        "# In this directory:",
        f"#   {shlex.join(command)}",
        *exported.format_differences(),
    ]
    if exported.has_integer_observations:
        comments.append("# RL Zoo casts normalised observations back to their integer dtype.")
    return "\n".join([*comments, yaml.safe_dump({env_id: entry}, sort_keys=False, width=1000)])


def _format_normalize(kwargs: dict[str, Any] | None) -> Any:
    return False if kwargs is None else kwargs or True


def _can_express_env(exported: ExportedCell) -> bool:
    config = exported.cell.env
    has_secret = any(placeholder.location for placeholder in config.placeholders.values())
    has_local_code = any(".py:" in x or x.startswith("__main__:") for x in config.targets)
    arguments = [config.kwargs, config.wrappers]
    has_tuple = yaml.safe_load(yaml.safe_dump(arguments)) != arguments
    has_adapter = exported.adapter_kwargs is not None
    return exported.is_registered and not (has_secret or has_local_code or has_tuple or has_adapter)


def _get_env_settings(config: EnvConfig) -> dict[str, Any]:
    limit = {"max_episode_steps": config.max_episode_steps} if config.max_episode_steps else {}
    wrappers: list[Any] = []
    for wrapper in config.wrappers:
        name = wrapper["_target_"].replace(":", ".")
        arguments = {key: value for key, value in wrapper.items() if key != "_target_"}
        wrappers.append({name: arguments} if arguments else name)
    settings = {"env_kwargs": config.kwargs | limit, "env_wrapper": wrappers}
    return {name: value for name, value in settings.items() if value}
