"""Overrides: parsing `KEY=VALUES`, and merging one layer of them over another."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from gaesweep.config.grammar import Sweep, format_value, parse_value
from gaesweep.config.interpolation import has_interpolation
from gaesweep.config.keys import (
    KWARG_PREFIX,
    SECTIONS,
    SET_KEYS,
    is_argument_key,
    is_known_key,
    normalize_key,
)
from gaesweep.config.paths import (
    create_alias,
    is_absolute_path,
    redact_directory,
    redact_embedded_paths,
)
from gaesweep.config.presets import list_presets
from gaesweep.config.schema import get_choices, validate_setting
from gaesweep.config.trees import Location, map_leaves
from gaesweep.errors import InputError

# Hydra's marker of a value that a later layer must give.
MISSING = "???"


@dataclass(frozen=True)
class Override:
    """One key and its values, before interpolation.

    Attributes:
        key: The canonical key. It starts with `~` if the override deletes that key.
        text: The text after the `=`.
        values: One value, or those of an axis.
        origin: For error messages, the file that it came from.
    """

    key: str
    text: str
    values: list[Any]
    origin: str = ""

    def format_for_storage(self) -> str:
        """Return `KEY=VALUES`, with no absolute path."""
        values = [redact_setting_paths(self.key, value) for value in self.values]
        return f"{self.key}={self.text if values == self.values else format_value(Sweep(values))}"


type Layer = dict[str, Override]


def parse_overrides(texts: Iterable[str], origin: str = "") -> list[Override]:
    """Parse `KEY=VALUES` strings. A mapping becomes one override for each of its keys.

    Args:
        texts: The overrides, in Hydra's grammar.
        origin: For error messages, the file that they came from.
    """
    overrides, keys = [], set()
    for override in texts:
        name, equals, text = (part.strip() for part in override.partition("="))
        if name.startswith("~"):
            overrides.append(Override(f"~{normalize_key(name[1:])}", "", []))
            continue
        if not (equals and name) or name.startswith("-"):
            raise InputError(
                f"Expected KEY=VALUE, got {override!r}. Write gamma=0.9,0.99 without spaces, "
                "and a file as --config FILE."
            )
        if (key := normalize_key(name.lstrip("+"))) in keys:
            raise InputError(f"{key} is given twice. Give it once, with commas between its values.")
        keys.add(key)
        value = parse_value(key, text, lambda key=key: list_presets(key) or get_choices(key))  # type: ignore[misc]
        if isinstance(value, Sweep):
            values = [list(value)] if key in SET_KEYS else list(value)
            overrides.append(Override(key, text, values, origin))
        elif is_section(key, value):
            overrides += flatten_mapping(key, value, origin)
        else:
            overrides.append(Override(key, text, [value], origin))
    return overrides


def is_section(key: str, value: Any) -> bool:
    """Return whether `value` is a mapping that sets the keys below `key`."""
    if not isinstance(value, dict):
        return False
    if key in SECTIONS and key != "env.kwargs":
        return True
    is_mergeable = key == "env.kwargs" or key.startswith((KWARG_PREFIX, "hydra"))
    are_keys = all(isinstance(name, str) and re.fullmatch(r"[^\W\d]\w*", name) for name in value)
    return (is_mergeable or not is_known_key(key)) and bool(value) and are_keys


def flatten_mapping(key: str, value: Any, origin: str = "") -> Iterator[Override]:
    """Yield the overrides that set `key` to `value`, so that mappings merge as in Hydra.

    Args:
        key: A canonical key.
        value: Its value, which may be a mapping.
        origin: For error messages, the file that it came from.
    """
    if not is_section(key, value):
        yield Override(key, format_value(value), [value], origin)
        return
    for name, item in value.items():
        yield from flatten_mapping(normalize_key(f"{key}.{name}"), item, origin)


def merge_overrides(overrides: Iterable[Override]) -> Layer:
    """Return `overrides` by key, each applied over those before it."""
    layer: Layer = {}
    sections: set[str] = set()
    for override in overrides:
        key, is_deletion = override.key.removeprefix("~"), override.key.startswith("~")
        replaced = [key] if key in layer else []
        is_mapping = any(isinstance(value, dict) for value in override.values)
        if key in sections and (is_deletion or not (is_mapping or key == "env")):
            replaced += [name for name in layer if name.startswith(f"{key}.")]
        if is_deletion and not replaced:
            raise InputError(f"Cannot delete {key}: the file of --config does not set it.")
        for name in replaced:
            del layer[name]
        if not is_deletion:
            layer[key] = override
            sections.update(key[: match.start()] for match in re.finditer(r"\.", key))
    return layer


def validate_override(override: Override) -> list[Any]:
    """Return the canonical values of `override`. One with an interpolation stays as it is."""
    key = override.key
    try:
        if MISSING in override.values:
            raise InputError(f"{key} is {MISSING}, so it must be given, as in {key}=VALUE.")
        return [x if has_interpolation(x) else validate_setting(key, x) for x in override.values]
    except InputError as error:
        raise InputError(f"{override.origin}{error}") from None


def redact_setting_paths(key: str, value: Any) -> Any:
    """Return a value of `key` that means the same and holds no absolute path."""

    def redact_path(_: Location, leaf: Any) -> Any:
        if not isinstance(leaf, str):
            return leaf
        if has_interpolation(leaf):
            return redact_embedded_paths(leaf)
        if key == "env.data_files" and leaf.startswith("!"):  # an exclusion
            return "!" + redact_directory(leaf[1:])
        if key in ("env", "env.data_files", "zoo") or (key == "env.wrappers" and ".py:" in leaf):
            return redact_directory(leaf)
        is_argument = is_argument_key(key) or not is_known_key(key)
        return create_alias(leaf) if is_argument and is_absolute_path(leaf) else leaf

    if key == "env.wrappers":
        # A wrapper's name may be the key of a mapping, where an alias would not be resolved.
        items = value if isinstance(value, list) else [value]
        if any(isinstance(x, dict) and any(map(is_absolute_path, x)) for x in items):
            value = validate_setting(key, value)
    if key in SECTIONS and isinstance(value, dict):
        return {
            name: redact_setting_paths(normalize_key(f"{key}.{name}"), x)
            for name, x in value.items()
        }
    return map_leaves(redact_path, value)
