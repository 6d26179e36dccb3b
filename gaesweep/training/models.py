"""Loading a run's saved policy. This unpickles it and runs its environment's code."""

import io
import pickle
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gymnasium import Env
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from gaesweep.config.ids import split_run_id
from gaesweep.config.settings import Run
from gaesweep.envs.binding import SourceBinding
from gaesweep.envs.importing import use_source_snapshot
from gaesweep.envs.source import Source
from gaesweep.errors import InputError
from gaesweep.storage.cell_files import SourceReference, read_cell_file
from gaesweep.storage.errors import CorruptFileError
from gaesweep.storage.records import ModelFiles
from gaesweep.training.sources import restore_source
from gaesweep.training.wrapper_statistics import restore_wrapper_statistics

_RETRAIN = "train the cell again with a new --out"


@dataclass(frozen=True)
class TrainedRun:
    """A finished run's policy, with what is needed to act with it.

    Attributes:
        run: The cell and seed.
        source: The source that its environment had in training.
        model: The policy, as stock SB3's PPO.
        normalizer: Its frozen `VecNormalize`, if it had one.
        wrapper_statistics: The statistics of the environment's own wrappers, if they keep any.
    """

    run: Run
    source: Source
    model: PPO
    normalizer: VecNormalize | None
    wrapper_statistics: bytes | None

    def make_env(self, time_limit: bool = True) -> Env:
        """Build the environment as in training, with its limit if `time_limit`. Close it."""
        env = self._binding.make_env(self.run.cell.env, time_limit=time_limit)
        return restore_wrapper_statistics(env, self.wrapper_statistics)

    @cached_property
    def _binding(self) -> SourceBinding:
        return SourceBinding(self.source)


def load_run(sweep_directory: str | Path, run_id: str) -> TrainedRun:
    """Load the finished run `run_id` from the models/ of `sweep_directory`."""
    directory = Path(sweep_directory)
    files = ModelFiles(directory, run_id)
    try:
        cell, source = read_cell_file(files.cell)
        model_content = files.model.read_bytes()
        normalizer_content = files.normalizer.read_bytes() if cell.normalize else None
    except FileNotFoundError as error:
        raise InputError(
            f"{error.filename} is missing: this needs the sweep's models/ directory; {_RETRAIN}"
        ) from None
    if isinstance(source, SourceReference):
        source = restore_source(directory, cell.env, source)
    try:
        with use_source_snapshot(source):  # a space may be of a class of the user's
            normalizer = None if normalizer_content is None else pickle.loads(normalizer_content)
            model = PPO.load(io.BytesIO(model_content), device="cpu")
    except (ValueError, KeyError, TypeError, EOFError, pickle.UnpicklingError) as error:
        raise CorruptFileError(
            files.model,
            f"expected a model and normaliser that gaesweep wrote ({error})",
            f"Restore them from a backup, or {_RETRAIN}",
        ) from None
    statistics = files.wrapper_state.read_bytes() if files.wrapper_state.exists() else None
    return TrainedRun(Run(cell, split_run_id(run_id)[1]), source, model, normalizer, statistics)
