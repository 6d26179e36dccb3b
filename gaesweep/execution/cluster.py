"""The same jobs on a Dask cluster.

Each thread of a Dask worker hands its jobs to a worker process of its own, so crashes, timeouts,
hash seeds and isolation behave as they do locally.
"""

import pickle
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from itertools import count
from typing import Any

lazy import distributed
lazy from distributed.comm import get_address_host_port, parse_address

from gaesweep.errors import InputError, require_extra
from gaesweep.execution.events import AttemptStarted, Event, EventHandler, ignore_event
from gaesweep.execution.jobs import Job, JobResult
from gaesweep.execution.local import Worker

_CONNECT_TIMEOUT = 10
_SLOT_REFRESH_INTERVAL = 1
_MIN_QUEUE_SLOTS = 4
_MAX_ATTEMPTS = 4
_LOST_WORKERS_ERROR = (
    f"{_MAX_ATTEMPTS} workers were lost during this run. Raise their walltime or memory limit."
)

_thread_state = threading.local()


def _run_task(job: Job, topic: str) -> tuple[JobResult, str, list[Event]]:
    """Run `job` on a Dask worker, publishing its events under `topic` as they occur.

    Returns the result, an id of this attempt (Dask repeats a lost worker's tasks) and the events.
    """
    if not hasattr(_thread_state, "worker"):
        _thread_state.worker = Worker()
    dask_worker = distributed.get_worker()
    key, attempt_id = dask_worker.get_current_task(), uuid.uuid4().hex
    task_state = dask_worker.state.tasks[key]
    events: list[Event] = []

    def publish_event(event: Event) -> None:
        dask_worker.log_event(topic, (key, attempt_id, len(events), pickle.dumps(event)))
        events.append(event)

    def is_cancelled() -> bool:
        # Dask cannot stop a thread, so a run would otherwise outlive its sweep or its worker.
        is_closing = dask_worker.status in (distributed.Status.closing, distributed.Status.closed)
        return is_closing or task_state.state == "cancelled"

    publish_event(AttemptStarted())
    try:
        return _thread_state.worker.run_job(job, publish_event, is_cancelled), attempt_id, events
    except CancelledError:
        raise distributed.Reschedule from None


@dataclass
class _Task:
    """`event_counts` has an entry for each attempt that has started."""

    job: Job
    handle_event: EventHandler
    priority: int
    future: Future[JobResult] = field(default_factory=Future)
    remote: Any = None
    event_counts: Counter[str] = field(default_factory=Counter)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def receive_event(self, attempt_id: str, index: int, event: Event) -> None:
        """Handle each event once, although it arrives both live and with the result."""
        with self.lock:
            if index == self.event_counts[attempt_id]:
                self.event_counts[attempt_id] += 1
                self.handle_event(event)


def _connect_client(address: str) -> Any:
    require_extra("--scheduler", "cluster", "distributed")
    try:
        # A Client that fails on either of these takes 20 s to close.
        get_address_host_port(address)
        is_tls = parse_address(address)[0] in ("tls", "wss")
    except ValueError, ImportError, NotImplementedError:
        raise InputError(f"--scheduler must be tcp://HOST:PORT, got {address}.") from None
    try:
        if is_tls and distributed.Security().get_connection_args("client")["ssl_context"] is None:
            raise InputError(
                f"--scheduler {address} needs TLS credentials: set ca-file, client.cert and "
                "client.key under distributed.comm.tls in Dask's configuration."
            )
        return distributed.Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"--scheduler {address}: cannot connect to Dask: {cause}") from None


class ClusterWorkers:
    """The workers of the Dask scheduler at `address`. They may join and leave."""

    def __init__(self, address: str) -> None:
        self._client, self._address = _connect_client(address), address
        self._slot_count, self._slot_count_time = 0, -float("inf")
        self._tasks: dict[str, _Task] = {}
        self._task_indices = count()
        self._topic = f"gaesweep-{uuid.uuid4().hex}"
        self._client.subscribe_topic(self._topic, self._receive_message)

    def count_slots(self) -> int:
        """Count the jobs that can run at once."""
        if time.monotonic() - self._slot_count_time > _SLOT_REFRESH_INTERVAL:
            if self._client.status != "running":
                raise self._make_connection_error()
            try:
                self._slot_count = sum(self._client.nthreads().values())
            except OSError:
                raise self._make_connection_error() from None
            self._slot_count_time = time.monotonic()
        return self._slot_count

    def count_queue_slots(self) -> int:
        """Count the further jobs to submit: an adaptive cluster grows only for waiting tasks."""
        return max(self._slot_count, _MIN_QUEUE_SLOTS)

    def submit(self, job: Job, handle_event: EventHandler = ignore_event) -> Future[JobResult]:
        """Queue `job`. `handle_event` is called with its events, in another thread."""
        task = _Task(job, handle_event, priority=-next(self._task_indices))
        self._submit_task(task)
        return task.future

    def _submit_task(self, task: _Task) -> None:
        key = f"gaesweep-{uuid.uuid4().hex}"
        self._tasks[key] = task
        task.remote = self._client.submit(
            _run_task, task.job, self._topic, key=key, priority=task.priority
        )
        task.remote.add_done_callback(self._finish_task)

    def _finish_task(self, remote: Any) -> None:
        task = self._tasks.pop(remote.key)
        try:
            if remote.cancelled():
                raise self._make_connection_error()
            # Dask also counts the lost workers on which the task was only queued.
            is_lost = isinstance(error := remote.exception(), distributed.KilledWorker)
            if is_lost and len(task.event_counts) < _MAX_ATTEMPTS:
                self._submit_task(task)
            elif error is not None:
                cause = _LOST_WORKERS_ERROR if is_lost else f"{type(error).__name__}: {error}"
                task.future.set_result(JobResult(error=f"on the cluster: {cause}"))
            else:
                result, attempt_id, events = remote.result()
                for index, event in enumerate(events):
                    task.receive_event(attempt_id, index, event)
                task.future.set_result(result)
        except Exception:  # Dask's callback thread would swallow it, and the sweep would hang
            task.future.set_exception(self._make_connection_error())

    def _receive_message(self, message: tuple[float, tuple[str, str, int, bytes]]) -> None:
        _, (key, attempt_id, index, pickled_event) = message
        if task := self._tasks.get(key):
            task.receive_event(attempt_id, index, pickle.loads(pickled_event))

    def _make_connection_error(self) -> ConnectionError:
        return ConnectionError(f"lost the connection to the scheduler at {self._address}")

    def close(self) -> None:
        """Disconnect, which cancels the remaining jobs."""
        self._client.close()
