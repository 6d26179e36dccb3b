"""The jobs that train. Only workers import this module, because it imports Torch and Numba."""

import math
import statistics
import time
from collections.abc import Callable
from functools import cache, partial

# Runs import these on first use, so each fork would otherwise import them again.
import gymnasium.envs.classic_control  # noqa: F401
import numpy.ma  # noqa: F401
import torch.utils.serialization  # noqa: F401
from numba.core import event as numba_events

import gaesweep.envs.dynamics.classic_control  # noqa: F401
from gaesweep import clock
from gaesweep.algorithms.compiled.jit import list_loaded_kernels, load_kernels
from gaesweep.config.settings import Run
from gaesweep.envs.building import make_env
from gaesweep.envs.importing import use_source_snapshot
from gaesweep.envs.source import Source
from gaesweep.execution.events import CompilationChanged, RolloutEnded, emit_event
from gaesweep.execution.worker import request_preload
from gaesweep.storage.records import RunResult
from gaesweep.training.evaluation import dynamics_check_results, open_model
from gaesweep.training.trainer import prepare_process, train

_MIN_POINT_COUNT = 25
_MAX_POINT_INTERVAL_SECONDS = 0.5
_TIMING_SECONDS = 1.0


class _CompilationListener(numba_events.Listener):
    def __init__(self) -> None:
        self._depth = 0  # compilations nest

    def on_start(self, event: numba_events.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            emit_event(CompilationChanged(True))

    def on_end(self, event: numba_events.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            emit_event(CompilationChanged(False))


@cache
def prepare_worker() -> None:
    """Do, before the first fork, the setup that every run would otherwise repeat."""
    prepare_process()
    numba_events.register("numba:compile", _CompilationListener())


class _RolloutReporter:
    """Emits a run's logged values, skipping rollouts that are close in both steps and time."""

    def __init__(self, total_steps: int) -> None:
        self._total_steps = total_steps
        self._next_step, self._next_time = 0.0, 0.0

    def __call__(self, step: int, compute_values: Callable[[], dict[str, float]]) -> None:
        if step >= self._next_step or clock.get_time() >= self._next_time:
            emit_event(RolloutEnded(step, compute_values(), time.time()))
            self._next_step = min(step + self._total_steps / _MIN_POINT_COUNT, self._total_steps)
            self._next_time = clock.get_time() + _MAX_POINT_INTERVAL_SECONDS


def train_run(
    run: Run, source: Source, versions: dict[str, str], report_rollouts: bool = False
) -> RunResult:
    """Call `trainer.train` with `run`, `source` and `versions`.

    With `report_rollouts`, emit `RolloutEnded` events meanwhile.
    """
    try:
        hook = _RolloutReporter(run.cell.steps) if report_rollouts else None
        return train(run, source, versions, hook)
    finally:
        request_preload(partial(_restore_caches, list_loaded_kernels(), dynamics_check_results))


def _restore_caches(kernel_names: set[str], check_results: dict[object, bool]) -> None:
    """Keep in the worker what a run has loaded and checked, for the runs after it."""
    load_kernels(kernel_names - list_loaded_kernels())
    dynamics_check_results.update(check_results)


class _TimingFinished(BaseException):
    """Stops a run that is only being timed."""


def estimate_run_seconds(run: Run, source: Source, versions: dict[str, str]) -> float:
    """Train `run` for about a second, and extrapolate its duration from its rollouts.

    Evaluation is included only for a run that is short enough to time in full. `source` and
    `versions` are as in `trainer.train`.
    """
    durations: list[float] = []
    start_time = clock.get_time()
    env_factory = partial(make_env, run.cell.env, source)
    with use_source_snapshot(source), open_model(run, env_factory, run.cell.n_envs) as model:
        setup_seconds = clock.get_time() - start_time

        def record_rollout() -> None:
            durations.append(clock.get_time() - start_time - setup_seconds - sum(durations))
            if sum(durations) > _TIMING_SECONDS:
                raise _TimingFinished

        try:
            model.fit(record_rollout)
        except _TimingFinished:
            rollout_count = math.ceil(run.cell.steps / (run.cell.ppo.n_steps * run.cell.n_envs))
            return setup_seconds + rollout_count * statistics.median(durations)
    start_time = clock.get_time()
    train(run, source, versions)
    return clock.get_time() - start_time
