"""`--by KEY`: the best λ for each value of another setting, and whether it shifts."""

from dataclasses import dataclass, replace
from functools import cached_property

from gaesweep.analysis.groups import GroupComparison, choose_swept_axis, compare_group
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import (
    GRID,
    describe_settings,
    find_varying_keys,
    group_by_settings,
    list_values,
    sort_by_settings,
)
from gaesweep.config.columns import select_group_columns
from gaesweep.config.keys import normalize_key
from gaesweep.errors import InputError
from gaesweep.stats.labels import Verdict


@dataclass(frozen=True)
class Interaction:
    """How the best value of the setting `swept` depends on the setting `key`.

    Attributes:
        name: The environment, and what tells it from the other interactions.
        swept: "gae_lambda", or "gamma" if λ is `key` or has one value.
        levels: For each value of `key`, ascending, its cells compared among themselves.
    """

    name: str
    key: str
    swept: str
    levels: list[GroupComparison]

    @cached_property
    def shifts(self) -> bool | None:
        """True if each value of `swept` is worse at some level, False if one is good at all."""
        levels = [level for level in self.levels if level.judged and level.has_margin]
        if len(levels) < 2:
            return None
        cells = [cell for level in levels for cell in level.cells]
        # For each value of `swept`, the verdicts of its cells at each level.
        verdicts = [
            [{c.verdict for c in same_value.intersection(level.cells)} for level in levels]
            for same_value in map(set, group_by_settings(cells, [self.swept]))
        ]
        if any(all(Verdict.GOOD in at_level for at_level in by_level) for by_level in verdicts):
            return False
        return all({Verdict.WORSE} in by_level for by_level in verdicts) or None


def analyze_interactions(results: Results, key: str) -> list[Interaction]:
    """Return an interaction for each set of groups in which `key` has several values.

    Args:
        results: The sweep.
        key: A setting, such as "gamma", "ppo.n_steps", "steps" or "env".

    Raises:
        InputError: `key` has one value, or neither λ nor γ varies beside it.
    """
    key = normalize_key(key)
    if interactions := _find_interactions(results.current, key):
        return interactions
    keys = results.comparisons[0].cells[0].settings
    choices = [name for name in keys if _find_interactions(results.current, name, compare=False)]
    hint = f"Choose from {', '.join(choices)}." if choices else "This sweep has none."
    raise InputError(f"by must be a setting that varies beside λ or γ, got {key!r}. {hint}")


def _find_interactions(
    groups: list[GroupComparison], key: str, *, compare: bool = True
) -> list[Interaction]:
    """With `compare` false, an interaction within one group has no levels."""
    is_group_key = bool(select_group_columns([key]))
    families = _group_by_other_settings(groups, key) if is_group_key else [[g] for g in groups]
    interactions = []
    for family in families:
        cells = [cell for group in family for cell in group.cells]
        axes = [axis for axis in find_varying_keys(cells, GRID) if axis != key]
        if not axes or len(list_values(cells, key)) < 2:
            continue
        if is_group_key:
            name, levels = _get_family_name(family, groups, key), sort_by_settings(family, [key])
        else:
            name, levels = family[0].name, _split_group(family[0], key) if compare else []
        interactions.append(Interaction(name, key, choose_swept_axis(axes), levels))
    return interactions


def _split_group(group: GroupComparison, key: str) -> list[GroupComparison]:
    return [
        replace(compare_group(group.name, cells, group.options), only=group.only)
        for cells in group_by_settings(sort_by_settings(group.cells, [key]), [key])
    ]


def _group_by_other_settings(
    groups: list[GroupComparison], key: str
) -> list[list[GroupComparison]]:
    # Each environment has its own source, arguments and budget.
    if key == "env" and len(list_values(groups, key)) == len(groups):
        return [groups]
    other_keys = {name for group in groups for name in group.settings} - {key, "source"}
    families = group_by_settings(groups, sorted(other_keys))
    return [family for family in families if len(list_values(family, key)) == len(family)]


def _get_family_name(family: list[GroupComparison], groups: list[GroupComparison], key: str) -> str:
    settings = family[0].settings
    if key == "env":
        name, peers = "All environments", [] if len(family) == len(groups) else groups
    else:
        name = str(settings["env"])
        peers = [group for group in groups if group.settings["env"] == settings["env"]]
    keys = find_varying_keys(peers, [k for k in settings if k not in (key, "source")])
    return f"{name} ({describe_settings(settings, keys)})" if keys else name
