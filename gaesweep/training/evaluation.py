"""Scoring a run's policy on whole episodes, before and after training."""

import copy
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from gymnasium import Env
from gymnasium.wrappers import TimeLimit, TransformAction
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize

from gaesweep.algorithms.compiled.dynamics_check import CHECK_STEP_COUNT, find_dynamics_mismatch
from gaesweep.config.settings import Run
from gaesweep.envs.dynamics.lookup import find_shared_dynamics
from gaesweep.envs.records import MAX_EPISODE_STEPS
from gaesweep.envs.wrapper_stack import get_step_limit
from gaesweep.errors import DivergedError
from gaesweep.training.seeding import (
    Phase,
    Stream,
    derive_env_seed,
    derive_seed_sequence,
    seed_global_generators,
)
from gaesweep.training.sweep_ppo import SweepPPO

logger = logging.getLogger(__name__)

EVAL_EPISODES = 10
# The baseline takes a twentieth of a run's steps, within these bounds, and at least EVAL_EPISODES.
_BASELINE_FRACTION, _MIN_BASELINE_STEPS, _MAX_BASELINE_STEPS = 0.05, 2000, 10_000
# Whether the compiled dynamics passed their check, by environment. Stages and runs share this.
dynamics_check_results: dict[object, bool] = {}


@contextmanager
def open_model(run: Run, env_factory: Callable[[], Env], n_envs: int = 1) -> Iterator[SweepPPO]:
    """Build `n_envs` environments and the untrained model of `run`; close them after the block.

    Each use builds the same environments, even if their constructor draws random numbers.

    Args:
        run: The cell and seed.
        env_factory: Builds one environment.
        n_envs: The number of environments.
    """
    with ExitStack() as stack:

        def build_envs() -> list[Env]:
            _seed_construction(run)
            return [stack.enter_context(closing(env_factory())) for _ in range(n_envs)]

        envs = build_envs()
        # Compiled dynamics return no `info`.
        can_use_dynamics = run.cell.is_compiled and not run.cell.env.info_keys
        if dynamics := find_shared_dynamics(envs) if can_use_dynamics else None:
            if (key := _get_check_key(run, envs[0])) not in dynamics_check_results:
                _record_check(key, find_dynamics_mismatch(envs[0], dynamics))
                stack.close()  # the check may have left state behind
                envs = build_envs()
            dynamics = dynamics if dynamics_check_results[key] else None
        yield SweepPPO(run, envs, dynamics)


def recheck_dynamics(run: Run, env_factory: Callable[[], Env], trained: SweepPPO) -> bool:
    """Check a user's compiled dynamics on the actions of the policy that they trained.

    That policy reaches states that random actions do not. After a mismatch this returns False, and
    `open_model` uses the Python step.

    Args:
        run: The cell and seed.
        env_factory: Builds the run's environment.
        trained: The model after training. Its environments are closed.
    """
    if (dynamics := trained.dynamics) is None or dynamics.randomize_state:
        return True
    actions = []

    def record_action(action: Any) -> Any:
        actions.append(copy.copy(action))
        return action

    def make_recording_env() -> Env:
        return TransformAction(_add_default_time_limit(env_factory()), record_action, None)

    with open_model(run, make_recording_env) as model:
        model.copy_policy(trained.policy, trained.get_vec_normalize_env())
        model.freeze_statistics()
        model.start_phase(Phase.EVALUATION)
        model.play_episodes(1, CHECK_STEP_COUNT)
    _seed_construction(run)
    with closing(_add_default_time_limit(env_factory())) as env:
        seed = derive_env_seed(run.seed, Phase.EVALUATION, 1)
        mismatch = find_dynamics_mismatch(env, dynamics, seed, actions)
    _record_check(_get_check_key(run, trained.envs[0]), mismatch)
    return mismatch is None


def evaluate_untrained(
    run: Run, env_factory: Callable[[], Env]
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the untrained policy's means by key: with sampled actions, then deterministic.

    Args:
        run: The cell and seed.
        env_factory: Builds the run's environment.
    """
    steps = run.cell.steps
    step_count = min(max(int(steps * _BASELINE_FRACTION), _MIN_BASELINE_STEPS), _MAX_BASELINE_STEPS)
    with open_model(run, env_factory) as model:
        sampled = _play_phase(model, Phase.BASELINE, EVAL_EPISODES, min(step_count, steps))
    with open_model(run, lambda: _add_default_time_limit(env_factory())) as model:
        model.freeze_statistics()
        return sampled, _play_phase(model, Phase.EVALUATION, EVAL_EPISODES)


def evaluate_trained(
    run: Run,
    env_factory: Callable[[], Env],
    policy: ActorCriticPolicy,
    normalizer: VecNormalize | None,
    phase: Phase = Phase.EVALUATION,
    episode_count: int = EVAL_EPISODES,
) -> dict[str, float]:
    """Return the mean return, and the mean of each info key, under deterministic actions.

    Args:
        run: The run that trained the policy.
        env_factory: Builds the run's environment, with its wrappers' statistics from training.
        policy: The trained policy.
        normalizer: Its normaliser, whose statistics stay frozen.
        phase: Decides the episodes' seeds.
        episode_count: How many episodes to play.
    """
    with open_model(run, lambda: _add_default_time_limit(env_factory())) as model:
        model.copy_policy(policy, normalizer)
        model.freeze_statistics()
        return _play_phase(model, phase, episode_count)


def _add_default_time_limit(env: Env) -> Env:
    """Deterministic actions can cycle for ever in a task whose sampled episodes all end."""
    return TimeLimit(env, MAX_EPISODE_STEPS) if get_step_limit(env) is None else env


def _seed_construction(run: Run) -> None:
    seed_global_generators(derive_seed_sequence(run.seed, Phase.TRAINING, Stream.CONSTRUCTION))


def _get_check_key(run: Run, env: Env) -> object:
    return run.cell.env.key, run.cell.source, str(type(env.unwrapped))


def _record_check(key: object, mismatch: str | None) -> None:
    dynamics_check_results[key] = mismatch is None
    if mismatch:
        logger.warning("using the Python step instead of compiled dynamics: %s.", mismatch)


def _play_phase(
    model: SweepPPO, phase: Phase, episode_count: int, step_count: int = 0
) -> dict[str, float]:
    try:
        model.start_phase(phase)
        model.play_episodes(episode_count, step_count, deterministic=phase is not Phase.BASELINE)
    except DivergedError:
        raise DivergedError("the environment returned NaN or infinity during evaluation") from None
    episodes = model.episode_log.get_episodes()
    if MAX_EPISODE_STEPS in episodes.ends - episodes.starts:
        logger.warning(
            "an episode with deterministic actions did not end, and was scored on its first %s "
            "steps. A lower env.max_episode_steps makes evaluation faster.",
            f"{MAX_EPISODE_STEPS:,}",
        )
    return episodes.compute_means()
