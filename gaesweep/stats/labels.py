"""The verdicts that a cell can have, and the goals of adaptive seed allocation."""

from enum import StrEnum


class Verdict(StrEnum):
    """What the scores show about a cell's gap: the true mean of the best cell minus its own."""

    GOOD = "good"  # the gap is at most the margin
    UNDECIDED = "undecided"
    WORSE = "worse"  # the gap exceeds the margin
    SUPERSEDED = "superseded"  # not compared, since newer runs replace the cell


class Goal(StrEnum):
    """When `seeds=auto` stops."""

    BEST = "best"  # the recommended cell is good
    RANGE = "range"  # every cell that can be labelled is
