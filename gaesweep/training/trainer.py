"""One run: a cell and a seed in, a curve, scores and a model out."""

import io
import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from gymnasium import Env
from threadpoolctl import threadpool_limits

from gaesweep import clock
from gaesweep.config.columns import DIAGNOSTICS, get_score_columns
from gaesweep.config.settings import NUMERICS, Run
from gaesweep.envs.building import make_env
from gaesweep.envs.importing import use_source_snapshot
from gaesweep.envs.simulators import get_installed_versions
from gaesweep.envs.source import Source
from gaesweep.envs.tracking import FileTracker
from gaesweep.errors import DivergedError, InputError
from gaesweep.storage.records import TRAINING_LIBRARIES, RunResult, RunStatus
from gaesweep.training.curve import compute_bin_means, round_score, summarize_episodes
from gaesweep.training.evaluation import (
    evaluate_trained,
    evaluate_untrained,
    open_model,
    recheck_dynamics,
)
from gaesweep.training.rollout_log import RolloutHook, compute_logged_values
from gaesweep.training.sweep_ppo import SweepPPO
from gaesweep.training.wrapper_statistics import (
    restore_wrapper_statistics,
    serialize_wrapper_statistics,
)

_DIAGNOSTIC_DIGITS = 4


@cache
def prepare_process() -> dict[str, str]:
    """Do the work that only a process's first run needs, and return the libraries' versions."""
    torch.set_num_threads(1)
    threadpool_limits(1)
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports a second's worth of modules
    return get_installed_versions(TRAINING_LIBRARIES)


def train(
    run: Run, source: Source, versions: dict[str, str], on_rollout_end: RolloutHook | None = None
) -> RunResult:
    """Train and score one run. An exception from the environment propagates.

    Args:
        run: The settings and the seed.
        source: The snapshot from which the environment is imported.
        versions: The simulators' versions that the sweep was planned with.
        on_rollout_end: Called after each rollout's update.
    """
    with clock.paused():
        library_versions = prepare_process()
    _check_versions(run, versions)
    with use_source_snapshot(source), FileTracker(run.cell.env, source) as tracker:
        result = _train_and_score(run, partial(make_env, run.cell.env, source), on_rollout_end)
        return replace(result, versions=library_versions, data_files=tracker.collect_new_files())


def _train_and_score(
    run: Run, env_factory: Callable[[], Env], on_rollout_end: RolloutHook | None
) -> RunResult:
    scores: dict[str, float] = {}
    # The three stages take turns, since a simulator may allow only one open instance.
    try:
        sampled, deterministic = evaluate_untrained(run, env_factory)
        scores |= {
            get_score_columns(key).initial_sampled: round_score(x) for key, x in sampled.items()
        }
        scores |= {
            get_score_columns(key).initial: round_score(x) for key, x in deterministic.items()
        }
        model, wrapper_statistics = _fit_model(run, env_factory, on_rollout_end)
        if not recheck_dynamics(run, env_factory, model):
            return _train_and_score(run, env_factory, on_rollout_end)
        normalizer = model.get_vec_normalize_env()
        final = evaluate_trained(
            run,
            lambda: restore_wrapper_statistics(env_factory(), wrapper_statistics),
            model.policy,
            normalizer,
        )
        scores |= {get_score_columns(key).evaluation: round_score(x) for key, x in final.items()}
    except DivergedError as error:
        return RunResult(RunStatus.DIVERGED, scores, error=str(error))
    starts, ends, values = model.episode_log.get_episodes()
    training_scores, curves = summarize_episodes(
        starts, ends, values, run.cell.steps, model.n_steps * model.n_envs
    )
    model_file = io.BytesIO()
    model.save(model_file)
    return RunResult(
        RunStatus.DONE,
        scores | training_scores,
        curves | _compute_diagnostic_curves(model, run.cell.steps),
        model=model_file.getvalue(),
        normalizer=None if normalizer is None else pickle.dumps(normalizer),
        wrapper_state=wrapper_statistics,
    )


def _check_versions(run: Run, expected: dict[str, str]) -> None:
    installed = get_installed_versions(expected)
    if installed != expected or run.cell.numerics != NUMERICS:
        raise InputError(
            f"this worker has {installed} and gaesweep numerics {NUMERICS}, not {expected} and "
            f"{run.cell.numerics}; install the same versions everywhere"
        )


def _fit_model(
    run: Run, env_factory: Callable[[], Env], hook: RolloutHook | None
) -> tuple[SweepPPO, bytes | None]:
    with open_model(run, env_factory, run.cell.n_envs) as model:
        start = clock.get_time()

        def compute_values() -> dict[str, float]:
            return compute_logged_values(model, clock.get_time() - start)

        model.fit(hook and (lambda: hook(model.num_timesteps, compute_values)))
        return model, serialize_wrapper_statistics(model.envs[0])


def _compute_diagnostic_curves(model: SweepPPO, steps: int) -> dict[str, list[float]]:
    """Each step carries the values of the update that its rollout fed."""
    rows = np.array(model.diagnostics, float)
    ends = np.arange(1, len(rows) + 1) * model.n_steps * model.n_envs
    return {
        name: [
            round_score(mean, _DIAGNOSTIC_DIGITS) for mean in compute_bin_means(ends, column, steps)
        ]
        for name, column in zip(DIAGNOSTICS, rows.T, strict=True)
    }
