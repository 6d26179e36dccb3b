"""Events that a job sends to the driver while it runs."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class AttemptStarted:
    """A Dask worker took the job from its queue. This repeats if that worker is lost."""


@dataclass(frozen=True)
class CompilationChanged:
    """The job started or stopped compiling kernels. Loading them from the cache is no event."""

    is_compiling: bool


@dataclass(frozen=True)
class RolloutEnded:
    """SB3's logged values by tag name, after `step` environment steps."""

    step: int
    scalars: dict[str, float]
    wall_time: float


type Event = AttemptStarted | CompilationChanged | RolloutEnded
type EventHandler = Callable[[Event], object]


def ignore_event(event: Event) -> None:
    """The handler for jobs whose events are not needed."""


_handler: EventHandler = ignore_event


def set_event_handler(handler: EventHandler) -> None:
    """Send this process's events to `handler`."""
    global _handler
    _handler = handler


def emit_event(event: Event) -> None:
    """Send `event` to the driver."""
    _handler(event)
