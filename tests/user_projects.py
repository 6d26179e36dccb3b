"""Writing a user's environment to files, and probing and training it in the test's process."""

import textwrap
from dataclasses import replace
from pathlib import Path

from gaesweep.config.grid import expand_grid
from gaesweep.envs.probe import probe_env, reclassify_data_files
from gaesweep.envs.snapshot import complete_snapshot, create_snapshot
from gaesweep.storage.data_records import resolve_data_files

BASE = """
import os
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Base(gymnasium.Env):
    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def get_observation(self):
        return np.zeros(1, np.float32)

    def compute_reward(self, action):
        return 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return self.get_observation(), {}

    def step(self, action):
        self.step_count += 1
        reward = self.compute_reward(action)
        return self.get_observation(), reward, self.step_count == 10, False, {"cost": 2}

"""
SWEEP_DIRECTORY = Path("sweep")


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def write_env(code, name="task.py"):
    write_files({name: BASE + textwrap.dedent(code)})


def make_config(*overrides):
    return expand_grid(overrides).cells[0].env


def resolve_source(config, definitions=None):
    """Return the source that planning a sweep in SWEEP_DIRECTORY gives."""
    draft = create_snapshot(config.targets, definitions)
    probe = probe_env(config, draft)
    if probe.data_files:
        probe = replace(probe, data_files=reclassify_data_files(config, draft, probe.data_files))
    source = complete_snapshot(config.targets, draft, probe)
    return resolve_data_files(SWEEP_DIRECTORY, config, source)


def resolve_run(run):
    """Return `run` with its source's id, and that source."""
    source = resolve_source(run.cell.env)
    return run._replace(cell=replace(run.cell, source=source.id)), source
