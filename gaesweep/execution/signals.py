"""Stopping on Ctrl-C and SIGTERM. The command line imports this first, so it must stay light."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SHOW_CURSOR = b"\x1b[?25h"

_stop_message = b"Stopped.\n"


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is handled like Ctrl-C."""


def omit_stop_message() -> None:
    """Tell `exit_on_signal` that the stop has already been reported."""
    global _stop_message
    _stop_message = b""


@contextmanager
def raise_on_sigterm() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM, unless the signal already has a handler."""

    def raise_terminated(*_: object) -> None:
        raise Terminated

    is_installed = False
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        with suppress(ValueError):  # only the main thread can handle signals
            signal.signal(signal.SIGTERM, raise_terminated)
            is_installed = True
    try:
        yield
    finally:
        if is_installed:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def exit_on_signal() -> Iterator[None]:
    """For a program's main function: on Ctrl-C or SIGTERM, exit with 128 plus the signal's number.

    The first signal raises an exception, so that the block can clean up. The second exits at once.
    That is safe, because files are written atomically and workers exit with their parent.
    """
    received: list[int] = []

    def exit_now() -> None:
        with suppress(OSError):  # not through sys.stderr, whose write may have been interrupted
            os.write(2, (_SHOW_CURSOR if os.isatty(2) else b"") + _stop_message)
        os._exit(128 + received[0])

    def handle_signal(number: int, _: object) -> None:
        received.append(number)
        if len(received) > 1:
            exit_now()
        raise Terminated if number == signal.SIGTERM else KeyboardInterrupt

    def handle_unraisable(details: sys.UnraisableHookArgs) -> None:
        if isinstance(details.exc_value, KeyboardInterrupt):  # raised in a destructor, so lost
            exit_now()
        previous_hook(details)

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    previous_hook, sys.unraisablehook = sys.unraisablehook, handle_unraisable
    try:
        for number, handler in handlers.items():
            if handler != signal.SIG_IGN:
                signal.signal(number, handle_signal)
        yield
    finally:
        if received:  # whatever the exception has become: an interrupted import may wrap it
            exit_now()
        sys.unraisablehook = previous_hook
        for number, handler in handlers.items():
            signal.signal(number, handler)
