"""A job, its result, and its execution in the current process."""

import logging
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from gaesweep import clock
from gaesweep.errors import InputError
lazy from gaesweep.envs.installation import is_local

MAX_ERROR_LENGTH = 300
MAX_WARNING_COUNT = 20

type FunctionLoader = Callable[[], Callable[..., Any]]


@dataclass(frozen=True)
class Job:
    """A function call for a worker.

    Args:
        load_function: A loader from `job_functions`. The worker calls it before it forks, so its
            imports are done once and are not timed.
        arguments: The function's positional arguments.
        timeout: The limit in seconds, excluding compilation.
    """

    load_function: FunctionLoader
    arguments: tuple[Any, ...]
    timeout: float | None = None


@dataclass(frozen=True)
class JobResult:
    """A job's return value, or a one-line `error`. `bad_input` marks an `InputError`."""

    value: Any = None
    error: str = ""
    traceback: str = ""
    bad_input: bool = False
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0


def execute_job(job: Job, crash_log: IO[Any]) -> JobResult:
    """Run `job`. After a crash or a timeout, which end the process, `crash_log` has the stack."""
    function = job.load_function()
    with warnings.catch_warnings(record=True) as caught, _capture_logged_warnings() as messages:
        start_time = clock.get_time()
        try:
            with clock.enforce_timeout(job.timeout, crash_log):
                result = JobResult(function(*job.arguments))
        except BaseException as error:  # sys.exit() in an environment fails the job too
            result = describe_exception(error)
    messages = list(dict.fromkeys([*messages, *(str(warning.message) for warning in caught)]))
    return replace(
        result, warnings=messages[:MAX_WARNING_COUNT], seconds=clock.get_time() - start_time
    )


@contextmanager
def _capture_logged_warnings() -> Iterator[list[str]]:
    """A worker has no log handler of its own: the driver logs each distinct warning once."""
    messages: list[str] = []

    class ListHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            messages.append(record.getMessage())

    logger, handler = logging.getLogger("gaesweep"), ListHandler(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield messages
    finally:
        logger.removeHandler(handler)


def describe_exception(error: BaseException) -> JobResult:
    """Convert `error` to a result whose traceback starts at the user's first frame, if any."""
    if isinstance(error, InputError):
        return JobResult(error=str(error), bad_input=True)
    report = traceback.TracebackException.from_exception(error)
    package_directory = Path(__file__).parents[1]
    user_frames = [
        frame
        for frame in report.stack
        if is_local("", frame.filename)
        and not Path(frame.filename).is_relative_to(package_directory)
    ]
    message = " ".join(f"{type(error).__name__}: {error}".split())[:MAX_ERROR_LENGTH]
    if user_frames:
        del report.stack[: report.stack.index(user_frames[0])]
        message += f" ({Path(user_frames[-1].filename).name}, line {user_frames[-1].lineno})"
    elif isinstance(error, SyntaxError):
        report.stack.clear()
    return JobResult(error=message, traceback="".join(report.format()).rstrip())
