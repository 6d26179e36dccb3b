"""The cells of a block: a set of axes whose every combination is a cell."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from gaesweep.config.grammar import format_value
from gaesweep.config.hydra_keys import OUTPUT_DIRECTORY_KEYS
from gaesweep.config.interpolation import Interpolator, has_interpolation
from gaesweep.config.keys import GRID_KEYS, KWARG_PREFIX, is_known_key, normalize_key
from gaesweep.config.overrides import redact_setting_paths
from gaesweep.config.paths import create_alias, is_absolute_path
from gaesweep.config.placeholders import Placeholder, extract_placeholders
from gaesweep.config.schema import validate_setting
from gaesweep.config.settings import Cell, EnvConfig, PpoSettings
from gaesweep.config.trees import Location, list_leaves, map_leaves
from gaesweep.config.values import check_length
from gaesweep.errors import InputError

MAX_ROLLOUT_SIZE = 10**7
_SCALAR_KEYS = [name for name in Cell.__dataclass_fields__ if is_known_key(name) and name != "env"]

type Axes = dict[str, list[Any]]


def expand_block(axes: Axes, interpolator: Interpolator) -> list[Cell]:
    """Return the cell of every combination of `axes`, which has every key of the schema.

    Args:
        axes: The values of each key.
        interpolator: Resolves the interpolations among them, for each cell.
    """
    interpolated = [
        key
        for key, values in axes.items()
        if is_known_key(key) and key not in GRID_KEYS and has_interpolation(values)
    ]
    if not interpolated:
        return _combine_axes(axes, {})
    cells: dict[tuple[str, str], Cell] = {}
    for settings in _iterate_combinations(axes, _list_linked_keys(axes)):
        interpolator.set_settings(settings)
        resolved = {key: _resolve_value(key, settings[key], interpolator) for key in interpolated}
        fixed = {key: [value] for key, value in (settings | resolved).items()}
        for cell in _combine_axes(axes | fixed, settings):
            cells.setdefault((cell.id, cell.env.key), cell)
    return list(cells.values())


def _list_linked_keys(axes: Axes) -> list[str]:
    """Return the keys that have an interpolation, or that one may refer to.

    Resolving is slow, so it is not repeated for the other axes.
    """
    sources = [key for key in axes if not is_known_key(key) or has_interpolation(axes[key])]
    text = " ".join(str(leaf) for key in sources for leaf in list_leaves(axes[key]))
    words = re.findall(r"\w+", re.sub(r"\$\{\s*[\w.]+\s*:", "", text))  # not resolvers' names
    names = {part for word in words for part in (word, *normalize_key(word).split("."))}
    return [key for key in axes if key in sources or not names.isdisjoint(key.split("."))]


def _resolve_value(key: str, expression: Any, interpolator: Interpolator) -> Any:
    value = interpolator.resolve_key(key)
    try:
        return validate_setting(key, value)
    except InputError as error:
        message = interpolator.redact_variables(str(error))
        raise InputError(f"{message} It is the value of {format_value(expression)}.") from None


def _iterate_combinations(axes: Axes, keys: list[str]) -> Iterator[dict[str, Any]]:
    return (dict(zip(keys, values, strict=True)) for values in product(*(axes[k] for k in keys)))


def _combine_axes(axes: Axes, context: dict[str, Any]) -> list[Cell]:
    """Cells share their EnvConfig and PpoSettings objects, so each is built once."""
    env_keys = [key for key in axes if key.partition(".")[0] == "env"]
    envs = [_make_env_config(x, context) for x in _iterate_combinations(axes, env_keys)]
    ppos = [
        PpoSettings(**{key.removeprefix("ppo."): value for key, value in settings.items()})
        for settings in _iterate_combinations(axes, [key for key in axes if key.startswith("ppo.")])
    ]
    for ppo, n_envs in product(ppos, axes["n_envs"]):
        _check_batch_sizes(ppo, n_envs)
    scalars = _iterate_combinations(axes, _SCALAR_KEYS)
    return [Cell(env=env, ppo=ppo, **x) for env, ppo, x in product(envs, ppos, scalars)]


def _make_env_config(settings: dict[str, Any], context: dict[str, Any]) -> EnvConfig:
    arguments = {"kwargs": _build_kwargs(settings), "wrappers": settings["env.wrappers"]}
    arguments, placeholders = extract_placeholders(map_leaves(_redact_absolute_path, arguments))
    has_secret = any(placeholder.location for placeholder in placeholders.values())
    env = EnvConfig(
        id=settings["env"],
        max_episode_steps=settings["env.max_episode_steps"],
        info_keys=settings["env.info_keys"],
        data_files=settings["env.data_files"],
        placeholders=placeholders,
        context=_select_context(context) if has_secret else {},
        **arguments,
    )
    for key, text in env.columns.items():
        check_length(key, text)
    return env


def _select_context(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings to store with a secret, without those that are already resolved."""
    omitted = (*GRID_KEYS, *OUTPUT_DIRECTORY_KEYS)
    return {
        key: redact_setting_paths(key, value)
        for key, value in settings.items()
        if key not in omitted
    }


def _redact_absolute_path(location: Location, leaf: Any) -> Any:
    if location[-1] == "_target_" or not is_absolute_path(leaf):
        return leaf
    alias = create_alias(leaf)
    return Placeholder(leaf, alias, alias)


def _build_kwargs(settings: dict[str, Any]) -> dict[str, Any]:
    kwargs = dict(settings["env.kwargs"])
    for key, value in settings.items():
        if not key.startswith(KWARG_PREFIX):
            continue
        *parents, name = key.removeprefix(KWARG_PREFIX).split(".")
        mapping = kwargs
        for parent in parents:
            if not isinstance(child := mapping.get(parent), dict | None):
                raise InputError(f"Cannot set {key}: {parent} is set, and is not a mapping.")
            mapping[parent] = mapping = dict(child or {})
        if value != {} or not isinstance(mapping.get(name), dict):
            mapping[name] = value
    if "max_episode_steps" in kwargs:
        raise InputError(f"Write env.max_episode_steps instead of {KWARG_PREFIX}max_episode_steps.")
    return kwargs


def _check_batch_sizes(ppo: PpoSettings, n_envs: int) -> None:
    if (rollout_size := ppo.n_steps * n_envs) > MAX_ROLLOUT_SIZE:
        raise InputError(
            f"ppo.n_steps × n_envs must be <= {MAX_ROLLOUT_SIZE:,}, got {rollout_size:,}."
        )
    for name, size in (("ppo.batch_size", ppo.batch_size), ("ppo.n_steps × n_envs", rollout_size)):
        if ppo.normalize_advantage and size == 1:
            raise InputError(f"{name} must be >= 2 unless ppo.normalize_advantage=false, got 1.")
