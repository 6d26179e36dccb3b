"""Time `gaesweep import`, its report included, on a thousand runs of each format.

python tests/benchmarks/import_logs.py [RUN_COUNT]
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from integrations.logs import log_files

LAMBDAS = np.linspace(0.1, 1, 10).round(1).tolist()
# The options in a real args.yml that the test writer leaves out.
UNUSED_ARGUMENTS = {f"option_{index}": index for index in range(30)}


def write_monitor_runs(root, run_count, rng):
    for index in range(run_count):
        log_files.write_monitor(root / f"{index}/monitor.csv", rng.normal(size=1000).round(6))
    return log_files.MONITOR_SETTINGS


def write_zoo_runs(root, run_count, rng):
    for seed in range(run_count):
        entry = {"gae_lambda": LAMBDAS[seed % len(LAMBDAS)], "n_envs": 8, "n_steps": 32}
        returns = rng.normal(size=125).round(6)
        directory = log_files.write_zoo_run(root, seed, returns, entry=entry, **UNUSED_ARGUMENTS)
        np.savez(directory / "evaluations.npz", timesteps=[100_000], results=rng.random((1, 5)))
    return []


def write_cleanrl_runs(root, run_count, rng):
    """TensorBoard writes slowly, so ten files are copied, with the seed patched in each."""
    for index, gae_lambda in enumerate(LAMBDAS):
        options = {"gae_lambda": gae_lambda, "seed": 1234567, "other_tag_count": 8}
        path = log_files.write_cleanrl_run(root / "template", rng.normal(size=250), **options)
        for seed in range(index, run_count, len(LAMBDAS)):
            (root / str(seed)).mkdir()
            content = path.read_bytes().replace(b"|1234567|", b"|%07d|" % seed)
            (root / str(seed) / path.name).write_bytes(content)
    shutil.rmtree(root / "template")
    return []


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(run_count=1000):
    print(f"{run_count:,} runs of 100,000 steps and 1,000 episodes each")
    for write_runs in (write_monitor_runs, write_zoo_runs, write_cleanrl_runs):
        with tempfile.TemporaryDirectory() as directory:
            overrides = write_runs(Path(directory, "logs"), run_count, np.random.default_rng(0))
            command = [sys.executable, "-m", "gaesweep", "import", f"{directory}/logs", *overrides]
            start, start_cpu = time.perf_counter(), get_child_cpu_seconds()
            subprocess.run([*command, "--out", f"{directory}/out"], check=True, capture_output=True)
            wall, cpu = time.perf_counter() - start, get_child_cpu_seconds() - start_cpu
        print(f"{write_runs.__name__.split('_')[1]:8} {wall:5.1f} s wall, {cpu:5.1f} s CPU")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
