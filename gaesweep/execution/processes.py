"""Operating-system calls that keep a job's processes from outliving it."""

import ctypes
import signal
import sys
from contextlib import suppress

import psutil

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_libc = ctypes.CDLL(None)


def adopt_orphans() -> None:
    """On Linux, become the parent of each descendant whose parent exits, daemons included."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def exit_with_parent() -> None:
    """On Linux, have the kernel kill this process when its parent exits."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def flush_output() -> None:
    """Flush Python's and C's output buffers, which `os._exit` discards and `os.fork` copies."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # an environment may have closed or replaced the stream
            stream.flush()
    _libc.fflush(None)


def kill_descendants(pid: int) -> None:
    """Kill each descendant of process `pid`, including those that start in the meantime."""
    killed: set[psutil.Process] = set()
    with suppress(psutil.NoSuchProcess):
        while descendants := set(psutil.Process(pid).children(recursive=True)) - killed:
            for process in descendants:
                with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                    process.kill()
            killed |= descendants
