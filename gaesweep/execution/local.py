"""Worker processes on this machine. One that dies fails only its own job."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from queue import LifoQueue

from gaesweep.execution.events import EventHandler, ignore_event
from gaesweep.execution.jobs import Job, JobResult
from gaesweep.execution.processes import kill_descendants
from gaesweep.execution.worker import JobExit, Preload, serve_jobs

_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
# A fixed hash seed gives sets of strings the same order in every run.
_WORKER_VARIABLES = {"PYTHONHASHSEED": "0", **dict.fromkeys(_THREAD_COUNT_VARIABLES, "1")}
_POLL_INTERVAL = 0.25
_SHUTDOWN_GRACE_SECONDS = 2
_MAX_EVENT_BYTES = 2**18


def count_usable_cores() -> int:
    """Count the cores that this process may run on, within a container's CPU quota."""
    core_count = os.process_cpu_count() or 1
    quota_path = Path("/sys/fs/cgroup/cpu.max")
    quota, period = quota_path.read_text().split() if quota_path.exists() else ("max", "")
    return core_count if quota == "max" else min(core_count, -(-int(quota) // int(period)))


class _WorkerProcess:
    """A running `serve_jobs`. Unlike `multiprocessing`, it does not rerun the user's script."""

    def __init__(self) -> None:
        self.connection, child_connection = Pipe()
        self._events, child_events = socket.socketpair(type=socket.SOCK_DGRAM)
        self._events.setblocking(False)
        descriptors = (child_connection.fileno(), child_events.fileno())
        import_path = [os.path.abspath(entry) for entry in sys.path]
        script = (
            f"import sys; sys.path[:] = {import_path!a}; "
            f"from {serve_jobs.__module__} import {serve_jobs.__name__} as main; "
            f"main{(os.getpid(), *descriptors)}"
        )
        with child_connection, child_events:
            self.popen = subprocess.Popen(
                [sys.executable, "-c", script],
                stdin=subprocess.DEVNULL,
                env=os.environ | _WORKER_VARIABLES,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C reaches the driver alone
            )

    def run_job(
        self, job: Job, handle_event: EventHandler, is_cancelled: Callable[[], bool]
    ) -> JobExit:
        try:
            self.connection.send(job)
            while not is_cancelled():
                ready = wait([self.connection, self._events], _POLL_INTERVAL)
                with suppress(BlockingIOError):
                    while True:
                        handle_event(pickle.loads(self._events.recv(_MAX_EVENT_BYTES)))
                if self.connection in ready:
                    return self.connection.recv()
        except EOFError, OSError:
            self.kill()
            return JobExit(self.popen.returncode)
        self.kill()
        raise CancelledError

    def kill(self) -> None:
        if self.popen.returncode is None:  # not yet reaped, so the pid is still this process's
            kill_descendants(self.popen.pid)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()

    def __del__(self) -> None:
        self._events.close()


class Worker:
    """One worker process, started when first needed and again after it dies."""

    def __init__(self) -> None:
        self._process: _WorkerProcess | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    def preload(self, preload: Preload) -> None:
        """Start the process and have it call `preload`, without waiting. It must be idle."""
        with suppress(OSError):  # a dead process is replaced at its next job
            self._get_process().connection.send(preload)

    def run_job(
        self,
        job: Job,
        handle_event: EventHandler = ignore_event,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> JobResult:
        """Run `job` and wait for its result.

        Args:
            job: The job.
            handle_event: Called in this thread with each of the job's events.
            is_cancelled: Polled while the job runs; True kills it.

        Raises:
            CancelledError: The job was cancelled or the worker closed.
        """
        job_exit = self._get_process().run_job(job, handle_event, is_cancelled)
        if job_exit.exit_code == -signal.SIGTERM:
            # At a time limit or a shutdown, every process gets SIGTERM. That is not the job's
            # failure, so let the driver or Dask react first, and retry if they are still running.
            time.sleep(_SHUTDOWN_GRACE_SECONDS)
            job_exit = self._get_process().run_job(job, handle_event, is_cancelled)
        if job_exit.pickled_result is not None:
            return pickle.loads(job_exit.pickled_result)
        error = _describe_exit(job_exit, job.timeout)
        return JobResult(error=error, traceback=job_exit.crash_log, seconds=job_exit.seconds)

    def _get_process(self) -> _WorkerProcess:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if self._process is not None and self._process.connection.poll():
                self._process.kill()  # an idle process sends nothing, so this is end of file
                self._process = None
            if self._process is None:
                self._process = _WorkerProcess()
            return self._process

    def close(self) -> None:
        """Kill the process, its job and their descendants."""
        with self._lock:
            self._is_closed = True
            if self._process is not None:
                self._process.kill()


def _describe_exit(job_exit: JobExit, timeout: float | None) -> str:
    if timeout is not None and job_exit.crash_log.startswith("Timeout"):
        return f"timed out after {timeout:g} s"
    if job_exit.exit_code >= 0:
        return f"the process exited with status {job_exit.exit_code}"
    number = -job_exit.exit_code
    hint = ", perhaps for lack of memory" if number == signal.SIGKILL else ""
    return f"the process was killed by signal {number} ({signal.strsignal(number)}){hint}"


class LocalWorkers:
    """A pool of `worker_count` workers. The most recently used one takes the next job."""

    def __init__(self, worker_count: int) -> None:
        self._workers = [Worker() for _ in range(worker_count)]
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in reversed(self._workers):
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(worker_count)

    def count_slots(self) -> int:
        """Count the jobs that can run at once."""
        return len(self._workers)

    def count_queue_slots(self) -> int:
        """Count the further jobs to submit, which wait for a slot."""
        return 0

    def preload(self, preload: Preload, start: int, stop: int) -> None:
        """Have the workers with indices from `start` to `stop` call `preload`, before any job."""
        for worker in self._workers[start:stop]:
            worker.preload(preload)

    def submit(self, job: Job, handle_event: EventHandler = ignore_event) -> Future[JobResult]:
        """Queue `job`. `handle_event` is called with its events, in another thread."""
        return self._threads.submit(self._run_job, job, handle_event)

    def _run_job(self, job: Job, handle_event: EventHandler) -> JobResult:
        worker = self._idle.get()
        try:
            return worker.run_job(job, handle_event)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        """Cancel the queued jobs and kill the running ones."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()
