"""From overrides, a config file, an RL Zoo entry and presets to every cell of the grid."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from gaesweep.config.cells import Axes, expand_block
from gaesweep.config.config_file import ConfigReader
from gaesweep.config.hydra_keys import OUTPUT_DIRECTORY_KEYS, convert_hydra_overrides
from gaesweep.config.ids import format_setting
from gaesweep.config.interpolation import has_interpolation, open_interpolator, resolve_settings
from gaesweep.config.keys import GRID_KEYS, is_known_key, make_unknown_key_error
from gaesweep.config.mappings import convert_python_settings, format_overrides
from gaesweep.config.overrides import (
    Layer,
    Override,
    flatten_mapping,
    is_section,
    merge_overrides,
    parse_overrides,
    validate_override,
)
from gaesweep.config.presets import PRESET_DIRECTORY, list_presets, resolve_env_name
from gaesweep.config.schema import INITIAL_SEED_COUNT, KEYS, validate_setting
from gaesweep.config.settings import AutoSeeds, Cell
from gaesweep.config.values import MAX_RUNS, make_size_error, make_value_error
from gaesweep.config.zoo import ZooFile
from gaesweep.errors import InputError

DEFAULT_SWEEP = "quick"
# A block's key for the policy of its RL Zoo entry, which is not a setting.
_ZOO_POLICY = "_zoo_policy"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grid:
    """The cells and seeds of one command.

    Attributes:
        overrides: The overrides that give this grid again, those of the config file included.
            They hold no absolute path and no resolved interpolation.
        cells: Every combination of the axes.
        seeds: The seeds of every cell; with `seeds=auto`, those that it starts with.
        auto: The settings of `seeds=auto`, or None.
        objects: The classes and factories given as Python objects, by `EnvConfig.targets` name.
        output_directory: The value of `hydra.sweep.dir` or `hydra.run.dir`, if either is set.
        zoo_policies: The `policy` of each environment's RL Zoo entry, by `EnvConfig.key`.
    """

    overrides: list[str]
    cells: list[Cell]
    seeds: list[int]
    auto: AutoSeeds | None = None
    objects: dict[str, Callable[..., Any]] = field(default_factory=dict)
    output_directory: Path | None = None
    zoo_policies: dict[str, str] = field(default_factory=dict)


def expand_grid(
    overrides: Iterable[str] | Mapping[str, Any], config: str | Path | None = None
) -> Grid:
    """Return the validated grid, or raise InputError.

    Args:
        overrides: `KEY=VALUES` strings, or a mapping that is read as a config file is. In a
            mapping, `env` and each wrapper may also be a class or a factory.
        config: A YAML file, which `overrides` go over.
    """
    objects: dict[str, Callable[..., Any]] = {}
    if isinstance(overrides, Mapping):
        settings, objects = convert_python_settings(overrides)
        overrides = format_overrides(settings)
    layer = _read_user_layer(overrides, config)
    blocks = _list_blocks(layer)

    shared = {
        key: _get_shared_value(key, blocks) for key in ("seeds", "auto.goal", "auto.max_seeds")
    }
    seeds, auto = shared["seeds"], None
    if seeds == "auto":
        seeds = list(range(INITIAL_SEED_COUNT))
        auto = AutoSeeds(shared["auto.goal"], shared["auto.max_seeds"])
        if "auto.goal" in layer:  # reports read the goal from the recorded overrides
            layer["auto.goal"] = Override("auto.goal", auto.goal, [auto.goal])
    elif unused := [key for key in layer if key.startswith("auto.")]:
        logger.warning("%s has no effect, since seeds is not auto.", unused[0])
    _check_run_count(layer, len(seeds) * sum(map(_count_cells, blocks)))

    cells: list[Cell] = []
    zoo_policies: dict[str, str] = {}
    with open_interpolator() as interpolator:
        for block in blocks:
            cells += (block_cells := expand_block(block, interpolator))
            for policy in block.get(_ZOO_POLICY, ()):
                zoo_policies |= {cell.env.key: policy for cell in block_cells}
    directories = [blocks[0][key][0] for key in OUTPUT_DIRECTORY_KEYS if key in layer]
    recorded = [
        x.format_for_storage() for x in layer.values() if x.key not in OUTPUT_DIRECTORY_KEYS
    ]
    output_directory = next((Path(str(x)) for x in directories if x is not None), None)
    return Grid(recorded, cells, seeds, auto, objects, output_directory, zoo_policies)


def _read_user_layer(texts: Iterable[str], config: str | Path | None) -> Layer:
    overrides = parse_overrides(convert_hydra_overrides(texts))
    if config is None:
        return merge_overrides(overrides)
    reader = ConfigReader(Path(config).parent, {x.key: x.text for x in overrides if x.text})
    from_file = reader.read_file(Path(config))
    return merge_overrides(
        [*from_file, *(x for x in overrides if x.key not in reader.used_choices)]
    )


def _list_blocks(layer: Layer) -> list[Axes]:
    """Split the grid at each axis that decides which other settings apply."""
    blocks: list[Axes] = []
    run_count = 0
    read_zoo_file = cache(ZooFile)
    for variant in _iterate_variants(layer):
        axes = _validate_layer(variant)
        if "seeds" not in axes and any(key.startswith("auto.") for key in axes):
            axes["seeds"] = ["auto"]
        has_grid = "gamma" in axes or "gae_lambda" in axes
        [zoo_name] = _resolve_axis("zoo", axes) or [None]
        zoo = read_zoo_file(zoo_name) if zoo_name else None
        for sweep in _resolve_axis("sweep", axes) or [None if has_grid else DEFAULT_SWEEP]:
            preset = _read_preset("sweep", sweep) if sweep else {}
            envs = _resolve_axis("env", axes) or preset.get("env")
            envs = envs or [(zoo and zoo.get_default_env()) or KEYS["env"].default]
            for env in dict.fromkeys(map(resolve_env_name, envs)):
                blocks.append(_compose_block(env, preset, zoo, axes | {"sweep": [sweep]}))
                run_count += _count_cells(blocks[-1])
                if run_count > MAX_RUNS and len(blocks) > 1:
                    _check_run_count(layer, run_count, "or more runs")
    return blocks


def _iterate_variants(layer: Layer) -> Iterator[Layer]:
    """Yield `layer` for each combination of its axes of mappings and of user-defined variables."""
    choices = []
    for key, override in layer.items():
        if len(override.values) > 1 and (
            not is_known_key(key) or any(is_section(key, value) for value in override.values)
        ):
            choices.append(
                [list(flatten_mapping(key, x, override.origin)) for x in override.values]
            )
        else:
            choices.append([[override]])
    _check_run_count(layer, math.prod(map(len, choices)), "or more runs")
    for combination in product(*choices):
        yield merge_overrides(override for overrides in combination for override in overrides)


def _validate_layer(layer: Layer) -> Axes:
    """Return the distinct, canonical values of each key."""
    expressions = " ".join(x.text for x in layer.values() if "${" in x.text)
    axes = {}
    for key, override in layer.items():
        if not (
            is_known_key(key) or key in OUTPUT_DIRECTORY_KEYS or _is_variable(key, expressions)
        ):
            raise InputError(f"{override.origin}{make_unknown_key_error(key)}")
        values = validate_override(override)
        if len(values) > 1:
            if key in GRID_KEYS or key in OUTPUT_DIRECTORY_KEYS:
                raise make_value_error(f"{override.origin}{key}", "one value", override.text)
            values = list({format_setting(value): value for value in values}.values())
        axes[key] = values
    return axes


def _is_variable(key: str, expressions: str) -> bool:
    """Return whether `key` is outside the schema's sections, and an interpolation refers to it."""
    root = key.partition(".")[0]
    is_reserved = any(known.partition(".")[0] == root for known in KEYS)
    pattern = rf"\$\{{(\s*\.*|oc\.[\w.]+:\s*){re.escape(root)}\b(?!:)"
    return not is_reserved and re.search(pattern, expressions) is not None


@cache
def _get_defaults() -> Axes:
    return {key: [validate_setting(key, field.default)] for key, field in KEYS.items()}


@cache
def _read_preset(group: str, name: str) -> Axes:
    if name not in list_presets(group):
        raise make_value_error(group, f"one of {', '.join(list_presets(group))}", name)
    overrides = ConfigReader(PRESET_DIRECTORY).read_file(PRESET_DIRECTORY / group / f"{name}.yaml")
    return _validate_layer(merge_overrides(overrides))


def _compose_block(env: str, preset: Axes, zoo: ZooFile | None, axes: Axes) -> Axes:
    block = _get_defaults() | (_read_preset("env", env) if env in list_presets("env") else {})
    block |= preset
    if zoo is not None:
        env, entry = zoo.select_entry(env)
        overrides = [x for item in entry.settings.items() for x in flatten_mapping(*item)]
        block |= {override.key: override.values for override in overrides}
        block |= {_ZOO_POLICY: [entry.policy]} if entry.policy else {}
        block |= {key: values for key, values in preset.items() if len(values) > 1}
    block |= axes | {"env": [env]}
    for key in (*GRID_KEYS, *OUTPUT_DIRECTORY_KEYS):
        if key in block:
            block[key] = _resolve_axis(key, block)
    return block


def _resolve_axis(key: str, axes: Axes) -> list[Any]:
    """Return the values of a key that is needed before the cells, and so cannot depend on one."""
    if not has_interpolation(axes.get(key)):
        return axes.get(key, [])
    constants = {name: x[0] for name, x in (_get_defaults() | axes).items() if len(x) == 1}
    return [validate_setting(key, resolve_settings(constants | {key: x}, key)) for x in axes[key]]


def _get_shared_value(key: str, blocks: list[Axes]) -> Any:
    if any(block[key] != blocks[0][key] for block in blocks):
        raise InputError(f"{key} differs between the presets or cells. Give it one value for all.")
    return blocks[0][key][0]


def _count_cells(axes: Axes) -> int:
    return math.prod(map(len, axes.values()))


def _check_run_count(layer: Layer, run_count: int, unit: str = "runs") -> None:
    if run_count > MAX_RUNS:
        keys = [key for key, override in layer.items() if len(override.values) > 1]
        raise make_size_error(" × ".join([*keys, "seeds"]), run_count, unit)
