"""The record of a run's episodes: where each ended, its return, and values from its last `info`."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env

from gaesweep.config.columns import RETURN, SUCCESS
from gaesweep.envs.records import get_info_number
from gaesweep.training.raw_rewards import insert_return_recorder

_MAX_PENDING_STEPS = 65_536


class Episodes(NamedTuple):
    """Finished episodes. Steps are counted over all environments together."""

    starts: np.ndarray
    ends: np.ndarray
    values: dict[str, np.ndarray]  # by RETURN and by info key

    def compute_means(self) -> dict[str, float]:
        return {key: float(values.mean()) for key, values in self.values.items()}


class _EnvLog:
    """One environment's episodes. An episode of the agent's may be one life of a scored one."""

    def __init__(self, env: Env, info_keys: Sequence[str]) -> None:
        self.recorder = insert_return_recorder(env)
        self.reset(info_keys)

    def reset(self, info_keys: Sequence[str]) -> None:
        self.ends, self.returns = array("q"), array("d")
        self.info_values = {key: array("d") for key in (SUCCESS, *info_keys)}
        self.is_scored: list[bool] = []  # for each end not yet in `ends`, if there is a recorder
        self.unfinished_return = 0.0

    def add_steps(self, rewards: np.ndarray, dones: np.ndarray, offset: int) -> None:
        ends = np.flatnonzero(dones) + 1
        if self.recorder is None:
            padded = np.concatenate([[self.unfinished_return], rewards, [0.0]])
            *returns, self.unfinished_return = np.add.reduceat(padded, np.append(0, ends + 1))
            self.returns.extend(returns)
        else:
            ends = ends[self.is_scored]
            self.is_scored = []
        self.ends.extend((ends + offset).tolist())


class EpisodeLog:
    """Collects episodes from the steps of `envs`, with the values of `info_keys` and SUCCESS."""

    def __init__(self, envs: Sequence[Env], info_keys: Sequence[str]) -> None:
        self._info_keys = info_keys
        self._logs = [_EnvLog(env, info_keys) for env in envs]
        self.reset()

    def reset(self) -> None:
        """Forget everything. Call it after the environments have been reset."""
        for log in self._logs:
            log.reset(self._info_keys)
            if log.recorder is not None:
                log.recorder.pop_return()
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []
        self._flushed_step_count = self.step_count = 0  # of each environment
        self._has_success = SUCCESS in self._info_keys

    def record_info(self, env_index: int, info: Mapping[str, Any]) -> None:
        """Take the last `info` of an episode, once that environment has been reset."""
        log = self._logs[env_index]
        if log.recorder is not None:
            episode_return = log.recorder.pop_return()
            log.is_scored.append(episode_return is not None)
            if episode_return is None:
                return
            log.returns.append(episode_return)
        self._has_success |= SUCCESS in info
        for key, values in log.info_values.items():
            # Many environments set SUCCESS only when it is true, or only at termination.
            values.append(get_info_number(info, key) if key != SUCCESS else bool(info.get(key)))

    def add_steps(self, rewards: np.ndarray, dones: np.ndarray) -> None:
        """Take raw rewards and episode ends, with a row per step and a column per environment.

        The arrays are kept, so the caller must not write to them again.
        """
        self._pending.append((rewards, dones))
        self.step_count += len(dones)
        if (self.step_count - self._flushed_step_count) * len(self._logs) > _MAX_PENDING_STEPS:
            self._split_pending_steps()

    def count_missing(self, episode_count: int, step_count: int) -> int:
        """Return how many more episodes, at least, it takes until every environment has finished
        `episode_count` of them, and the one that holds its step number `step_count`."""
        self._split_pending_steps()
        return sum(
            max(episode_count - len(log.ends), not log.ends or log.ends[-1] < step_count)
            for log in self._logs
        )

    def get_longest_unfinished_length(self) -> int:
        self._split_pending_steps()
        return self.step_count - min(log.ends[-1] if log.ends else 0 for log in self._logs)

    def get_episodes(self, last_count: int | None = None) -> Episodes:
        """Return the finished episodes in order of their ends: all, or the last `last_count`."""
        self._split_pending_steps()

        def slice_columns(columns: list[array], count: int | None = last_count) -> list[np.ndarray]:
            return [np.array(column[-count:] if count else column) for column in columns]

        ends = slice_columns([log.ends for log in self._logs])
        earlier_ends = slice_columns(
            [log.ends for log in self._logs], last_count and last_count + 1
        )
        starts = [
            np.append(0, earlier)[len(earlier) - len(own) : -1]
            for earlier, own in zip(earlier_ends, ends, strict=True)
        ]
        keys = [key for key in self._logs[0].info_values if key != SUCCESS or self._has_success]
        columns = {
            RETURN: slice_columns([log.returns for log in self._logs]),
            **{key: slice_columns([log.info_values[key] for log in self._logs]) for key in keys},
        }
        order = np.concatenate(ends).argsort(kind="stable")[-(last_count or 0) :]
        return Episodes(
            np.concatenate(starts)[order] * len(self._logs),
            np.concatenate(ends)[order] * len(self._logs),
            {key: np.concatenate(parts)[order] for key, parts in columns.items()},
        )

    def _split_pending_steps(self) -> None:
        """Steps are split into episodes in bulk, which keeps short rollouts cheap."""
        if self._pending:
            rewards, dones = map(np.concatenate, zip(*self._pending, strict=True))
            for index, log in enumerate(self._logs):
                log.add_steps(rewards[:, index], dones[:, index], self._flushed_step_count)
            self._pending, self._flushed_step_count = [], self.step_count
