"""Loaders of the functions that workers run.

A job refers to a loader, which pickles by name and which only a worker calls. So the driver imports
neither Torch nor an environment, while mypy still checks that each function exists.
"""

from collections.abc import Callable
from typing import Any

lazy from gaesweep.envs import probe
lazy from gaesweep.execution.training_jobs import estimate_run_seconds, prepare_worker, train_run


def load_train() -> Callable[..., Any]:
    prepare_worker()
    return train_run


def load_time_estimate() -> Callable[..., Any]:
    prepare_worker()
    return estimate_run_seconds


def load_probe() -> Callable[..., Any]:
    return probe.probe_env


def load_data_file_check() -> Callable[..., Any]:
    return probe.reclassify_data_files


def load_episode_check() -> Callable[..., Any]:
    return probe.play_random_episode


def load_trajectory_check() -> Callable[..., Any]:
    return probe.compute_step_digests


def load_spec_listing() -> Callable[..., Any]:
    return probe.list_builtin_specs
