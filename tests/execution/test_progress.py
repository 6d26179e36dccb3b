import time
from datetime import timedelta

import pytest

from gaesweep.config.grid import expand_grid
from gaesweep.config.settings import Run
from gaesweep.errors import InputError
from gaesweep.execution.durations import parse_duration
from gaesweep.execution.progress import Progress


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("90", 90),
        (0.5, 0.5),
        ("10m", 600),
        (" 10 Min", 600),
        ("1h30m", 5400),
        ("1.5 hours", 5400),
        ("2d 1s", 172_801),
        (timedelta(minutes=2), 120),
    ],
)
def test_parse_duration_accepts_units(value, seconds):
    assert parse_duration("--time-limit", value) == seconds


@pytest.mark.parametrize("value", ["", "0", "-1m", "10ms", "1:30", "1h30", "nan", True, -1])
def test_parse_duration_refuses_invalid_or_ambiguous_value(value):
    with pytest.raises(InputError, match="--time-limit"):
        parse_duration("--time-limit", value)


@pytest.fixture
def advance_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def advance(progress, seconds, step=1):
        for _ in range(seconds // step):
            now[0] += step
            progress.refresh()

    return advance


def start_progress(*overrides):
    grid = expand_grid(["gamma=0.9", *overrides])
    runs = [Run(cell, seed) for seed in grid.seeds for cell in grid.cells]
    progress = Progress()
    progress.add_runs(runs)
    return progress, runs


def test_time_remaining_survives_suspension(advance_time):
    progress, runs = start_progress("seeds=5")
    progress.start_run(runs[0])
    advance_time(progress, 10)
    advance_time(progress, 36_000, step=36_000)
    progress.finish_run(runs[0], 36_010, slot_count=1)
    # The suspension counts as two seconds.
    assert progress.format_status() == "1 of 5 runs, 12 s; about 48 s left"


def test_time_remaining_uses_each_environments_pace(advance_time):
    progress, runs = start_progress("env=CartPole-v1,Pendulum-v1", "seeds=3")
    for run, seconds in zip(runs[:2], (2, 30), strict=True):
        progress.start_run(run)
        advance_time(progress, seconds)
        progress.finish_run(run, seconds, slot_count=2)
    advance_time(progress, 5)
    assert progress.format_status() == "2 of 6 runs, 37 s; about 27 s left"


def test_status_names_compilation_only_while_it_lasts(advance_time):
    progress, runs = start_progress("seeds=5")
    progress.set_compiling(runs[0], True)
    advance_time(progress, 20)
    assert progress.format_status().startswith("Compiling kernels")
    progress.set_compiling(runs[0], False)
    advance_time(progress, 2)
    assert progress.format_status().startswith("0 of 5 runs, 22 s")
