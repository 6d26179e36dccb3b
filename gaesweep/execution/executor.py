"""The loop that submits an allocator's runs to workers and stores each result."""

import logging
import math
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Protocol

from gaesweep.config.settings import Run
from gaesweep.execution.allocation import Allocator
from gaesweep.execution.events import CompilationChanged, Event, EventHandler, RolloutEnded
from gaesweep.execution.fail_fast import FailFastPolicy
from gaesweep.execution.job_functions import load_train
from gaesweep.execution.jobs import Job, JobResult
from gaesweep.execution.progress import Progress
from gaesweep.execution.sweep_store import SweepStore
from gaesweep.storage.directory import require_sweep_exists
from gaesweep.storage.records import RunResult, RunStatus
from gaesweep.terminal import escape_control_characters

logger = logging.getLogger(__name__)

_POLL_INTERVAL = 0.25
_MAX_NOTICE_COUNT = 20
_SPECULATIVE_RUNS_PER_SLOT = 4
_WAITING = "waiting for workers to join the cluster"


class Workers(Protocol):
    def count_slots(self) -> int: ...
    def count_queue_slots(self) -> int: ...
    def submit(self, job: Job, handle_event: EventHandler) -> Future[JobResult]: ...
    def close(self) -> None: ...


class RunObserver(Protocol):
    """Receives the values that runs log while they train. Only the driver's thread calls it."""

    def write_scalars(
        self, run: Run, step: int, scalars: dict[str, float], wall_time: float
    ) -> None: ...
    def finish_run(self, run: Run, scores: dict[str, float]) -> None: ...
    def discard_run(self, run: Run) -> None: ...


class StopReason(Enum):
    FINISHED = auto()
    TIME_LIMIT = auto()
    IDENTICAL_FAILURES = auto()


@dataclass
class _Submission:
    """A speculative run is stored only if the allocator takes it later."""

    run: Run
    future: Future[JobResult]
    is_speculative: bool


class Executor:
    """Trains the runs of an allocator.

    Args:
        allocator: Decides the runs.
        workers: Train them.
        store: Has the plan, and saves the results.
        timeout: The limit for one run, in seconds.
        observer: Receives the runs' logged values.
    """

    def __init__(
        self,
        allocator: Allocator,
        workers: Workers,
        store: SweepStore,
        timeout: float | None = None,
        observer: RunObserver | None = None,
    ) -> None:
        self._plan, self._allocator, self._workers, self._store = (
            store.plan,
            allocator,
            workers,
            store,
        )
        self._timeout, self._observer = timeout, observer
        self._queue: deque[Run] = deque()
        self._submissions: dict[str, _Submission] = {}
        self._required_count = 0  # runs that the allocator has taken and that are not yet stored
        # Other threads put a run's events here, and None when it ends.
        self._messages: SimpleQueue[tuple[Run, Event | None]] = SimpleQueue()
        self._progress, self._fail_fast = Progress(allocator.is_adaptive), FailFastPolicy()
        self._notices: set[str] = set()

    def train_runs(self, deadline: float = math.inf) -> StopReason:
        """Train until the allocator has no more runs, or `time.monotonic` passes `deadline`."""
        try:
            with self._progress:
                return self._run_loop(deadline)
        finally:
            if self._observer is not None:
                for submission in self._submissions.values():
                    self._observer.discard_run(submission.run)

    def _run_loop(self, deadline: float) -> StopReason:
        while True:
            if runs := self._allocator.take_runs():
                self._store.save_command(self._allocator.record_state(self._plan.command))
                self._enqueue_runs(runs)
                self._fill_slots()
            if not self._required_count:
                return StopReason.FINISHED
            if self._queue and self._fail_fast.should_stop:
                return StopReason.IDENTICAL_FAILURES
            if time.monotonic() >= deadline:
                return StopReason.TIME_LIMIT
            has_workers = self._workers.count_slots() > 0
            self._progress.refresh(self._allocator.describe_leader() if has_workers else _WAITING)
            messages = self._receive_messages()
            require_sweep_exists(self._store.sweep_directory)
            self._fill_slots()  # before any write, so that no worker waits for the disk
            for run, event in messages:
                self._handle_message(run, event)

    def _enqueue_runs(self, runs: list[Run]) -> None:
        self._required_count += len(runs)
        self._progress.add_runs(runs)
        for run in runs:
            if (submission := self._submissions.get(run.id)) is None:
                self._queue.append(run)
            else:
                submission.is_speculative = False
                self._notify_when_done(submission)

    def _fill_slots(self) -> None:
        slot_count = self._workers.count_slots()
        busy_count = sum(not item.future.done() for item in self._submissions.values())
        while self._queue and busy_count < slot_count + self._workers.count_queue_slots():
            self._submit_run(self._queue.popleft(), is_speculative=False)
            busy_count += 1
        if busy_count < slot_count:
            limit = _SPECULATIVE_RUNS_PER_SLOT * slot_count
            predicted = islice(self._allocator.predict_runs(), limit)
            unsubmitted = (run for run in predicted if run.id not in self._submissions)
            for run in islice(unsubmitted, slot_count - busy_count):
                self._submit_run(run, is_speculative=True)

    def _submit_run(self, run: Run, is_speculative: bool) -> None:
        environment = self._plan.environments[run.cell.env.key]
        reports_rollouts = self._observer is not None
        arguments = (run, environment.source, environment.probe.versions, reports_rollouts)
        self._progress.start_run(run)
        future = self._workers.submit(
            Job(load_train, arguments, self._timeout),
            lambda event: self._messages.put((run, event)),
        )
        self._submissions[run.id] = submission = _Submission(run, future, is_speculative)
        self._notify_when_done(submission)

    def _notify_when_done(self, submission: _Submission) -> None:
        run, messages = submission.run, self._messages
        submission.future.add_done_callback(lambda _: messages.put((run, None)))

    def _receive_messages(self) -> list[tuple[Run, Event | None]]:
        messages = []
        with suppress(Empty):
            messages.append(self._messages.get(timeout=_POLL_INTERVAL))
        return messages + [self._messages.get() for _ in range(self._messages.qsize())]

    def _handle_message(self, run: Run, event: Event | None) -> None:
        match event:
            case CompilationChanged(is_compiling):
                self._progress.set_compiling(run, is_compiling)
            case RolloutEnded(step, scalars, wall_time) if self._observer is not None:
                self._observer.write_scalars(run, step, scalars, wall_time)
            case None if (item := self._submissions.get(run.id)) and not item.is_speculative:
                self._finish_run(run, item.future.result())

    def _finish_run(self, run: Run, job_result: JobResult) -> None:
        env = run.cell.env
        result = job_result.value or RunResult(RunStatus.FAILED, error=job_result.error)
        record = self._store.save_run(run, result, job_result.seconds, job_result.traceback)
        error, traceback = record.error, env.redact(job_result.traceback)
        del self._submissions[run.id]
        self._required_count -= 1
        self._allocator.complete_run(run)
        if self._observer is not None:
            self._observer.finish_run(run, result.scores)

        is_done = record.status == RunStatus.DONE
        seconds = job_result.seconds if is_done else None
        self._progress.finish_run(run, seconds, self._workers.count_slots())
        for warning in job_result.warnings:
            text = f"Warning from {env.columns['env']}: {env.redact(warning)}"
            self._warn_once(text)
        if not is_done:
            text = f"Run {_format_run_label(run)} {record.status}: {error}"
            logger.warning("%s", escape_control_characters(text))
            self._warn_once(traceback)

        self._fail_fast.record_result(run, error if record.status == RunStatus.FAILED else None)
        if self._fail_fast.needs_canaries:
            self._queue = deque(self._fail_fast.prioritize_canaries(list(self._queue)))

    def _warn_once(self, text: str) -> None:
        if text and text not in self._notices and len(self._notices) < _MAX_NOTICE_COUNT:
            self._notices.add(text)
            logger.warning("%s", escape_control_characters(text))


def _format_run_label(run: Run) -> str:
    columns = run.cell.columns
    settings = f"gamma={columns['gamma']} gae_lambda={columns['gae_lambda']} seed={run.seed}"
    return f"{run.id} ({run.cell.env} {settings})"
