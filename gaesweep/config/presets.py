"""The names of the presets in conf/."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path

PRESET_DIRECTORY = Path(str(files("gaesweep.conf")))


@cache
def list_presets(group: str) -> list[str]:
    """Return the names of the presets of `group`, which are none unless it is env or sweep."""
    if group not in ("env", "sweep"):
        return []
    return sorted(path.stem for path in (PRESET_DIRECTORY / group).glob("*.yaml"))


def resolve_env_name(name: str) -> str:
    """Return the preset that `name` denotes in any case or without its version, or else `name`."""
    for preset in list_presets("env"):
        if name.lower() in (preset.lower(), re.sub(r"-v\d+$", "", preset.lower())):
            return preset
    return name
