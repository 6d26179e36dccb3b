"""Validation of a numeric argument, option or setting."""

import math
from numbers import Real

from gaesweep.errors import InputError


def validate_number(
    name: str,
    value: object,
    *,
    ge: float | None = None,
    gt: float | None = None,
    le: float | None = None,
    lt: float | None = None,
) -> float:
    """Return `value` as a float, or raise InputError unless it is finite and within the bounds.

    Args:
        name: The parameter, option or key, for the error message.
        value: A Python or NumPy number. Booleans and strings are rejected.
        ge: The inclusive lower bound.
        gt: The exclusive lower bound.
        le: The inclusive upper bound.
        lt: The exclusive upper bound.
    """
    number = _convert_to_float(value)
    if not (
        math.isfinite(number)
        and (ge is None or number >= ge)
        and (gt is None or number > gt)
        and (le is None or number <= le)
        and (lt is None or number < lt)
    ):
        raise _make_error(name, value, "a finite number", {">=": ge, ">": gt, "<=": le, "<": lt})
    return number + 0.0  # -0.0 becomes 0.0


def validate_integer(
    name: str, value: object, *, ge: int | None = None, le: int | None = None
) -> int:
    """Return `value` as an int, or raise InputError unless it is integral and within the bounds.

    Args:
        name: The parameter, option or key, for the error message.
        value: A Python or NumPy number; `1e5` is accepted. Booleans and strings are rejected.
        ge: The inclusive lower bound.
        le: The inclusive upper bound.
    """
    number = _convert_to_float(value)
    if not (number.is_integer() and (ge is None or number >= ge) and (le is None or number <= le)):
        raise _make_error(name, value, "an integer", {">=": ge, "<=": le})
    return int(value)  # type: ignore[call-overload]


def _convert_to_float(value: object) -> float:
    """Return NaN for anything that is not a number in a float's range."""
    try:
        return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    except OverflowError:
        return math.nan


def _make_error(name: str, value: object, kind: str, bounds: dict[str, float | None]) -> InputError:
    limits = " and".join(
        f" {sign} {limit:,}" for sign, limit in bounds.items() if limit is not None
    )
    shown = repr(value) if isinstance(value, str) else value
    return InputError(f"{name} must be {kind}{limits}, got {shown}.")
