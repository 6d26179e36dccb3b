"""Sweep directories for tests: copies of what version 0.1.0 wrote, and runs stored untrained.

released/ holds its output, written in the working directory /project by

    gaesweep run env=CartPole-v1,/project/corridor.py:Corridor steps=512 ppo.n_steps=128 \
        ppo.n_epochs=2 'ppo.net_arch=[4]' ppo.learning_rate=0.01 gae_lambda=0.5,1 seeds=2 \
        engine=sb3 --out sweep

released/unsuccessful_runs is another of its sweeps, which has failed and diverged runs.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from gaesweep.config.columns import BINS
from gaesweep.config.grid import expand_grid
from gaesweep.config.settings import Run
from gaesweep.envs.source import Source
from gaesweep.storage.manifest import Command, Manifest
from gaesweep.storage.reading import read_tables
from gaesweep.storage.records import RunResult, RunStatus
from gaesweep.storage.writing import compact_pending_runs, store_run, write_manifest

RELEASED = Path(__file__).parent / "released"


def copy_released_sweep(name, directory):
    return Path(shutil.copytree(RELEASED / name, directory / name))


def make_cell(*overrides, env="CartPole-v1", **fields):
    [cell] = expand_grid([f"env={env}", "gamma=0.99", "steps=500", *overrides]).cells
    return replace(cell, **{"engine": "compiled", **fields})


def make_result(score, **info_scores):
    """A run whose curves are constant."""
    scores = dict.fromkeys(("auc", "final_return", "eval_return"), score) | info_scores
    curve = {key: [value] * BINS for key, value in {"return": score, **info_scores}.items()}
    steps = list(range(10, 501, 10))
    return RunResult(RunStatus.DONE, scores | {"initial_return": 0}, {"step": steps, **curve})


def make_command(cells, seeds, **fields):
    cell_ids = [cell.id for cell in cells]
    settings = {"numerics": cells[0].numerics}
    return Command([f"cells={cell_ids}", f"seeds={seeds}"], settings, seeds, cell_ids, **fields)


def store_results(sweep_directory, results, commands=(), compact=True):
    """Store `results`, triples of a cell, a seed and a `RunResult`, and return the tables."""
    write_manifest(sweep_directory, Manifest({}, list(commands)))
    for cell, seed, result in results:
        run = Run(cell, seed)
        store_run(sweep_directory, run, result, source=Source(), simulator_versions={}, seconds=1)
    if compact:
        compact_pending_runs(read_tables(sweep_directory))
    return read_tables(sweep_directory)
