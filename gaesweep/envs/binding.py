"""Environments that carry their own source snapshot, for use outside a worker."""

import os
from contextlib import ExitStack, chdir
from typing import Any

from gymnasium import Env

from gaesweep.config.settings import EnvConfig
from gaesweep.envs.adapters import TransparentWrapper
from gaesweep.envs.building import make_env
from gaesweep.envs.importing import use_source_snapshot
from gaesweep.envs.source import Source


class SourceBinding:
    """Keeps the modules of `source` imported while any environment that it built is open.

    The caller's working directory never changes, and its own modules return after the last close.
    """

    def __init__(self, source: Source) -> None:
        self._source, self._stack, self._open_count = source, ExitStack(), 0
        self.working_directory = source.working_directory

    def make_env(self, config: EnvConfig, *, time_limit: bool = True) -> Env:
        """Build an environment from `config` and `time_limit`, as `building.make_env` does."""
        if self._source.id is None:
            return make_env(config, self._source, time_limit=time_limit)
        with chdir(self.working_directory if self._open_count else "."):
            if not self._open_count:
                self._stack.enter_context(use_source_snapshot(self._source))
            self._open_count += 1
            try:
                env = make_env(config, self._source, time_limit=time_limit)
            except BaseException:
                self.release_env()
                raise
            self.working_directory = os.getcwd()
        return _BoundEnv(env, self)

    def release_env(self) -> None:
        """Note that one environment was closed."""
        self._open_count -= 1
        if not self._open_count:
            self._stack.close()


class _BoundEnv(TransparentWrapper):
    def __init__(self, env: Env, binding: SourceBinding) -> None:
        super().__init__(env)
        self._binding, self._is_open = binding, True

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        with chdir(self._binding.working_directory):
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with chdir(self._binding.working_directory):
            return self.env.step(action)

    def render(self) -> Any:
        with chdir(self._binding.working_directory):
            return self.env.render()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            with chdir(self._binding.working_directory), ExitStack() as stack:
                stack.callback(self._binding.release_env)
                self.env.close()
