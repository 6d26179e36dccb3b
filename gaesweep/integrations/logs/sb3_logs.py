"""The runs in a directory of Monitor files, which SB3 or RL Zoo wrote."""

import hashlib
import logging
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from gaesweep.config.columns import RETURN
from gaesweep.config.schema import KEYS, validate_setting
from gaesweep.config.yaml_files import wrap_file_errors
from gaesweep.errors import InputError
from gaesweep.integrations.logs import monitor
from gaesweep.integrations.logs.discovery import LogDirectory
from gaesweep.integrations.logs.monitor import MonitorLog
from gaesweep.integrations.logs.records import LoggedRun, Tool
from gaesweep.integrations.logs.sb3_model import ModelInfo, is_checkpoint_name, read_model_info
from gaesweep.integrations.logs.settings import (
    Columns,
    GivenSettings,
    convert_sb3_hyperparameters,
    format_columns,
)
from gaesweep.integrations.logs.zoo_logs import ZooConfig, read_final_evaluation, read_zoo_config

# Above every real seed, and short enough for a spreadsheet to keep its digits.
DERIVED_SEEDS = range(10**10, 10**11)
# Files that are further apart in time cannot be the parallel environments of one run.
_MAX_GAP_SECONDS = 60
# Steps that wrappers take at a reset, such as Atari's no-ops, are logged but not trained on.
_MAX_EXCESS_FRACTION = 0.1

logger = logging.getLogger(__name__)


def read_sb3_runs(directory: LogDirectory, given: GivenSettings) -> Iterator[LoggedRun]:
    """Yield the runs of the Monitor files in `directory`, with `given` for what they lack.

    Raises NotPpoError if another algorithm wrote them.
    """
    zoo = read_zoo_config(directory.path)
    logs = list(map(monitor.read_monitor_log, directory.monitor_paths))
    models = {path.stem: path for path in directory.model_paths}
    stems = [log.path.name.removesuffix(monitor.SUFFIX).rstrip("._-") for log in logs]
    if (
        len(logs) > 1
        and not zoo
        and (models.keys() >= set(stems) or _has_separate_runs(logs, given))
    ):
        for log, stem in zip(logs, stems, strict=True):
            model = _select_model([models[stem]] if stem in models else [])
            yield _build_run(log.path, [log], model, None, given)
    else:
        yield _build_run(directory.path, logs, _select_model(directory.model_paths), zoo, given)


def _has_separate_runs(logs: list[MonitorLog], given: GivenSettings) -> bool:
    """Return whether `given` says that each of `logs` is a run of its own."""
    n_envs = int(given.columns.get("n_envs", 0))
    has_ranks = all(monitor.has_rank_name(log.path) for log in logs)
    return n_envs == 1 if has_ranks else n_envs not in (0, len(logs))


def _select_model(paths: list[Path]) -> ModelInfo | None:
    """Return the model that trained longest. Checkpoints are read only if there is no other."""
    for is_checkpoint in (False, True):
        selected = [path for path in paths if is_checkpoint_name(path) == is_checkpoint]
        if models := list(filter(None, map(read_model_info, selected))):
            latest = max(models, key=lambda model: model.trained_steps)
            for model in models:
                if (model.entry, model.seed) != (latest.entry, latest.seed):
                    raise InputError(
                        f"{model.path} and {latest.path} have different settings. Add the one "
                        "that belongs to the Monitor files next to them as a PATH."
                    )
            return latest
    return None


def _build_run(
    path: Path,
    logs: list[MonitorLog],
    model: ModelInfo | None,
    zoo: ZooConfig | None,
    given: GivenSettings,
) -> LoggedRun:
    action_repeat = given.action_repeat or (zoo.action_repeat if zoo else 1)
    logged_steps = sum(log.lengths.sum() for log in logs) / action_repeat
    initial_steps = _get_initial_steps(model, logged_steps) if model else 0
    logged, inferred = (zoo.columns, {}) if zoo else _get_columns(path, logs, model, initial_steps)
    columns = given.complete_columns(path, logged, inferred)
    _check_parallel_logs(path, logs, (logged | given.columns).get("n_envs"))

    steps, n_envs = int(columns["steps"]), int(columns.get("n_envs", 1))
    episodes = monitor.compute_episode_series(logs, n_envs, action_repeat)
    rollout_size = int(columns.get("ppo.n_steps", KEYS["ppo.n_steps"].default)) * n_envs
    if (last_step := episodes.ends.max(initial=0)) > (steps + rollout_size) * (
        1 + _MAX_EXCESS_FRACTION
    ):
        raise InputError(
            f"The Monitor files of {path} count {last_step:,.0f} steps, expected about {steps:,}. "
            "Check that they are of one run, and the values of steps, n_envs and ppo.n_steps. If a "
            "wrapper outside the Monitor repeats each action N times, add action_repeat=N."
        )
    seed = given.select_seed(path, zoo.seed if zoo else model.seed if model else None)
    is_final = model is not None and not is_checkpoint_name(model.path)
    return LoggedRun(
        path=path,
        tool=Tool.RL_ZOO if zoo else Tool.SB3,
        columns=columns,
        seed=_derive_seed(logs) if seed is None else seed,
        episodes=episodes,
        trained_steps=model.trained_steps - initial_steps if model and is_final else None,
        required_steps=steps,
        scores=read_final_evaluation(path, steps),
        versions=model.versions if model else {},
        seconds=max(log.seconds for log in logs),
    )


def _get_initial_steps(model: ModelInfo, logged_steps: float) -> int:
    """After several calls of `learn`, the Monitor covers either all of them or only the last."""
    last_call_steps = model.trained_steps - model.initial_steps
    is_last_call = abs(logged_steps - last_call_steps) < abs(logged_steps - model.trained_steps)
    return model.initial_steps if is_last_call else 0


def _get_columns(
    path: Path, logs: list[MonitorLog], model: ModelInfo | None, initial_steps: int
) -> tuple[Columns, Columns]:
    """Return what the files state, and what they only suggest."""
    values: dict[str, Any] = {}
    inferred: dict[str, Any] = {}
    if model is not None:
        with wrap_file_errors(str(model.path)):
            values = convert_sb3_hyperparameters(model.entry) | model.opaque_schedules
            values["steps"] = validate_setting("steps", model.requested_steps - initial_steps)
        del values["normalize"]
        if model.is_normalized is not None:
            # The zip shows that VecNormalize was present, but not what it normalised.
            (inferred if model.is_normalized else values)["normalize"] = model.is_normalized
        # The zip's only trace of frame stacking and of other wrappers.
        values["ppo.observation_shape"] = model.observation_shape
        if initial_steps:
            values["ppo.pretrained_steps"] = initial_steps
    elif all(monitor.has_rank_name(log.path) for log in logs):
        inferred["n_envs"] = len(logs)
    if len(env_ids := {log.env_id for log in logs if log.env_id}) > 1:
        names = " and ".join(sorted(env_ids))
        raise InputError(f"The Monitor files of {path} are of {names}, expected one environment.")
    with wrap_file_errors(str(path)):
        if env_ids:
            values["env"] = validate_setting("env", env_ids.pop())
        return format_columns(values), format_columns(inferred)


def _check_parallel_logs(path: Path, logs: list[MonitorLog], n_envs: str | None) -> None:
    """Raise InputError unless `logs` can be the environments of one run."""
    if n_envs:
        if len(logs) > int(n_envs):
            raise InputError(
                f"{path} has {len(logs)} Monitor files, but its run had n_envs={n_envs}. "
                "Name only the files of that run."
            )
        if len(logs) < int(n_envs) and monitor.has_rank_name(logs[0].path):
            logger.warning("%s is scored on %d of its %s environments.", path, len(logs), n_envs)
        return
    ordered = sorted(logs, key=lambda log: log.start_time)
    has_gap = any(
        later.start_time > earlier.start_time + earlier.seconds + _MAX_GAP_SECONDS
        for earlier, later in pairwise(ordered)
    )
    if has_gap or (len(logs) > 1 and not all(monitor.has_rank_name(log.path) for log in logs)):
        raise InputError(
            f"The {len(logs)} Monitor files of {path} may not be of one run. Add n_envs="
            f"{len(logs)} if they are, or n_envs=1 if each is a run, or name the files of one run."
        )


def _derive_seed(logs: list[MonitorLog]) -> int:
    """The number identifies the run: it stays when the log grows or is moved."""
    log = min(logs, key=lambda log: log.path.name)
    identity = repr([round(log.start_time, 3), log.lengths[:20].tolist()])
    returns = log.values[RETURN][:20].round(4).tobytes()
    digest = hashlib.sha256(identity.encode() + returns).digest()
    return DERIVED_SEEDS[int.from_bytes(digest) % len(DERIVED_SEEDS)]
