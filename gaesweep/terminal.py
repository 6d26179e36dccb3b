"""Terminal output: results on standard output, and log messages on standard error."""

import logging
import math
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

NO_VALUE = "n/a"
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def escape_control_characters(text: str) -> str:
    """Replace each control character in `text`, except tab and newline, with its escape."""
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


def print_text(text: str = "", *, error: bool = False) -> None:
    """Print `text` literally, without markup or escape codes; `error` selects standard error."""
    stream = sys.stderr if error else sys.stdout
    encoding = stream.encoding or "utf-8"
    encoded = escape_control_characters(text).encode(encoding, "backslashreplace")
    print(encoded.decode(encoding), file=stream, flush=True)


class TerminalHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which a progress bar replaces while it is displayed."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print_text(self.format(record), error=True)
        except OSError:  # a closed pipe must not stop a sweep
            self.handleError(record)


def install_log_handler() -> None:
    """Print gaesweep's log messages of level INFO and above on standard error."""
    logger = logging.getLogger("gaesweep")
    logger.handlers = [TerminalHandler()]
    logger.setLevel(logging.INFO)


@contextmanager
def use_default_log_handler() -> Iterator[None]:
    """Print log messages as the command line does, unless the program has configured logging."""
    logger, handler = logging.getLogger("gaesweep"), TerminalHandler()
    level = logger.level
    if not logger.hasHandlers():
        logger.addHandler(handler)
        logger.setLevel(level or logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`, as in "1,200 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_probability(probability: float) -> str:
    """Format `probability` as a percentage that is rounded down, and is never 0% or 100%."""
    if math.isnan(probability):
        return NO_VALUE
    percent = math.floor(100 * probability + 1e-9)
    return ">99%" if probability > 0.99 else "<1%" if percent < 1 else f"{percent}%"
