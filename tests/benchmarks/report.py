"""Time and peak memory of `gaesweep report`, start-up included, on sweeps of several shapes.

    python tests/benchmarks/report.py [RUNS]...

The targets are 10 s for 1,000 runs, and 30 s and 1 GB for 10,000.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from analysis.synthetic import GAMMAS, LAMBDAS, make_peaked_cells, write_sweep

TEN_LAMBDAS = (*LAMBDAS, 0.5)


def list_shapes(runs):
    """The axes and seed count of each shape."""
    grid = {"gamma": GAMMAS, "gae_lambda": TEN_LAMBDAS}
    envs = [f"Toy{i}-v0" for i in range(runs // 100)]
    rates = np.geomspace(1e-5, 1e-2, runs // 100).round(8).tolist()
    return {
        "one 5 × 10 grid": (grid, runs // 50),
        "5 × 10 grids, 10 seeds": ({"env": envs[::5], **grid}, 10),
        "1 × 10 grids, 10 seeds": ({"env": envs, "gae_lambda": TEN_LAMBDAS}, 10),
        "a third axis, 2 seeds": ({"ppo.learning_rate": rates, **grid}, 2),
    }


def write_shape(directory, axes, seeds):
    write_sweep(directory, make_peaked_cells(axes, seeds, noise=40))


if __name__ == "__main__":
    print("| Runs | Shape | Figures | Seconds | CPU seconds | Peak MB |\n" + "| --- " * 6 + "|")
    for runs in map(int, sys.argv[1:] or (1000, 10_000)):
        for name, (axes, seeds) in list_shapes(runs).items():
            with tempfile.TemporaryDirectory() as directory:
                with ProcessPoolExecutor(1) as pool:  # a child inherits its parent's peak memory
                    pool.submit(write_shape, Path(directory), axes, seeds).result()
                start = time.perf_counter()
                command = [sys.executable, "-m", "gaesweep", "report", directory]
                child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(child.pid, 0)
                seconds = time.perf_counter() - start
                assert status == 0
                figures = len(list(Path(directory, "figures").glob("*.png")))
                print(
                    f"| {runs:,} | {name} | {figures} | {seconds:.1f} "
                    f"| {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss / 1024:.0f} |",
                    flush=True,
                )
