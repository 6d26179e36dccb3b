"""Training one run in the test's own process."""

from dataclasses import replace

import toy_envs

from gaesweep.config.grid import expand_grid
from gaesweep.config.settings import Run
from gaesweep.envs.snapshot import create_snapshot
from gaesweep.training.trainer import train

TOYS = toy_envs.__file__
ENGINES = ["compiled", "sb3"]
FROZEN = ("ppo.learning_rate=1e-12", "ppo.n_epochs=1")


def make_run(*overrides, engine="compiled", seed=0):
    texts = {"gamma": "0.9", "steps": "500", "ppo.n_steps": "128", "ppo.n_epochs": "2"}
    texts.update(override.split("=", 1) for override in overrides)
    [cell] = expand_grid([f"{key}={text}" for key, text in texts.items()]).cells
    return Run(replace(cell, engine=engine), seed)


def train_run(*overrides, engine="compiled", seed=0, on_rollout_end=None):
    run = make_run(*overrides, engine=engine, seed=seed)
    return train(run, create_snapshot(run.cell.env.targets), {}, on_rollout_end)
