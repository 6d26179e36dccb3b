"""What workers report about an environment. The driver imports this, so it imports little."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

lazy import numpy as np
lazy from gymnasium import Space

from gaesweep.envs.source import DataFile, Quirk, Source
from gaesweep.errors import InputError

MAX_EPISODE_STEPS = 100_000


def describe_endless_episode(steps: int) -> str:
    """Return the error message for an episode that did not end within `steps`."""
    return f"no episode ended within {steps:,} steps; set env.max_episode_steps below that"


def get_info_number(info: Mapping[str, Any], key: str) -> float:
    """Return the value of one of `env.info_keys` in an episode's last `info`."""
    if key not in info:
        raise InputError(
            f"env.info_keys: an episode's last info has no {key!r}; "
            f"it has {', '.join(map(repr, info)) or 'no keys'}"
        )
    value = np.asarray(info[key])
    if value.size != 1 or value.dtype.kind not in "biuf" or not math.isfinite(value.item()):
        raise InputError(
            f"env.info_keys: info[{key!r}] must be a finite number, got {info[key]!r:.60}"
        )
    return float(value.item())


@dataclass(frozen=True)
class ProbeResult:
    """What building and stepping an environment showed.

    Attributes:
        observation_space: The space that PPO sees, after any adapter.
        action_space: Likewise.
        time_limit: The shortest of its time limits, if it has any.
        is_repeatable: Whether a second reset with the same seed gave the same steps.
        has_action_masks: Whether it has the method that sb3-contrib's MaskablePPO calls.
        quirks: What needs an adapter.
        versions: The simulators' versions by package.
        modules: The paths, by name, of the user's modules that it imported.
        roots: The directories that it added to the import path.
        data_files: The files that it read or that its settings name, by reference.
    """

    observation_space: Space
    action_space: Space
    time_limit: int | None
    is_repeatable: bool
    has_action_masks: bool
    quirks: frozenset[Quirk]
    versions: dict[str, str]
    modules: dict[str, str]
    roots: list[str]
    data_files: dict[str, DataFile]


@dataclass(frozen=True)
class Environment:
    """A probed environment, and the source from which its runs build it."""

    probe: ProbeResult
    source: Source
