"""Arguments that a sweep's directory must not hold: secrets and absolute paths."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus

from gaesweep.config.ids import format_setting
from gaesweep.config.trees import Location, list_leaves, map_leaves

# A shorter value is redacted only as a whole word, so that `1` does not alter `line 12`.
_MIN_SUBSTRING_LENGTH = 6


@dataclass(frozen=True)
class Placeholder:
    """A value, and what is stored in its stead.

    Attributes:
        value: What the environment receives.
        text: What a table shows. It identifies the value.
        expression: The interpolation that gives the value.
        location: Where `expression` is among the settings; empty if it needs no other setting.
        variables: By name, the environment variables that `expression` read.
    """

    value: Any
    text: str
    expression: str
    location: Location = ()
    variables: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.expression


def hash_secret(value: Any) -> str:
    """Return the text that identifies `value` in a table."""
    return _hash_text(format_setting(value))


@cache
def _hash_text(text: str) -> str:
    # The value may be a password, so the hash is one that is slow to search.
    content = text.encode(errors="backslashreplace")
    return "hash:" + hashlib.scrypt(content, salt=b"gaesweep", n=2**13, r=8, p=1, dklen=6).hex()


def redact_text(text: str, placeholders: Iterable[Placeholder]) -> str:
    """Return `text` with the expression of each of `placeholders` for its value."""
    replacements: dict[str, str] = {}
    for placeholder in placeholders:
        originals = {str(leaf): placeholder.expression for leaf in list_leaves(placeholder.value)}
        originals |= {value: f"${{oc.env:{name}}}" for name, value in placeholder.variables.items()}
        for original, expression in originals.items():
            replacements |= dict.fromkeys(_list_spellings(original), expression)
    if not replacements:
        return text
    # An expression maps to itself, so that redacting twice changes nothing.
    replacements |= {expression: expression for expression in replacements.values()}
    patterns = [
        re.escape(x) if len(x) >= _MIN_SUBSTRING_LENGTH else rf"(?<![^\W_]){re.escape(x)}(?![^\W_])"
        for x in sorted(replacements, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), lambda match: replacements[match[0]], text)


def _list_spellings(value: str) -> list[str]:
    """The forms in which an error message may quote `value`, or a line of it."""
    encoded = value.encode(errors="backslashreplace")
    escaped = [repr(value)[1:-1], json.dumps(value)[1:-1], quote(encoded), quote_plus(encoded)]
    lines = [line.strip() for line in value.splitlines()]
    return [spelling for spelling in (value, *escaped, *lines) if spelling.strip()]


def insert_placeholders(
    tree: Any, placeholders: dict[Location, Placeholder], location: Location = ()
) -> Any:
    """Return a copy of `tree`, which is at `location`, with `placeholders` for their values."""
    if location in placeholders:
        return placeholders[location]
    if isinstance(tree, dict):
        return {k: insert_placeholders(x, placeholders, (*location, k)) for k, x in tree.items()}
    if isinstance(tree, list | tuple):
        items = (insert_placeholders(x, placeholders, (*location, i)) for i, x in enumerate(tree))
        return type(tree)(items)
    return tree


def extract_placeholders(tree: Any) -> tuple[Any, dict[Location, Placeholder]]:
    """Invert `insert_placeholders`."""
    placeholders: dict[Location, Placeholder] = {}

    def extract_value(location: Location, leaf: Any) -> Any:
        if not isinstance(leaf, Placeholder):
            return leaf
        placeholders[location] = leaf
        return leaf.value

    return map_leaves(extract_value, tree), placeholders
