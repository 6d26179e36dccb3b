"""The errors that reading and writing a sweep directory raise."""

from pathlib import Path

from gaesweep.errors import InputError


class CorruptFileError(InputError):
    """A file of a sweep directory is truncated, malformed or inconsistent with another.

    Args:
        path: The file.
        cause: What was expected and what was found, without a final full stop.
        fix: What the user can do, without a final full stop.
    """

    def __init__(
        self, path: Path, cause: str, fix: str = "Correct the file or restore it from a backup"
    ) -> None:
        super().__init__(path, cause, fix)
        self.path, self.cause, self.fix = path, cause, fix

    def __str__(self) -> str:
        return f"Cannot parse {self.path}: {self.cause}. {self.fix}."


class SweepDeletedError(OSError):
    """The sweep directory was deleted or moved while the sweep was running."""
