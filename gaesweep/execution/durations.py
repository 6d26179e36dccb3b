"""Parsing, formatting and estimating durations."""

import re
import statistics
import time
from collections import defaultdict, deque
from datetime import timedelta

from gaesweep.config.numbers import validate_number
from gaesweep.config.settings import Cell
from gaesweep.errors import InputError

MAX_SECONDS = 1e9

_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_TERM = rf"({_NUMBER})\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)\s*"
_SAMPLE_COUNT = 25
_MAX_TICK_SECONDS = 2.0

type CostKey = tuple[str, str]


def parse_duration(name: str, value: str | float | timedelta) -> float:
    """Convert `value`, such as 90, "90s" or "1h30m", to seconds. Errors name the option `name`."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, str):
        text = value.strip().lower()
        if re.fullmatch(_NUMBER, text):
            value = float(text)
        elif re.fullmatch(f"(?:{_TERM})+", text):
            terms = re.findall(_TERM, text)
            value = sum(float(number) * _UNIT_SECONDS[unit[0]] for number, unit in terms)
        else:
            raise InputError(f"{name} must be a duration such as 90s, 10m or 1h30m, got {value}.")
    return validate_number(name, value, gt=0, lt=MAX_SECONDS)


def format_duration(seconds: float) -> str:
    """Round `seconds` to seconds, minutes or tenths of an hour, with the unit."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def get_cost_key(cell: Cell) -> CostKey:
    """Return a key that cells share if their steps take about equally long."""
    return cell.env.id, cell.engine


class DurationModel:
    """Estimates durations from the median time per step of recent runs.

    Rich estimates from the rate of completions instead. That needs several completions in a time
    window, so it fails for long runs, for runs of unequal cost and before training starts.
    """

    def __init__(self) -> None:
        self._step_seconds: defaultdict[CostKey, deque[float]] = defaultdict(
            lambda: deque(maxlen=_SAMPLE_COUNT)
        )

    def __contains__(self, key: CostKey) -> bool:
        return key in self._step_seconds

    def add_sample(self, cell: Cell, seconds: float) -> None:
        """Record that a whole run of `cell` took `seconds`."""
        self._step_seconds[get_cost_key(cell)].append(seconds / cell.steps)

    def estimate_seconds(self, steps_by_key: dict[CostKey, int]) -> float | None:
        """Estimate one worker's time for `steps_by_key`; None if there is no sample."""
        medians = {key: statistics.median(samples) for key, samples in self._step_seconds.items()}
        if not medians:
            return None
        default = statistics.median(medians.values())
        return sum(steps * medians.get(key, default) for key, steps in steps_by_key.items())


class ActiveClock:
    """Counts the seconds for which this process runs. It must be read at least once a second.

    A longer gap means that the process or the machine was suspended, which `time.monotonic`
    includes after Ctrl-Z, on a paused virtual machine and on some operating systems.
    """

    def __init__(self) -> None:
        self._seconds, self._last_time = 0.0, time.monotonic()

    def get_seconds(self) -> float:
        now = time.monotonic()
        self._seconds += min(now - self._last_time, _MAX_TICK_SECONDS)
        self._last_time = now
        return self._seconds
