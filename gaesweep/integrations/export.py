"""Writing a trained cell's settings as an RL Zoo entry and as a script for stock SB3."""

import logging
import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from gymnasium import Space, spaces
from stable_baselines3.common.vec_env import VecNormalize

from gaesweep.analysis.policy_evaluation import Evaluation, evaluate_cells
from gaesweep.analysis.results import Results
from gaesweep.config.settings import Cell
from gaesweep.envs import space_adapter
from gaesweep.envs.source import Source
from gaesweep.envs.space_adapter import SpaceAdapter
from gaesweep.envs.spaces import choose_policy_name
from gaesweep.envs.wrapper_stack import list_wrappers
from gaesweep.files import write_atomically
from gaesweep.integrations.export_script import format_sb3_script
from gaesweep.integrations.export_zoo import format_zoo_entry
from gaesweep.integrations.exported_cell import ExportedCell
from gaesweep.training.export import SB3_SCRIPT, SPACE_ADAPTER, ZOO_ENTRY
from gaesweep.training.global_rng import preserve_rng_state
from gaesweep.training.models import TrainedRun, load_run

logger = logging.getLogger(__name__)


def evaluate_and_export(
    results: Results, episode_count: int, export_directory: Path | None, video_path: Path | None
) -> list[Evaluation]:
    """Call `evaluate_cells`, and add the settings to the export, if any.

    Args:
        results: The scored sweep.
        episode_count: The episodes that each policy plays.
        export_directory: Where to write one policy and its cell's settings.
        video_path: Where to record one episode of that policy.
    """
    evaluations = evaluate_cells(results, episode_count, export_directory, video_path)
    if export_directory is None:
        return evaluations
    [evaluation] = evaluations
    with preserve_rng_state():
        trained = load_run(results.sweep_directory, evaluation.picked)
        paths = export_settings(trained, export_directory)
    return [replace(evaluation, exported=[*evaluation.exported, *paths])]


def export_settings(trained: TrainedRun, directory: Path) -> list[Path]:
    """Write the settings of the cell of `trained` into `directory`, and return the new paths."""
    exported = describe_cell(trained, directory)
    for difference in exported.differences:
        logger.warning("In the exported settings: %s", difference)
    texts = {ZOO_ENTRY: format_zoo_entry(exported), SB3_SCRIPT: format_sb3_script(exported)}
    if exported.adapter_kwargs is not None:
        texts[SPACE_ADAPTER] = Path(space_adapter.__file__).read_text(encoding="utf-8")
    for name, text in texts.items():
        write_atomically(directory / name, text)
    return [directory / name for name in texts]


def describe_cell(trained: TrainedRun, directory: Path) -> ExportedCell:
    """Return the cell of `trained` with what depends on its environment, for use in `directory`."""
    cell, normalizer = trained.run.cell, trained.normalizer
    with closing(trained.make_env()) as env:
        space, spec = env.observation_space, env.unwrapped.spec
        adapter = next((x for x in list_wrappers(env) if isinstance(x, SpaceAdapter)), None)
    return ExportedCell(
        cell,
        choose_policy_name(space),
        None if normalizer is None else _get_normalize_kwargs(normalizer, space),
        is_registered=spec is not None and spec.id == cell.env.id.rpartition(":")[2],
        has_integer_observations=normalizer is not None and _has_integers(normalizer, space),
        modules=_find_modules(trained.source, directory),
        adapter_kwargs={"float_observations": adapter.float_observations} if adapter else None,
        differences=_list_differences(cell),
    )


def _get_normalize_kwargs(normalizer: VecNormalize, space: Space) -> dict[str, Any]:
    kwargs: dict[str, Any] = {
        name: False for name in ("norm_obs", "norm_reward") if not getattr(normalizer, name)
    }
    if normalizer.norm_obs and isinstance(space, spaces.Dict):
        kwargs["norm_obs_keys"] = list(normalizer.norm_obs_keys or ())
    return kwargs


def _has_integers(normalizer: VecNormalize, space: Any) -> bool:
    parts = [space[key] for key in normalizer.norm_obs_keys or ()] or [space]
    return normalizer.norm_obs and any(part.dtype.kind != "f" for part in parts)


def _find_modules(source: Source, directory: Path) -> dict[str, tuple[str, str]]:
    modules = {}
    for location, name in source.files.items():
        module = source.modules[name]
        root = Path(module.path).parents[name.count(".") + module.is_package]
        modules[location] = (os.path.relpath(root, directory.resolve()), name)
    return modules


def _list_differences(cell: Cell) -> list[str]:
    differences = []
    if cell.value_lambda not in (None, cell.gae_lambda):
        differences.append(
            f"SB3 has no value_lambda={cell.value_lambda:g}; its critic's target uses gae_lambda."
        )
    if names := [x.rpartition(":")[2] for x in cell.env.targets if x.startswith("__main__:")]:
        differences.append(f"Copy the definition of {', '.join(names)} into {SB3_SCRIPT}.")
    return differences
