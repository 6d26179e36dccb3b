"""The arguments of a sweep."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from gaesweep.analysis.options import ScoringOptions
from gaesweep.config.numbers import validate_integer, validate_number
from gaesweep.errors import InputError
from gaesweep.execution.durations import MAX_SECONDS, parse_duration

MAX_JOBS = 1024


@dataclass(frozen=True)
class Request:
    """What `gaesweep run` was asked to do. `gaesweep.run` documents each field."""

    overrides: Iterable[str] | Mapping[str, Any]
    config: str | Path | None = None
    out: str | Path | None = None
    jobs: int | None = None
    scheduler: str | None = None
    timeout: float | None = None
    accept_versions: bool = False
    scoring: ScoringOptions = field(default_factory=ScoringOptions)
    time_limit: str | float | timedelta | None = None
    tensorboard: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None:
            validate_integer("-j", self.jobs, ge=1, le=MAX_JOBS)
            if self.scheduler is not None:
                raise InputError("-j counts local workers; with --scheduler, size the cluster.")
        if self.timeout is not None:
            validate_number("--timeout", self.timeout, gt=0, lt=MAX_SECONDS)
        self.get_time_limit_seconds()

    def get_time_limit_seconds(self) -> float:
        """Return `time_limit` in seconds; infinite if there is none."""
        if self.time_limit is None:
            return float("inf")
        return parse_duration("--time-limit", self.time_limit)
