"""Scoring an environment beneath the wrappers that only rescale its rewards, as SB3 does."""

import copy
from typing import Any, SupportsFloat

from gymnasium import Env, RewardWrapper, Wrapper
from gymnasium.wrappers import NormalizeReward, RecordEpisodeStatistics
from stable_baselines3.common.atari_wrappers import EpisodicLifeEnv
from stable_baselines3.common.monitor import Monitor

from gaesweep.envs.wrapper_stack import list_wrappers


class ReturnRecorder(Wrapper):
    """Sums the rewards between its own resets, which a wrapper above it may withhold or force."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._running_return: float | None = None
        self._finished_return: float | None = None

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._running_return = (self._running_return or 0.0) + float(result[1])
        return result

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        # A wrapper above may reset several times in a row; the first reset ends the episode.
        if self._finished_return is None:
            self._finished_return = self._running_return
        self._running_return = None
        return self.env.reset(**kwargs)

    def pop_return(self) -> float | None:
        """Return the sum for the episode that ended since the last call, or None if none did."""
        finished, self._finished_return = self._finished_return, None
        return finished


def insert_return_recorder(env: Env) -> ReturnRecorder | None:
    """Insert a recorder where `env` is to be scored, unless that is above its last wrapper.

    That is at the outermost `Monitor` or `RecordEpisodeStatistics`, or else beneath the wrappers
    that rescale rewards. It is always beneath reward normalisation and episodic lives.
    """
    wrappers = list_wrappers(env)
    monitors = [w for w in wrappers if isinstance(w, Monitor | RecordEpisodeStatistics)]
    skipped: list[Wrapper] = [*monitors[:1]] or [w for w in wrappers if _is_rescaling(w)]
    skipped += [w for w in wrappers if isinstance(w, NormalizeReward | EpisodicLifeEnv)]
    if not skipped:
        return None
    innermost = max(skipped, key=wrappers.index)
    innermost.env = ReturnRecorder(innermost.env)
    return innermost.env


def _is_rescaling(wrapper: Wrapper) -> bool:
    """Whether it keeps each reward's sign. A bonus or a negation defines another task instead."""
    if not isinstance(wrapper, RewardWrapper):
        return False
    detached = copy.copy(wrapper)
    del detached.env
    try:
        negative, zero, positive = (float(detached.reward(r)) for r in (-1.0, 0.0, 1.0))
    except Exception:  # it reads the environment's state, as a penalty that starts at 0 does
        return False
    return negative <= zero == 0 <= positive and negative < positive
