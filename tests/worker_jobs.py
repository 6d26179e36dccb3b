"""Functions that tests run as jobs. Workers import this module by name."""

import ctypes
import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from functools import partial
from pathlib import Path

import psutil

from gaesweep import clock
from gaesweep.execution.events import RolloutEnded, emit_event
from gaesweep.execution.jobs import Job
from gaesweep.execution.worker import request_preload

preloaded = []


def call_function(function, *arguments):
    return function(*arguments)


def load_call_function():
    return call_function


def make_job(function, *arguments, timeout=None):
    return Job(load_call_function, (function, *arguments), timeout)


def load_missing_function():
    raise ImportError("no module named torch")


def read_and_change_state():
    state = {
        "variable": os.environ.get("LEAKED"),
        "directory": os.getcwd(),
        "global": hasattr(json, "leaked"),
        "thread_count": threading.active_count(),
        "megabytes": psutil.Process().memory_info().rss // 10**8 * 100,
    }
    os.environ["LEAKED"] = "1"
    os.chdir("/")
    json.leaked = b"x" * 200_000_000
    threading.Thread(target=time.sleep, args=(1000,)).start()
    return state


def list_set_of_strings():
    return list({f"item{index}" for index in range(20)})


def exit_natively():
    ctypes.CDLL(None).exit(0)


def hang_with_gil():
    ctypes.PyDLL(None).sleep(1000)


def crash():
    ctypes.string_at(0)


def kill_worker():
    os.kill(os.getppid(), signal.SIGKILL)
    time.sleep(1000)


def terminate_once(marker_path):
    if not Path(marker_path).exists():
        Path(marker_path).touch()
        os.kill(os.getpid(), signal.SIGTERM)
    return "retried"


def start_subprocesses(pid_path, then):
    """Start a child, and a daemon in a session of its own whose parent exits. Then call `then`."""
    child = subprocess.Popen(["sleep", "1000"])
    script = "sleep 1000 >/dev/null & echo $!"
    daemon_pid = int(subprocess.check_output(["sh", "-c", script], start_new_session=True))
    Path(pid_path).write_text(f"{child.pid} {daemon_pid} {os.getpid()}\n")
    return then()


def sleep_while_paused(seconds):
    with clock.paused():
        time.sleep(seconds)


def emit_steps(steps, gate_path):
    """Emit one event for each step, and wait for `gate_path` after the first."""
    for step in steps:
        emit_event(RolloutEnded(step, {"tag": step / 2}, 0.0))
        while not Path(gate_path).exists():
            time.sleep(0.01)


def record_preload(value):
    preloaded.append(value)


def ask_for_preload(value):
    request_preload(partial(record_preload, value))
    return preloaded


def warn_repeatedly():
    for _ in range(3):
        logging.getLogger("gaesweep.training").warning("logged %s", "once")
        warnings.warn("warned once", stacklevel=1)


def print_lines():
    print("from Python")
    ctypes.CDLL(None).printf(b"from C\n")
    sys.exit(5)
