"""Scores and study directories with known answers."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from gaesweep.config.columns import BINS
from gaesweep.config.settings import Run
from gaesweep.storage.frames import build_curves_frame
from gaesweep.storage.pending import PendingRun
from gaesweep.storage.reading import build_tables
from gaesweep.storage.records import RunRecord, RunStatus
from gaesweep.storage.writing import write_tables

LAMBDAS = (0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1)
BASELINE, GAIN = -200.0, 500.0


def make_noise(seed_count):
    """Values with a mean of exactly 0 and a standard deviation of exactly 1."""
    values = np.linspace(-1, 1, seed_count)
    return values / values.std(ddof=1)


def make_scores(means, std=0.01, task="A", seed_count=30, drawdowns=None, scale=GAIN, **settings):
    """A table of scores in which each of `LAMBDAS` has this normalised mean and `std`."""
    drawdowns = drawdowns or [0.3, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.3]
    rows = [
        {
            "task": task,
            "gamma": 0.99,
            "n_steps": 2048,
            "gae_lambda": gae_lambda,
            "seed": seed,
            "baseline": BASELINE,
            "auc": BASELINE + scale * (mean + std * noise),
            "final_return": BASELINE + 2 * scale * (mean + std * noise),
            "drawdown": drawdown + 0.01 * noise,
            **settings,
        }
        for gae_lambda, mean, drawdown in zip(LAMBDAS, means, drawdowns, strict=True)
        for seed, noise in enumerate(make_noise(seed_count))
    ]
    return pd.DataFrame(rows)


def write_task(task, study_directory, get_mean, numerics=2, seeds=None, statuses=()):
    """Write the sweep of `task`, whose cells have the normalised mean `get_mean(cell)`.

    The curves of λ=0 and λ=1 oscillate, and the others rise. The first runs have `statuses`.
    """
    seeds = task.grid.seeds if seeds is None else seeds
    noise = dict(zip(seeds, make_noise(len(seeds)), strict=True))
    runs = []
    for index, (cell, seed) in enumerate(product(task.grid.cells, seeds)):
        ppo = replace(cell.ppo, net_arch=[64, 64])
        cell = replace(cell, engine="compiled", numerics=numerics, ppo=ppo)
        status = RunStatus(statuses[index] if index < len(statuses) else "done")
        score = BASELINE + GAIN * (get_mean(cell) + 0.01 * noise[seed])
        scores = {"initial_sampled_return": BASELINE, "initial_return": BASELINE}
        curve = {}
        if status is RunStatus.DONE:
            scores |= {"auc": score, "final_return": score, "eval_return": score}
            shape = np.arange(BINS) % 2 if cell.gae_lambda in (0, 1) else np.arange(BINS) / BINS
            steps = np.arange(1, BINS + 1) * cell.steps // BINS
            curve = {"step": steps.tolist(), "return": (score + shape - shape.mean()).tolist()}
        record = RunRecord(Run(cell, seed).id, seed, cell.columns, status, scores)
        runs.append(PendingRun(record, curve))
    directory = study_directory / task.directory_name
    write_tables(directory, build_tables(directory, [], build_curves_frame({}), None, runs))
