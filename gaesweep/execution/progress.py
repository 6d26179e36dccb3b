"""The progress display: a bar on a terminal, and occasional log messages elsewhere."""

import logging
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Self

from rich import progress as rich_progress
from rich.console import Console

from gaesweep.config.settings import Run
from gaesweep.execution.durations import (
    ActiveClock,
    CostKey,
    DurationModel,
    format_duration,
    get_cost_key,
)
from gaesweep.terminal import escape_control_characters, format_count

logger = logging.getLogger(__name__)

_MIN_LOG_INTERVAL, _MAX_LOG_INTERVAL = 10, 600
_COMPILING_TEXT = "Compiling kernels, which later commands load from the cache"
_COMPILATION_GAP_SECONDS = 1.0


class Progress:
    """Tracks the runs of a sweep. As a context manager, it displays the bar.

    Args:
        is_adaptive: Whether further rounds may follow the runs that are known so far.
    """

    def __init__(self, is_adaptive: bool = False) -> None:
        self._is_adaptive = is_adaptive
        self._total_count = self._finished_count = 0
        self._remaining_steps: Counter[CostKey] = Counter()
        self._durations, self._clock = DurationModel(), ActiveClock()
        self._start_times: dict[str, float] = {}
        self._compiling_run_ids: set[str] = set()
        self._last_compilation_time = -float("inf")
        self._last_log_time = 0.0
        self._end_time: float | None = None
        self._bar = rich_progress.Progress(
            rich_progress.SpinnerColumn(),
            rich_progress.BarColumn(bar_width=12 if is_adaptive else 30),
            rich_progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            disable=not (sys.stderr.isatty() and logger.isEnabledFor(logging.INFO)),
            transient=True,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("", total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def add_runs(self, runs: Iterable[Run]) -> None:
        """Add `runs` to the total."""
        for run in runs:
            self._total_count += 1
            self._remaining_steps[get_cost_key(run.cell)] += run.cell.steps

    def start_run(self, run: Run) -> None:
        """Record that `run` was submitted to a worker."""
        self._start_times[run.id] = self._clock.get_seconds()

    def set_compiling(self, run: Run, is_compiling: bool) -> None:
        """Record that `run` started or, unless `is_compiling`, stopped compiling kernels."""
        if self._last_compilation_time < 0 and self._bar.disable:
            logger.info("%s.", _COMPILING_TEXT)
        self._last_compilation_time = self._clock.get_seconds()
        (self._compiling_run_ids.add if is_compiling else self._compiling_run_ids.discard)(run.id)

    def finish_run(self, run: Run, seconds: float | None, slot_count: int) -> None:
        """Count `run` as finished, and update the estimate of the time left.

        Args:
            run: The run.
            seconds: Its duration, or None if it ended early.
            slot_count: The number of runs that can train at once.
        """
        now = self._clock.get_seconds()
        self._finished_count += 1
        self._remaining_steps[get_cost_key(run.cell)] -= run.cell.steps
        self._compiling_run_ids.discard(run.id)
        active_seconds = now - self._start_times.pop(run.id)
        if seconds is not None:  # the worker's measurement includes any suspension
            self._durations.add_sample(run.cell, min(seconds, active_seconds))
        work_seconds = self._durations.estimate_seconds(self._remaining_steps)
        if work_seconds is not None:
            busy_count = min(slot_count, self._total_count - self._finished_count)
            self._end_time = now + work_seconds / max(busy_count, 1)

    def refresh(self, note: str = "") -> None:
        """Update the display, which has `note`, if any, in place of the time left."""
        now, text = self._clock.get_seconds(), self.format_status(note)
        self._bar.update(
            self._task,
            completed=self._finished_count,
            total=self._total_count,
            description=escape_control_characters(text),
        )
        interval = min(max(now / 4, _MIN_LOG_INTERVAL), _MAX_LOG_INTERVAL)
        if self._bar.disable and now - self._last_log_time >= interval:
            self._last_log_time = now
            logger.info("%s", text)

    def format_status(self, note: str = "") -> str:
        """Return the display's text, with `note`, if any, in place of the time left."""
        now = self._clock.get_seconds()
        elapsed = format_duration(now)
        is_compiling = now - self._last_compilation_time < _COMPILATION_GAP_SECONDS
        if not self._finished_count and (is_compiling or self._compiling_run_ids):
            return f"{_COMPILING_TEXT}, {elapsed}"
        if note:
            return f"{format_count(self._finished_count, 'run')}, {elapsed}; {note}"
        text = f"{self._finished_count:,} of {format_count(self._total_count, 'run')}, {elapsed}"
        if self._end_time is None:
            return f"{text}; time left is known after the first run"
        remaining = format_duration(max(self._end_time - now, 1))
        return f"{text}; about {remaining} left{' in this round' if self._is_adaptive else ''}"
