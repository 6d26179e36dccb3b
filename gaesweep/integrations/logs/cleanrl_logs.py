"""The run in a TensorBoard event file that one of CleanRL's PPO scripts wrote."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from gaesweep.config.columns import RETURN
from gaesweep.config.ids import parse_setting
from gaesweep.config.numbers import validate_integer
from gaesweep.config.schema import validate_setting
from gaesweep.config.settings import LINEAR
from gaesweep.config.yaml_files import wrap_file_errors
from gaesweep.errors import InputError, require_extra
from gaesweep.integrations.logs.events import EventLog, parse_events
from gaesweep.integrations.logs.records import EpisodeSeries, LoggedRun, NotPpoError, Tool
from gaesweep.integrations.logs.settings import GivenSettings, describe_value, format_columns

_RETURN_TAG, _LENGTH_TAG = "charts/episodic_return", "charts/episodic_length"
_ITERATION_TAG, _SETTINGS_TAG = "charts/SPS", "hyperparameters/text_summary"
_KEYS = {
    "env_id": "env",
    "gym_id": "env",
    "total_timesteps": "steps",
    "num_envs": "n_envs",
    "gamma": "gamma",
    "gae_lambda": "gae_lambda",
    "learning_rate": "ppo.learning_rate",
    "num_steps": "ppo.n_steps",
    "minibatch_size": "ppo.batch_size",
    "update_epochs": "ppo.n_epochs",
    "clip_coef": "ppo.clip_range",
    "norm_adv": "ppo.normalize_advantage",
    **{name: f"ppo.{name}" for name in ("ent_coef", "vf_coef", "max_grad_norm", "target_kl")},
}
# These have no effect on training, or follow from the others: `batch_size` is the rollout's size.
_IGNORED = re.compile(
    r"seed|cuda|device|torch_deterministic|track|prod_mode|capture_video|(save|upload)_model"
    r"|(wandb|hf)_\w+|run_name|batch_size|num_(iterations|updates|minibatches)|anneal_lr"
)
_RUN_NAME = re.compile(r"(?P<env_id>.+?)__(?P<exp_name>.+)__(?P<seed>\d+)__\d+")


def read_cleanrl_run(path: Path, given: GivenSettings) -> LoggedRun | None:
    """Return the run in the event file at `path`, or None if CleanRL did not write it.

    `given` completes its settings. Raises NotPpoError for a run of another algorithm.
    """
    content = path.read_bytes()
    if not any(marker.encode() in content for marker in (_RETURN_TAG, "|total_timesteps|")):
        return None
    require_extra(f"Reading {path}", "tensorboard", "tensorboard")
    events = parse_events(path, content, (_RETURN_TAG, _LENGTH_TAG, _ITERATION_TAG, _SETTINGS_TAG))
    arguments = _parse_table(events.texts.get(_SETTINGS_TAG, ""))
    if arguments and "gae_lambda" not in arguments:
        raise NotPpoError("its hyperparameters have no gae_lambda")
    if not arguments and (name := _RUN_NAME.fullmatch(path.resolve().parent.name)):
        arguments = {key: parse_setting(text) for key, text in name.groupdict().items()}
    with wrap_file_errors(str(path)):
        logged = format_columns(_convert_arguments(arguments))
    columns = given.complete_columns(path, logged, {})
    if (seed := given.select_seed(path, arguments.get("seed"))) is None:
        raise InputError(f"{path} does not state the seed. Add seed=VALUE to the command.")

    steps, n_envs = int(columns["steps"]), int(columns.get("n_envs", 1))
    rollout_size = int(columns.get("ppo.n_steps", 1)) * n_envs
    return LoggedRun(
        path=path,
        tool=Tool.CLEANRL,
        columns=columns,
        seed=seed,
        episodes=_get_episodes(events, n_envs),
        trained_steps=max(events.scalars[_ITERATION_TAG][0], default=None),
        required_steps=steps - steps % rollout_size,  # CleanRL rounds down, and SB3 up
        seconds=events.seconds,
    )


def _parse_table(markdown: str) -> dict[str, Any]:
    rows = re.findall(r"^\|\s*(\w+)\s*\|\s*(.*?)\s*\|\s*$", markdown, re.MULTILINE)
    return {
        name: None if text == "None" else parse_setting(text)
        for name, text in rows
        if name != "param"
    }


def _convert_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """An argument that gaesweep has no key for gets one, so that it still separates cells."""
    values: dict[str, Any] = {}
    for name, value in arguments.items():
        if name == "minibatch_size" and not value:
            continue  # logged before it was computed
        if key := _KEYS.get(name):
            values[key] = validate_setting(key, value)
        elif value is not None and not _IGNORED.fullmatch(name):
            values[f"ppo.{name}"] = describe_value(value)
    if arguments.get("anneal_lr") and "ppo.learning_rate" in values:
        schedule = f"{LINEAR}{values['ppo.learning_rate']}"
        values["ppo.learning_rate"] = validate_setting("ppo.learning_rate", schedule)
    if "num_minibatches" in arguments and "ppo.batch_size" not in values:
        count = validate_integer("num_minibatches", arguments["num_minibatches"], ge=1)
        values["ppo.batch_size"] = values.get("n_envs", 1) * values.get("ppo.n_steps", 0) // count
    return values


def _get_episodes(events: EventLog, n_envs: int) -> EpisodeSeries:
    ends, returns = (np.array(column, float) for column in events.scalars[_RETURN_TAG])
    length_steps, lengths = (np.array(column, float) for column in events.scalars[_LENGTH_TAG])
    if len(lengths) and np.array_equal(length_steps, ends[: len(lengths)]):
        # A crash can separate the last return from its length.
        ends, returns = ends[: len(lengths)], returns[: len(lengths)]
        spans = np.nan_to_num(lengths * n_envs)
    else:  # each episode is placed between the previous one's end and its own
        spans = np.diff(ends, prepend=0)
    starts = (ends - spans.clip(min=1)).clip(min=0)
    starts[:1] = 0
    return EpisodeSeries(starts, np.maximum(ends, starts + 1), {RETURN: returns})
