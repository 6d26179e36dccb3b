"""Helpers that run the real command, and read its output without gaesweep's own readers."""

import csv
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future

import psutil
import toy_envs

lazy from gaesweep.execution.job_functions import load_train
lazy from gaesweep.execution.jobs import execute_job

GAESWEEP = [sys.executable, "-m", "gaesweep"]
TOYS = toy_envs.__file__
TINY = ["env.max_episode_steps=5", "steps=500", "ppo.n_steps=128", "ppo.n_epochs=2"]
SLIDER = [f"env={TOYS}:Slider", *TINY]


def run_cli(*arguments, cwd=None):
    command = [*GAESWEEP, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)


def start_cli(*arguments):
    command = [*GAESWEEP, *map(str, arguments)]
    pipe = subprocess.PIPE
    # Tests started in the background ignore Ctrl-C, and the sweep would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return psutil.Popen(command, stdout=pipe, stderr=pipe, text=True, start_new_session=True)


def use_inline_workers(monkeypatch):
    """Make sweeps run their jobs in this process. Returns the list of the trained runs' ids."""
    trained_run_ids = []

    class InlineWorkers:
        def __init__(self, worker_count): ...
        def preload(self, preload, start, stop): ...
        def close(self): ...

        def count_slots(self):
            return 1

        def count_queue_slots(self):
            return 0

        def submit(self, job, handle_event=None):
            if job.load_function is load_train:
                trained_run_ids.append(job.arguments[0].id)
            future = Future()
            with tempfile.TemporaryFile() as crash_log:
                future.set_result(execute_job(job, crash_log))
            return future

    monkeypatch.setattr("gaesweep.execution.driver.LocalWorkers", InlineWorkers)
    return trained_run_ids


def read_rows(sweep_directory):
    """The rows of runs.csv, without the `seconds` values."""
    with open(sweep_directory / "runs.csv", encoding="utf-8", newline="") as file:
        return [{**row, "seconds": None} for row in csv.DictReader(file)]


def read_rows_and_curves(sweep_directory):
    return read_rows(sweep_directory), (sweep_directory / "curves.csv").read_text()


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("[!.]*") if path.is_file()}


def wait_until(condition, timeout=300):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(0.01)


def have_exited(processes):
    def has_exited(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_exited, processes))
