"""The worker process: it imports libraries and loads kernels once, and forks for each job.

No user code runs in the worker itself. Whatever a job changes or leaks (environment variables, the
working directory, module globals, memory, threads, subprocesses) therefore ends with its fork.
"""

import faulthandler
import gc
import os
import pickle
import signal
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import IO, NoReturn

from gaesweep.execution import processes
from gaesweep.execution.events import set_event_handler
from gaesweep.execution.jobs import Job, describe_exception, execute_job

_PARENT_CHECK_INTERVAL = 0.25

type Preload = Callable[[], object]

_requested_preloads: list[Preload] = []


@dataclass(frozen=True)
class JobExit:
    """How a job's process ended.

    Args:
        exit_code: The exit status, or the negated number of the signal that killed the process.
        pickled_result: The `JobResult`; None if the process ended before it had one.
        crash_log: The stack that `faulthandler` wrote on a crash or a timeout.
        seconds: The process's wall time.
    """

    exit_code: int
    pickled_result: bytes | None = None
    crash_log: str = ""
    seconds: float = 0.0


def request_preload(preload: Preload) -> None:
    """From a job, ask its worker to call the picklable `preload`, so that later jobs start warm."""
    _requested_preloads.append(preload)


def serve_jobs(parent_pid: int, connection_fd: int, event_fd: int) -> NoReturn:
    """Answer each `Job` on a connection with a `JobExit`, and call each `Preload` on it.

    Args:
        parent_pid: The process that started this one. When it exits, so does this one.
        connection_fd: A stream socket to that process.
        event_fd: A datagram socket to it, so that a killed job cannot leave half an event.
    """
    connection, event_socket = Connection(connection_fd), socket.socket(fileno=event_fd)
    for descriptor in (connection_fd, event_fd):
        os.set_inheritable(descriptor, False)
    os.dup2(2, 1)  # what an environment prints must not mix with --json
    gc.disable()  # collections would only slow down the imports; each job enables them again
    processes.adopt_orphans()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: _exit_worker())
    # A timer instead of a thread, because only a single-threaded process is safe to fork.
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent_pid or _exit_worker())
    signal.setitimer(signal.ITIMER_REAL, _PARENT_CHECK_INTERVAL, _PARENT_CHECK_INTERVAL)

    with suppress(EOFError, ConnectionError):
        while True:
            preloads = [message := connection.recv()]
            if isinstance(message, Job):
                job_exit, preloads = _fork_job(message, connection, event_socket)
                connection.send(job_exit)
            for preload in preloads:
                with suppress(Exception):  # the job that needs it repeats it and reports the error
                    preload()
    _exit_worker()


def _exit_worker() -> NoReturn:
    processes.kill_descendants(os.getpid())
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.killpg(os.getpid(), signal.SIGTERM)  # this process leads its group
    os._exit(1)


def _fork_job(
    job: Job, connection: Connection, event_socket: socket.socket
) -> tuple[JobExit, list[Preload]]:
    try:
        job.load_function()
    except Exception as error:
        return JobExit(0, pickle.dumps(describe_exception(error))), []
    # The collector would otherwise write to every inherited object, and so copy its page.
    gc.freeze()
    processes.flush_output()
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as crash_log:
        start_time = time.perf_counter()
        if (pid := os.fork()) == 0:
            connection.close()
            _run_forked_job(job, output, crash_log, event_socket)
        exit_code = _wait_for_job(pid)
        seconds = time.perf_counter() - start_time
        output.seek(0)
        crash_log.seek(0)
        try:
            pickled_result, preloads = pickle.load(output)
        except EOFError, pickle.UnpicklingError:
            pickled_result, preloads = None, []
        stack = crash_log.read().decode(errors="replace").strip()
    return JobExit(exit_code, pickled_result, stack, seconds), preloads


def _run_forked_job(
    job: Job, output: IO[bytes], crash_log: IO[bytes], event_socket: socket.socket
) -> NoReturn:
    try:
        gc.enable()
        processes.exit_with_parent()
        for number in (signal.SIGALRM, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        faulthandler.enable(crash_log, all_threads=False)
        set_event_handler(lambda event: event_socket.send(pickle.dumps(event)))
        result = execute_job(job, crash_log)
        pickle.dump((pickle.dumps(result), _requested_preloads), output)
        output.flush()
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    finally:
        processes.flush_output()
        os._exit(1)  # the worker reads the exit status only if there is no result


def _wait_for_job(pid: int) -> int:
    """Wait for process `pid`, kill the processes that it leaves, and return its exit code."""
    while (exited := os.wait())[0] != pid:
        pass  # an adopted process ended
    with suppress(ChildProcessError):  # no child is left: the usual case, and a cheap test
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        processes.kill_descendants(os.getpid())
    return os.waitstatus_to_exitcode(exited[1])
