"""The wrappers around an environment, and the uses of `TimeLimit`'s private attributes."""

import sys
from collections.abc import Callable

from gymnasium import Env, Wrapper
from gymnasium.wrappers import TimeLimit


def list_wrappers(env: Env) -> list[Wrapper]:
    """Return the wrappers of `env`, outermost first."""
    wrappers = []
    while isinstance(env, Wrapper):
        wrappers.append(env)
        env = env.env
    return wrappers


def get_step_limit(env: Env) -> int | None:
    """Return the number of steps after which the wrappers of `env` truncate an episode."""
    return min(_get_time_limits(env).values(), default=None)


def lift_time_limits(env: Env) -> Callable[[], bool]:
    """Stop the time limits of `env` from truncating episodes.

    Returns:
        A function that tells whether the current episode has reached one of them. It reads each
        `TimeLimit`'s own count, since a wrapper around it may repeat actions.
    """
    limits = _get_time_limits(env)
    for wrapper in limits:
        wrapper._max_episode_steps = sys.maxsize
    return lambda: any((x._elapsed_steps or 0) >= limit for x, limit in limits.items())


def _get_time_limits(env: Env) -> dict[TimeLimit, int]:
    return {x: x._max_episode_steps for x in list_wrappers(env) if isinstance(x, TimeLimit)}
