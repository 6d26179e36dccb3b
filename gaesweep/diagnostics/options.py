"""Default values and parsing of the numeric options of `gaesweep diagnose`."""

from collections.abc import Iterable

from gaesweep.config.numbers import validate_integer, validate_number
from gaesweep.errors import InputError

DEFAULT_LAMBDAS = (0.0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.99, 1.0)
MAX_VALUES = 50
MAX_SEED = 2**32


def parse_numbers(
    option: str, values: Iterable[float | str], minimum: float, maximum: float
) -> list[float]:
    """Return `values` as distinct, sorted numbers.

    Args:
        option: The option's name, for error messages.
        values: 1 to `MAX_VALUES` numbers, or their text.
        minimum: The lowest valid value.
        maximum: The highest valid value.
    """
    numbers = {
        validate_number(option, _convert_text(value), ge=minimum, le=maximum) for value in values
    }
    if not 0 < len(numbers) <= MAX_VALUES:
        raise InputError(f"{option} must have 1 to {MAX_VALUES} values, got {len(numbers)}.")
    return sorted(numbers)


def parse_integers(
    option: str, values: Iterable[float | str], minimum: int, maximum: int
) -> list[int]:
    """Like `parse_numbers`, for integers. Scientific notation such as 1e6 is accepted."""
    return [validate_integer(option, x) for x in parse_numbers(option, values, minimum, maximum)]


def _convert_text(value: float | str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value
