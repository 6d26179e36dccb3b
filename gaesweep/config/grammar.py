"""Hydra's override grammar: parsing the text after `KEY=`, and formatting a value as such text."""

import json
import math
import random
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cache
from typing import Any

from hydra.core.override_parser.types import (
    ChoiceSweep,
    Glob,
    IntervalSweep,
    Quote,
    QuotedString,
    RangeSweep,
)
from hydra.errors import HydraException

from gaesweep.config.internals import create_value_parser
from gaesweep.config.keys import is_argument_key
from gaesweep.config.values import MAX_RUNS, make_size_error
from gaesweep.errors import InputError

# Hydra's lexer rejects ~, !, non-ASCII characters and nested interpolations, so they are encoded.
_UNSUPPORTED = re.compile(r"[^\x00-\x7f]|[~!]")
_ENCODED = re.compile(r"__u([0-9a-f]{6})__")
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\$\{|[{}]|[^'"${}]+|.""", re.DOTALL)
_NUMBER_LIST = re.compile(r"\[[][\d.,eE+ -]*")
_KEY = re.compile(r"[\w./:+ -]*\w")
_WORD = re.compile(r"(?!(true|false|null|none|nan|inf)$)([^\W\d]|\.*/)[\w./:+-]*", re.IGNORECASE)


class Unquoted(str):
    """Text that `format_value` writes without quotes, so that the grammar decides its type."""


class Sweep(list[Any]):
    """The values of a sweep, as opposed to one value that is a list."""


def parse_value(key: str, text: str, choices: Callable[[], Sequence[str]] = tuple) -> Any:
    """Return the value that `text` denotes, or a Sweep. Interpolations stay unresolved.

    Args:
        key: The override's canonical key.
        text: The text after the `=`.
        choices: Returns the names that `glob()` selects from.
    """
    if not text:
        raise InputError(f"{key}= has no value. Write the value directly after the =.")
    if _NUMBER_LIST.fullmatch(text):  # Hydra's time is quadratic in the length of a list
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    override = f"{key}={text if len(text) <= 200 else text[:200] + '...'}"
    try:
        parsed = _get_parser()(_encode_text(text))
    except (HydraException, RecursionError, ValueError) as error:
        cause = re.search(r"while evaluating '.*?': (.*)", str(error))
        hint = (
            cause[1].rstrip(".")
            if cause
            else "write A,B for an axis, [A,B] for a list, ${tuple:A,B} for a tuple, "
            "range(START,STOP,STEP), or text in quotes"
        )
        raise InputError(f"Cannot parse {override}: {hint}.") from None
    match parsed:
        case IntervalSweep():
            raise InputError(f"{override} is continuous. For a grid, use range(START,STOP,STEP).")
        case RangeSweep():
            values = _expand_range(override, parsed)
        case ChoiceSweep():
            values = [_decode_value(key, value) for value in parsed.list]
        case Glob():
            if values := parsed.filter(list(choices())):
                return Sweep(values)
            names = ", ".join(choices()) or "no named values; separate values with commas"
            raise InputError(f"{override} matches nothing: {key} has {names}.")
        case _:
            return _decode_value(key, parsed)
    return Sweep(_shuffle_values(values) if parsed.shuffle else values)


def format_value(value: Any) -> str:
    """Return the text that `parse_value` parses as `value`; for a tuple, an interpolation."""
    match value:
        case Sweep():
            return ",".join(map(format_value, value))
        case list():
            return f"[{','.join(map(format_value, value))}]"
        case tuple():
            return f"${{tuple:{','.join(map(format_value, value))}}}"
        case dict():
            items = (f"{_format_key(name)}:{format_value(item)}" for name, item in value.items())
            return f"{{{','.join(items)}}}"
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case str() if not (isinstance(value, Unquoted) or _WORD.fullmatch(value)):
            return QuotedString(value, Quote.single).with_quotes()
        case _:
            return str(value)


def _format_key(name: Any) -> str:
    if not isinstance(name, str):
        return format_value(name)
    escaped = re.sub(r"[\\()\[\]{}:=, \t]", r"\\\g<0>", name)
    if isinstance(name, Unquoted) or (_KEY.fullmatch(name) and _WORD.match(name)):
        return escaped
    # Hydra's grammar has no quoted keys, so the characters that it would misread are encoded.
    return re.sub(r"^.|[^\w]", lambda match: _encode_characters(match[0]), name, flags=re.DOTALL)


@cache
def _get_parser() -> Callable[[str], Any]:
    return create_value_parser(sort=_wrap_sort, shuffle=_wrap_shuffle)


def _wrap_sort(sort: Callable[..., Any]) -> Callable[..., Any]:
    """Hydra reverses a range from its stop, which gives other values unless the step divides it."""

    def sort_exactly(*args: Any, **kwargs: Any) -> Any:
        sweep = kwargs.get("sweep", args[0] if len(args) == 1 else None)
        if not isinstance(sweep, RangeSweep):
            return sort(*args, **kwargs)
        start, step, count, number_type = _measure_range(sweep)
        if count <= 0 or (step < 0) == kwargs.get("reverse", False):
            return sweep
        first, stop = number_type(start + (count - 1) * step), number_type(start - step)
        return replace(sweep, start=first, stop=stop, step=-sweep.step)

    return sort_exactly


def _wrap_shuffle(shuffle: Callable[..., Any]) -> Callable[..., Any]:
    """Hydra shuffles a list with the global generator, so a command could not be resumed."""

    def shuffle_reproducibly(*args: Any, **kwargs: Any) -> Any:
        items = kwargs.get("list", args[0] if len(args) == 1 else None)
        return _shuffle_values(items) if isinstance(items, list) else shuffle(*args, **kwargs)

    return shuffle_reproducibly


def _shuffle_values(values: list[Any]) -> list[Any]:
    return random.Random(0).sample(values, len(values))


def _measure_range(sweep: RangeSweep) -> tuple[Decimal, Decimal, int, Callable[[Decimal], Any]]:
    """Return the start, step, length and type. In binary, range(0.7,1.0,0.1) has four values."""
    bounds = (sweep.start, sweep.stop, sweep.step)
    start, stop, step = (Decimal(repr(bound)) for bound in bounds)
    is_valid = step and all(bound.is_finite() for bound in (start, stop, step))
    count = math.ceil((stop - start) / step) if is_valid else 0
    return start, step, count, int if all(isinstance(bound, int) for bound in bounds) else float


def _expand_range(override: str, sweep: RangeSweep) -> list[Any]:
    start, step, count, number_type = _measure_range(sweep)
    if count <= 0:
        raise InputError(f"{override} is empty. In range(START,STOP,STEP), STOP is excluded.")
    if count > MAX_RUNS:
        raise make_size_error(override, count, "values")
    return [number_type(start + index * step) for index in range(count)]


def _encode_characters(text: str) -> str:
    return "".join(f"__u{ord(character):06x}__" for character in text)


def _encode_text(text: str) -> str:
    parts, depth = [], 0
    for token in _TOKEN.findall(text):
        if depth or token == "${":
            depth += (token in ("${", "{")) - (token == "}")
            parts.append(_encode_characters(token))
        else:
            parts.append(_UNSUPPORTED.sub(lambda match: _encode_characters(match[0]), token))
    return "".join(parts)


def _decode_value(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_decode_value(key, item) for item in value]
    if isinstance(value, dict):
        return {_decode_value(key, name): _decode_value(key, item) for name, item in value.items()}
    # The string "none" is a plausible argument to an environment; "None" is not.
    if value == "None" or (value == "none" and not is_argument_key(key)):
        return None
    if isinstance(value, QuotedString):
        value = value.text
    if isinstance(value, str):
        return _ENCODED.sub(lambda match: chr(int(match[1], 16)), value)
    return value
