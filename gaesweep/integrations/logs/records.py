"""What the readers of other tools' logs return."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gaesweep.storage.records import IMPORTED_ENGINE_PREFIX


class Tool(StrEnum):
    """The `engine` column of an imported run."""

    RL_ZOO = f"{IMPORTED_ENGINE_PREFIX}rl-zoo"
    SB3 = f"{IMPORTED_ENGINE_PREFIX}sb3"
    CLEANRL = f"{IMPORTED_ENGINE_PREFIX}cleanrl"


class NotPpoError(Exception):
    """A log is of another algorithm than PPO. The message says how that is known."""


class EpisodeSeries(NamedTuple):
    """Finished episodes. Steps are counted over all environments together.

    Attributes:
        starts: The step count before each episode's first step.
        ends: The step count after each episode's last step.
        values: Each episode's return, and the value of each info key.
    """

    starts: np.ndarray
    ends: np.ndarray
    values: dict[str, np.ndarray]


@dataclass(frozen=True)
class LoggedRun:
    """One run, with the settings from its files and from the command line.

    Attributes:
        path: Its directory or file, for messages.
        tool: What trained it.
        columns: The text of each setting. One that nothing states is left out.
        seed: Its seed, or a number derived from its log if the seed is unknown.
        episodes: Its training episodes.
        trained_steps: The steps that it trained, if its files state them.
        required_steps: The steps that a run which is not interrupted trains at least.
        scores: The results of its final evaluation, by column of runs.csv.
        versions: Library versions by name.
        seconds: Its duration.
    """

    path: Path
    tool: Tool
    columns: dict[str, str]
    seed: int
    episodes: EpisodeSeries
    trained_steps: int | None
    required_steps: int
    scores: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    seconds: float | None = None
