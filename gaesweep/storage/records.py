"""A run as the trainer returns it and as runs.csv stores it. Imports neither Torch nor pandas."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from gaesweep.config.ids import split_run_id
from gaesweep.envs.source import DataFile
from gaesweep.storage.directory import MODELS

IMPORTED_ENGINE_PREFIX = "imported-"
# Their versions change a run's last bits, not its distribution, so their runs may be pooled.
TRAINING_LIBRARIES = ("gaesweep", "stable-baselines3", "torch", "numba", "numpy")


class RunStatus(StrEnum):
    """The `status` column of runs.csv. A failed run is retried; a diverged run is a result."""

    DONE = "done"
    DIVERGED = "diverged"
    FAILED = "failed"


@dataclass(frozen=True)
class RunResult:
    """What the trainer returns for one run.

    Attributes:
        status: How the run ended.
        scores: Values by column of runs.csv. Any column name is stored.
        curve: Values by column of curves.csv, `step` and `return` included. NaN is stored as an
            empty cell. Empty unless the run is done.
        error: Why the run diverged or failed, in one line.
        versions: Versions by name of the libraries that trained the run, read in the worker.
        model: SB3's model zip.
        normalizer: The pickled `VecNormalize`.
        wrapper_state: The serialised statistics of the environment's wrappers.
        data_files: The files that the run accessed and its source does not list, by reference.
    """

    status: RunStatus
    scores: dict[str, float] = field(default_factory=dict)
    curve: dict[str, list[float]] = field(default_factory=dict)
    error: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    model: bytes | None = None
    normalizer: bytes | None = None
    wrapper_state: bytes | None = None
    data_files: dict[str, DataFile] = field(default_factory=dict)


@dataclass(frozen=True)
class RunRecord:
    """One row of runs.csv.

    Attributes:
        run_id: The id under which the run's curve and model are stored.
        seed: The run's seed.
        settings: The canonical text of each setting column. An unset setting is empty.
        status: How the run ended.
        scores: The built-in scores that the run has.
        extra_columns: The text of every other column: the scores of info keys, and the columns
            that the user added. `nan` is a score that was recorded but has no value.
        versions: Versions by name of the libraries that trained the run.
        error: Why the run diverged or failed.
        seconds: The run's duration, if known.
    """

    run_id: str
    seed: int
    settings: dict[str, str]
    status: RunStatus
    scores: dict[str, float] = field(default_factory=dict)
    extra_columns: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    error: str = ""
    seconds: float | None = None

    @property
    def is_imported(self) -> bool:
        """Whether the run was read from another tool's logs, and not trained by gaesweep."""
        return self.settings.get("engine", "").startswith(IMPORTED_ENGINE_PREFIX)

    @property
    def numerics(self) -> int | None:
        """The `numerics` column, which is empty for an imported run."""
        return int(text) if (text := self.settings.get("numerics")) else None


class ModelFiles:
    """The paths of a run's model, normaliser and wrapper state, and of its cell's settings."""

    def __init__(self, sweep_directory: Path, run_id: str) -> None:
        directory = sweep_directory / MODELS
        self.model = directory / f"{run_id}.zip"
        self.normalizer = directory / f"{run_id}.pkl"
        self.wrapper_state = directory / f"{run_id}.wrappers.npz"
        self.cell = directory / f"{split_run_id(run_id)[0]}.yaml"
