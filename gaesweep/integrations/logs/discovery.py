"""Finding the log files under the paths of `gaesweep import`."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gaesweep.errors import InputError
from gaesweep.integrations.logs import monitor
from gaesweep.storage.directory import is_sweep

# RL Zoo's names of the other algorithms, with the run number that SB3 may append.
_OTHER_ALGORITHM = re.compile(
    r"(a2c|ars|crossq|ddpg|dqn|her|ppo_lstm|qrdqn|sac|td3|tqc|trpo)(_\d+)?", re.IGNORECASE
)

logger = logging.getLogger(__name__)


@dataclass
class LogDirectory:
    """The selected files of one directory.

    Attributes:
        path: The directory.
        monitor_paths: Monitor files.
        model_paths: Zips, which may be SB3 models.
        event_paths: TensorBoard event files.
    """

    path: Path
    monitor_paths: list[Path] = field(default_factory=list)
    model_paths: list[Path] = field(default_factory=list)
    event_paths: list[Path] = field(default_factory=list)


def find_log_directories(paths: Iterable[Path]) -> list[LogDirectory]:
    """Return the directories that have logs, given `paths` to files and to trees of them.

    A Monitor file that is named gets the zips next to it, or else a named zip from elsewhere.
    """
    directories: dict[Path, LogDirectory] = {}
    named_models, selected = [], set()

    def add_file(path: Path, kind: str) -> None:
        parent = path.parent.resolve()
        if (parent, path.name) not in selected:
            selected.add((parent, path.name))
            getattr(directories.setdefault(parent, LogDirectory(path.parent)), kind).append(path)

    for path in paths:
        if path.is_dir():
            if not (files := list(_iter_log_files(path))):
                raise _make_no_logs_error(path)
        elif not path.is_file():
            raise InputError(f"{path} does not exist, or is not a file or a directory.")
        elif path.suffix == ".zip":
            named_models.append(path)
            continue
        elif path.name == "progress.csv" or not (
            _is_event_file(path.name) or path.suffix == ".csv"
        ):
            raise _make_no_logs_error(path)
        else:
            files = [path]
        for file in files:
            add_file(file, "event_paths" if _is_event_file(file.name) else "monitor_paths")

    for directory in directories.values():
        if directory.monitor_paths:
            directory.model_paths = sorted(directory.path.glob("[!.]*.zip"))
    for path in named_models:
        _attach_model(path, directories)
    return list(directories.values())


def _iter_log_files(root: Path) -> Iterator[Path]:
    visited = set()
    for directory, subdirectories, names in root.walk(on_error=_raise_error, follow_symlinks=True):
        if (resolved := os.path.realpath(directory)) in visited or is_sweep(directory):
            subdirectories.clear()
            continue
        visited.add(resolved)
        # macOS archives add a hidden `._NAME` for each file.
        names = sorted(name for name in names if not name.startswith("."))
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        subdirectories[:] = [
            name for name in subdirectories if not _skip_other_algorithm(directory / name)
        ]
        monitor_names = [name for name in names if name.endswith(monitor.SUFFIX)]
        if not all(map(_is_evaluation_name, monitor_names)):
            monitor_names = [
                name for name in monitor_names if not _skip_evaluation(directory / name)
            ]
        if monitor_names or not all(map(_is_evaluation_name, subdirectories)):
            subdirectories[:] = [
                name for name in subdirectories if not _skip_evaluation(directory / name)
            ]
        yield from (directory / name for name in [*monitor_names, *filter(_is_event_file, names)])


def _raise_error(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.")


def _is_event_file(name: str) -> bool:
    return "tfevents" in name


def _is_evaluation_name(name: str) -> bool:
    return (
        re.fullmatch(r"eval(uation)?s?([-_]?(env|logs?|\d+))?(\.monitor\.csv)?", name) is not None
    )


def _skip_evaluation(path: Path) -> bool:
    """The Monitor of an `EvalCallback`'s environment looks like that of a short run."""
    if is_skipped := _is_evaluation_name(path.name):
        logger.info("Skipped %s, which is named as an evaluation. To import it, name it.", path)
    return is_skipped


def _skip_other_algorithm(path: Path) -> bool:
    """A Monitor file does not state its algorithm, so it would be taken for another seed of PPO."""
    if is_skipped := _OTHER_ALGORITHM.fullmatch(path.name) is not None:
        logger.warning(
            "Skipped %s, which is named after another algorithm. If it has PPO runs, name it.", path
        )
    return is_skipped


def _attach_model(path: Path, directories: dict[Path, LogDirectory]) -> None:
    candidates = [directory for directory in directories.values() if directory.monitor_paths]
    if (parent := path.parent.resolve()) not in directories and (
        monitor_paths := sorted(path.parent.glob(f"*{monitor.SUFFIX}"))
    ):
        directories[parent] = LogDirectory(path.parent, monitor_paths)
    if parent in directories and directories[parent].monitor_paths:
        directories[parent].model_paths = [path]
    elif len(candidates) == 1:
        candidates[0].model_paths = [path]
    else:
        raise InputError(
            f"{path} has no episodes, and no Monitor file is next to it. Import it together with "
            "the one directory that has its Monitor files."
        )


def _make_no_logs_error(path: Path) -> InputError:
    hint = ""
    if path.name == "progress.csv" or (path / "progress.csv").exists():
        hint = " progress.csv has only a trailing mean of 100 episodes, which lags."
    elif is_sweep(path):
        hint = " It is a sweep directory: use `gaesweep report` on it."
    return InputError(
        f"Found no logs in {path}: expected *{monitor.SUFFIX} files of SB3 or RL Zoo, or "
        f"CleanRL's events.out.tfevents.* files.{hint}"
    )
