"""Sweep directories with chosen scores, in the form that `gaesweep run` writes."""

from itertools import product

import numpy as np
import pandas as pd

from gaesweep.config.columns import BINS, CURVE_COLUMNS, FINAL_BINS
from gaesweep.config.ids import compute_cell_id, format_setting
from gaesweep.storage.manifest import Command, Manifest
from gaesweep.storage.rows import deserialize_record
from gaesweep.storage.tables import format_curves_csv, format_runs_csv

LAMBDAS = (0, 0.36, 0.68, 0.84, 0.92, 0.96, 0.98, 0.99, 1)
GAMMAS = (0.92, 0.96, 0.98, 0.99, 1)
DEFAULTS = {
    "env": "Toy-v0",
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "steps": 50_000,
    "n_envs": 1,
    "normalize": True,
    "ppo.learning_rate": 3e-4,
    "engine": "compiled",
}
_RISE = 1 - np.exp(-np.linspace(0.1, 4, BINS))
_RISE /= _RISE.mean()


def make_lambda_cells(scores, **settings):
    """A cell for each λ in `scores`, which maps it to the `auc` or the status of each seed."""
    return [({**settings, "gae_lambda": value}, seeds) for value, seeds in scores.items()]


def make_peaked_cells(axes, seeds=5, noise=15.0, baseline=0.0, height=400.0, rng=0, **settings):
    """A cell for each combination of `axes`, with noisy scores that peak at λ=0.92, γ=0.98."""
    rng = np.random.default_rng(rng)
    cells = []
    for values in product(*axes.values()):
        cell = DEFAULTS | settings | dict(zip(axes, values, strict=True))
        distance = np.log((1.02 - cell["gae_lambda"]) / 0.1) ** 2 / 5
        distance += np.log((1.02 - cell["gamma"]) / 0.04) ** 2 / 4
        mean = baseline + height * np.exp(-distance)
        cells.append((cell, list(mean + noise * rng.standard_normal(seeds))))
    return cells


def write_sweep(sweep_directory, cells, baseline=0.0, requested_seeds=None, manifest=True):
    """Write `cells`, pairs of settings and scores, and a command with `requested_seeds` seeds."""
    rows, curves, ids = [], [], []
    for settings, seeds in cells:
        settings = DEFAULTS | settings
        texts = {key: format_setting(value) for key, value in settings.items() if value is not None}
        ids.append(compute_cell_id(texts))
        start = baseline[settings["env"]] if isinstance(baseline, dict) else baseline
        for seed, score in enumerate(seeds):
            row = {"run_id": f"{ids[-1]}-{seed}", **texts, "seed": seed}
            if isinstance(score, str):
                rows.append(row | {"status": score, "error": f"it {score} <here>"})
                continue
            curves.append(_make_curve(start + (score - start) * _RISE, settings, seed))
            final = float(curves[-1][-FINAL_BINS:, 1].mean())
            scores = {"auc": float(score), "final_return": final, "eval_return": final + 1}
            untrained = {"initial_return": start - 7, "initial_sampled_return": start}
            rows.append(row | scores | untrained | {"status": "done", "seconds": 1})

    sweep_directory.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(np.reshape(curves, (-1, 6)), columns=CURVE_COLUMNS[1:])
    done = [row["run_id"] for row in rows if row["status"] == "done"]
    table.insert(0, "run_id", np.repeat(done, BINS))
    (sweep_directory / "curves.csv").write_text(
        format_curves_csv(table.astype({"step": int})), "utf-8"
    )
    records = [deserialize_record({key: str(value) for key, value in row.items()}) for row in rows]
    (sweep_directory / "runs.csv").write_text(format_runs_csv(records), "utf-8")
    if manifest:
        count = requested_seeds or min(len(seeds) for _, seeds in cells)
        command = Command(["env=Toy-v0", f"seeds={count}"], {}, list(range(count)), ids)
        (sweep_directory / "sweep.yaml").write_text(
            Manifest({"gaesweep": "0.1.0"}, [command]).to_yaml()
        )
    return sweep_directory


def _make_curve(returns, settings, seed):
    steps = np.arange(1, BINS + 1) * settings["steps"] // BINS
    horizon = 1 / (1.01 - settings["gamma"] * settings["gae_lambda"])
    diagnostics = np.array([0.01 / horizon**0.2, 0.002 * horizon**1.5, 0.6, 0.1 * horizon**0.5])
    variation = 1 + 0.1 * np.sin(seed + np.arange(4) + horizon)
    return np.column_stack([steps, returns, np.outer(1 / _RISE**0.1, diagnostics * variation)])


def make_scores(mean, std=1.0, count=40):
    """Return `count` evenly spaced scores with exactly this mean and standard deviation."""
    spacing = np.linspace(-1, 1, count)
    return list(mean + std * spacing / spacing.std(ddof=1))


def assign_columns(sweep_directory, **columns):
    """Set columns of runs.csv. A value may be a function of the table, as in `DataFrame.assign`."""
    path = sweep_directory / "runs.csv"
    text = pd.read_csv(path, dtype=str)
    text.assign(**pd.read_csv(path).assign(**columns)[list(columns)]).to_csv(path, index=False)
    return sweep_directory
