"""Every output of small sweeps with ragged grids, lost runs, ties and absent values."""

import json
import re
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from analysis.synthetic import assign_columns, write_sweep

from gaesweep import InputError, load
from gaesweep.analysis.interactions import analyze_interactions
from gaesweep.reporting.json_output import format_json
from gaesweep.reporting.page import render_page
from gaesweep.reporting.plots.catalog import plan_figures
from gaesweep.reporting.plots.layout import FigureOptions
from gaesweep.reporting.tables import build_tables
from gaesweep.reporting.text import format_summary

AXES = {
    "env": ("A", "B"),
    "gamma": (0.9, 0.99),
    "gae_lambda": (0, 0.9, 1),
    "ppo.n_steps": (64, 65_536),
}


def load_random_sweep(directory, rng):
    values = [
        rng.choice(axis, rng.integers(len(axis)) + 1, replace=False) for axis in AXES.values()
    ]
    combinations = list(product(*(axis.tolist() for axis in values)))
    noise, loss_rate = rng.choice([0, 1, 50]), rng.choice([0, 0.2, 0.7])
    cells = []
    for combination in combinations[: rng.integers(len(combinations) // 2, len(combinations)) + 1]:
        scores = rng.choice([0, 100]) + noise * rng.standard_normal(rng.choice([1, 3, 6]))
        runs = [
            rng.choice(["failed", "diverged"]) if rng.random() < loss_rate else s for s in scores
        ]
        cells.append((dict(zip(AXES, combination, strict=True)), runs))
    write_sweep(directory, cells)
    assign_columns(directory, own=lambda runs: runs["auc"].where(runs["gae_lambda"] > 0))
    options = [{}, {"margin": 0}, {"minimize": True}, {"metric": "own"}][rng.integers(4)]
    with suppress(InputError):  # the column can be empty
        return load(directory, **options)
    return load(directory)


@pytest.mark.parametrize("seed", range(12))
def test_outputs_agree_and_contain_no_nan(tmp_path, seed):
    rng = np.random.default_rng(seed)
    results, interactions = load_random_sweep(tmp_path, rng), []
    with suppress(InputError):  # the key can have one value
        interactions = analyze_interactions(results, str(rng.choice(list(AXES))))

    text = format_summary(results, interactions)
    page = render_page(results, build_tables(results, interactions), [], interactions=interactions)
    assert not re.search(r"\b(nan|None|inf)\b", text + page)
    document = json.loads(format_json(results, interactions), parse_constant=pytest.fail)
    for group in document["groups"]:
        [headline] = [row for row in text.splitlines() if row.startswith(f"{group['name']}: ")][:1]
        cell = group["recommended"]
        assert (
            f"γ={cell['gamma']:g}, λ={cell['gae_lambda']:g}" in headline
            if cell
            else "λ" not in headline
        )
    for plan in plan_figures(results, interactions):
        assert np.isfinite(
            [axes.get_ylim() for axes in plan.draw_figure(FigureOptions()).axes]
        ).all()
