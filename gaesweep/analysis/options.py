"""How a sweep's runs are scored and compared."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from gaesweep.config.defaults import DEFAULT_CONFIDENCE, DEFAULT_METRIC
from gaesweep.config.ids import format_setting, parse_setting
from gaesweep.errors import InputError
from gaesweep.stats.comparison import check_confidence, check_margin, parse_goal
from gaesweep.stats.labels import Goal
from gaesweep.storage.manifest import Manifest


@dataclass(frozen=True)
class ScoringOptions:
    """The options that `run`, `report`, `plot` and `evaluate` share.

    Attributes:
        metric: The column of runs.csv that scores a run.
        minimize: Whether a lower score is better.
        margin: The shortfall from the best cell that still counts as good. None for a tenth of
            what each group's best cell gained over an untrained policy or, without an untrained
            score, a tenth of the range of its cells' means.
        confidence: The probability that all of a group's verdicts hold.
        only: Filters such as "gamma=0.99". The cells that pass are compared among themselves.
        goal: What further seeds should decide: the recommended cell, or the whole range.
    """

    metric: str = DEFAULT_METRIC
    minimize: bool = False
    margin: float | None = None
    confidence: float = DEFAULT_CONFIDENCE
    only: tuple[str, ...] = ()
    goal: Goal = Goal.BEST

    def __post_init__(self) -> None:
        if not isinstance(self.minimize, bool):
            raise InputError(f"minimize must be True or False, got {self.minimize!r}.")
        if self.margin is not None:
            check_margin(self.margin)
        check_confidence(self.confidence)
        parse_goal(self.goal)

    @property
    def sign(self) -> int:
        """The factor that makes a higher score the better one."""
        return -1 if self.minimize else 1

    def to_arguments(self) -> list[str]:
        """Return the command-line arguments for the non-default options, but `only` and `goal`."""
        arguments = ["--metric", self.metric] * (self.metric != DEFAULT_METRIC)
        arguments += ["--minimize"] * self.minimize
        for name, default in (("margin", None), ("confidence", DEFAULT_CONFIDENCE)):
            if (value := getattr(self, name)) != default:
                arguments += [f"--{name}", format_setting(float(value))]
        return arguments


def split_scoring_arguments(arguments: Iterable[str]) -> tuple[ScoringOptions, list[str]]:
    """Return the options that `to_arguments` wrote into `arguments`, and the other arguments."""
    fields: dict[str, Any] = {}
    remaining, iterator = [], iter(arguments)
    for argument in iterator:
        match argument:
            case "--minimize":
                fields["minimize"] = True
            case "--metric":
                fields["metric"] = next(iterator, "")
            case "--margin" | "--confidence":
                fields[argument[2:]] = parse_setting(next(iterator, ""))
            case _:
                remaining.append(argument)
    return ScoringOptions(**fields), remaining


def get_recorded_options(manifest: Manifest | None) -> ScoringOptions:
    """Return the options of the latest command in `manifest`, or the defaults if it has none."""
    if manifest is None or not manifest.commands:
        return ScoringOptions()
    command = manifest.commands[-1]
    goal = Goal.RANGE if f"auto.goal={Goal.RANGE}" in command.overrides else Goal.BEST
    return replace(split_scoring_arguments(command.options)[0], goal=goal)
