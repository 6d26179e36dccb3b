"""What a sweep costs beyond its runs.

python tests/benchmarks/sweep.py [start|workers|fork|tensorboard|scale]...
"""

import os
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import psutil

import gaesweep
from gaesweep.execution.driver import run_sweep
from gaesweep.execution.events import set_event_handler
from gaesweep.execution.job_functions import load_train
from gaesweep.execution.jobs import execute_job
from gaesweep.execution.local import LocalWorkers
from gaesweep.execution.request import Request
lazy from gaesweep.execution import training_jobs

PENDULUM = ["env=Pendulum-v1", "gamma=0.9", "seeds=15"]


def time_command(*arguments, **variables):
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "gaesweep", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)
    return time.perf_counter() - start_time


def measure_start(directory):
    print(f"--help: {min(time_command('--help') for _ in range(5)):.2f} s")
    cache = {"NUMBA_CACHE_DIR": str(directory / "cache")}
    for label, name in (("empty cache", "cold"), ("warm cache", "warm"), ("finished", "warm")):
        seconds = time_command("run", "--out", directory / name, **cache)
        run_count = len(pd.read_csv(directory / name / "runs.csv"))
        print(f"bare run, {label}: {seconds:.1f} s for {run_count} runs")


def measure_workers(directory, run_count=40):
    """Start-up is constant, so the time of a sweep with one run per worker is subtracted."""
    overrides, seconds = ["env=CartPole-v1", "gamma=0.99", "steps=9e4"], {}
    time_command("run", *overrides, "seeds=1", "--out", directory / "warm")
    for jobs in (1, 2):
        wall_seconds, run_seconds = [], []
        for seed_count in (jobs, jobs + run_count):
            out = directory / f"{jobs}-{seed_count}"
            arguments = [*overrides, f"seeds={seed_count}", "-j", jobs, "--out", out]
            wall_seconds.append(time_command("run", *arguments))
            run_seconds.append(pd.read_csv(out / "runs.csv")["seconds"].sum() / jobs)
        seconds[jobs], in_runs = wall_seconds[1] - wall_seconds[0], run_seconds[1] - run_seconds[0]
        print(
            f"-j {jobs}: {run_count} runs of {in_runs * jobs / run_count:.2f} s take "
            f"{seconds[jobs]:.1f} s, {1 - in_runs / seconds[jobs]:.1%} of it outside the runs; "
            f"start-up and report {wall_seconds[0] - run_seconds[0]:.1f} s"
        )
    print(f"two workers: {seconds[1] / seconds[2]:.2f}× one")


class CpuTimedWorkers(LocalWorkers):
    """Records the CPU time of the driver, the worker and its forks at the start of each run."""

    def submit(self, job, *arguments):
        if job.load_function is load_train:
            [worker] = psutil.Process().children()
            times = time.process_time(), sum(worker.cpu_times()[:4])
            CpuTimedWorkers.samples.append(times)
        return super().submit(job, *arguments)


def measure_cpu_per_run(out, **options):
    """Return the mean CPU seconds per run of the driver and of the worker, once warm."""
    CpuTimedWorkers.samples = samples = []
    with patch("gaesweep.execution.driver.LocalWorkers", CpuTimedWorkers):
        gaesweep.run(PENDULUM, out=out, jobs=1, report=False, **options)
    warm_samples = samples[2:]
    first, last = warm_samples[0], warm_samples[-1]
    return [(end - start) / (len(warm_samples) - 1) for start, end in zip(first, last, strict=True)]


class InlineWorkers(LocalWorkers):
    """Trains in this process, and records the CPU time of each run."""

    def submit(self, job, *arguments):
        if job.load_function is not load_train:
            return super().submit(job, *arguments)
        future, start_time = Future(), time.process_time()
        future.set_result(execute_job(job, None))
        InlineWorkers.samples.append(time.process_time() - start_time)
        return future


def measure_inline_runs(out, **options):
    InlineWorkers.samples = samples = []
    with patch("gaesweep.execution.driver.LocalWorkers", InlineWorkers):
        gaesweep.run(PENDULUM, out=out, jobs=1, report=False, **options)
    return samples


def measure_fork(directory):
    """Compare runs in forks with the same runs in one process."""
    _, forked_seconds = measure_cpu_per_run(directory / "forked")
    inline_seconds = statistics.mean(measure_inline_runs(directory / "inline")[2:])
    print(f"CPU per run: {forked_seconds:.3f} s in a fork, {inline_seconds:.3f} s in one process")


def measure_tensorboard(directory):
    """The cost is below the noise of a run's duration, so each side's part is timed directly."""
    plain_seconds, run_seconds = measure_cpu_per_run(directory / "plain")
    driver_seconds = measure_cpu_per_run(directory / "logged", tensorboard=True)[0] - plain_seconds
    report_rollout, hook_seconds = training_jobs._RolloutReporter.__call__, []

    def time_hook(*arguments):
        start_time = time.process_time()
        report_rollout(*arguments)
        hook_seconds.append(time.process_time() - start_time)

    set_event_handler(pickle.dumps)
    with patch.object(training_jobs._RolloutReporter, "__call__", time_hook):
        run_count = len(measure_inline_runs(directory / "inline", tensorboard=True))
    worker_seconds = sum(hook_seconds) / run_count
    print(
        f"--tensorboard adds {1000 * driver_seconds:.0f} ms of CPU in the driver and "
        f"{1000 * worker_seconds:.0f} ms in the worker to a run of {run_seconds:.2f} s: "
        f"{(driver_seconds + worker_seconds) / run_seconds:.1%}"
    )


class InstantWorkers(LocalWorkers):
    """Trains one run, and returns its result at once for every other."""

    result = None

    def submit(self, job, *arguments):
        if job.load_function is not load_train:
            return super().submit(job, *arguments)
        if self.result is None:
            self.result = super().submit(job).result()
            InstantWorkers.start_time = time.perf_counter()
        future = Future()
        future.set_result(self.result)
        return future


def measure_scale(directory):
    for seed_count in (10, 100):
        axes = ["gamma=range(0.9,1,0.01)", "gae_lambda=range(0,1,0.1)"]
        overrides, out = [*axes, f"seeds={seed_count}", "steps=4e3"], directory / str(seed_count)
        with patch("gaesweep.execution.driver.LocalWorkers", InstantWorkers):
            run_sweep(Request(overrides, out=out))
        seconds = time.perf_counter() - InstantWorkers.start_time
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        time_command("run", *overrides, "--out", out)
        print(
            f"{100 * seed_count:,} runs: driver {seconds:.1f} s, {megabytes:.0f} MB; "
            f"finished {time_command('run', *overrides, '--out', out):.1f} s; "
            f"status {time_command('status', out):.1f} s"
        )
    cells = ["gamma=range(0,1,0.01)", "gae_lambda=range(0,1,0.01)", "seeds=1"]
    seconds = time_command("run", *cells, "--out", directory / "cells", "--dry-run")
    print(f"10,000 cells: --dry-run {seconds:.1f} s")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    for name in sys.argv[1:] or ["start", "workers", "scale", "tensorboard", "fork"]:
        with tempfile.TemporaryDirectory() as temporary_directory:
            globals()[f"measure_{name}"](Path(temporary_directory))
