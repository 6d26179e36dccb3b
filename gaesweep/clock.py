"""A job's clock, which excludes compilation, and the watchdog that enforces its timeout."""

import faulthandler
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

_paused_seconds = 0.0
_pause_depth = 0
_deadline: tuple[float, IO[Any]] | None = None


def get_time() -> float:
    """Return the time in seconds from an arbitrary origin, excluding pauses."""
    return time.perf_counter() - _paused_seconds


def _start_watchdog() -> None:
    if _deadline is not None:
        # This thread needs no GIL, so it also ends a hang in native code, and logs its stack.
        end, log = _deadline
        faulthandler.dump_traceback_later(max(end - get_time(), 1e-3), exit=True, file=log)


@contextmanager
def enforce_timeout(seconds: float | None, log: IO[Any]) -> Iterator[None]:
    """If the block takes longer than `seconds`, write the stack to `log` and end the process."""
    global _deadline
    _deadline = None if seconds is None else (get_time() + seconds, log)
    _start_watchdog()
    try:
        yield
    finally:
        _deadline = None
        faulthandler.cancel_dump_traceback_later()


@contextmanager
def paused() -> Iterator[None]:
    """Stop the clock for work that a process does once, whichever job comes first."""
    global _paused_seconds, _pause_depth
    if _deadline is not None:
        faulthandler.cancel_dump_traceback_later()
    start, _pause_depth = time.perf_counter(), _pause_depth + 1
    try:
        yield
    finally:
        _pause_depth -= 1
        if not _pause_depth:
            _paused_seconds += time.perf_counter() - start
            _start_watchdog()
