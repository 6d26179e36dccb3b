"""The errors that gaesweep raises on purpose."""

from importlib.util import find_spec


class InputError(ValueError):
    """Something the user can fix. The command line prints the message and exits with 2."""


class DivergedError(ValueError):
    """Training met NaN or infinity."""


def require_extra(subject: str, extra: str, package: str) -> None:
    """Raise InputError, naming `subject`, unless `package` of gaesweep's `extra` is installed."""
    if find_spec(package) is None:
        raise InputError(
            f"{subject} needs the {extra} extra: pip install '.[{extra}]' in gaesweep's source "
            f"directory, or pip install {package}"
        )
