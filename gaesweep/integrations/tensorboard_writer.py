"""`--tensorboard`: an event file for each run, which the driver writes while the run trains."""

import logging
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

lazy from tensorboard.compat.proto.event_pb2 import Event
lazy from tensorboard.plugins.hparams.summary_v2 import hparams_pb
lazy from tensorboard.summary.writer import event_file_writer

from gaesweep.config.ids import make_slug, parse_setting
from gaesweep.config.settings import Run
from gaesweep.errors import require_extra
from gaesweep.storage.directory import TENSORBOARD

_FLUSH_SECONDS = 1

logger = logging.getLogger(__name__)


def require_tensorboard() -> None:
    """Raise `InputError` unless the extra is installed."""
    require_extra("--tensorboard", "tensorboard", "tensorboard")


@dataclass
class _RunLog:
    writer: event_file_writer.EventFileWriter
    step: int = 0


class TensorBoardWriter:
    """Writes the runs' scalars and hyperparameters under `sweep_directory`/tensorboard.

    A failure to write gives one warning, and does not stop the sweep.
    """

    def __init__(self, sweep_directory: Path) -> None:
        self._directory = sweep_directory / TENSORBOARD
        self._logs: dict[str, _RunLog] = {}
        self._has_warned = False
        _install_thread_exception_hook()

    def write_scalars(
        self, run: Run, step: int, scalars: dict[str, float], wall_time: float
    ) -> None:
        """Append `scalars`, by tag, to the event file of `run`, at `step` and `wall_time`."""
        with self._handle_write_error(run):
            # A step that does not advance belongs to a new attempt, after a worker was lost.
            if (log := self._logs.get(run.id)) is None or step <= log.step:
                log = self._start_log(run)
            log.step = step
            log.writer.add_event(_make_event(step, scalars, wall_time))

    def finish_run(self, run: Run, scores: dict[str, float]) -> None:
        """Write the `scores` of `run` under the tags `scores/NAME`, and close its event file."""
        if log := self._logs.get(run.id):
            scalars = {f"scores/{name}": value for name, value in scores.items()}
            if "eval_return" in scores:
                scalars["eval/mean_reward"] = scores["eval_return"]
            with self._handle_write_error(run):
                log.writer.add_event(_make_event(log.step, scalars, time.time()))
            self._close_log(run)

    def discard_run(self, run: Run) -> None:
        """Delete the event file of a run that the sweep does not store."""
        self._close_log(run)
        shutil.rmtree(self._get_run_directory(run), ignore_errors=True)

    def _close_log(self, run: Run) -> None:
        if log := self._logs.pop(run.id, None):
            with suppress(OSError):  # the disk may be full, or the directory deleted
                log.writer.close()

    @contextmanager
    def _handle_write_error(self, run: Run) -> Iterator[None]:
        """After an error, the next point of `run` starts a new event file."""
        try:
            yield
        except OSError as error:
            self._close_log(run)
            if not self._has_warned:
                logger.warning(
                    "Cannot write to %s: %s. Training continues, but TensorBoard will lack points.",
                    self._directory,
                    error.strerror or error,
                )
            self._has_warned = True

    def _get_run_directory(self, run: Run) -> Path:
        columns = run.cell.columns
        env_name = make_slug(columns["env"].rpartition(":")[2])
        name = f"{env_name}_gamma={columns['gamma']}_lambda={columns['gae_lambda']}_{run.id}"
        return self._directory / name

    def _start_log(self, run: Run) -> _RunLog:
        self.discard_run(run)  # an earlier attempt failed or was killed
        # Looked up in its module, where `wandb.init(sync_tensorboard=True)` replaces it.
        writer = event_file_writer.EventFileWriter(
            str(self._get_run_directory(run)), flush_secs=_FLUSH_SECONDS
        )
        settings = {key: parse_setting(text) for key, text in run.cell.columns.items() if text}
        # A cell is one trial, so the HParams view averages its seeds.
        hparams = hparams_pb(settings, trial_id=run.cell.id)
        self._logs[run.id] = log = _RunLog(writer)
        writer.add_event(Event(wall_time=time.time(), summary=hparams))
        return log


@cache
def _install_thread_exception_hook() -> None:
    """Omit the traceback of an OSError in a writer's thread, which `add_event` raises again."""
    previous_hook = threading.excepthook

    def handle_exception(arguments: threading.ExceptHookArgs) -> None:
        is_writer_thread = type(arguments.thread).__module__ == event_file_writer.__name__
        if not (is_writer_thread and isinstance(arguments.exc_value, OSError)):
            previous_hook(arguments)

    threading.excepthook = handle_exception


def _make_event(step: int, scalars: dict[str, float], wall_time: float) -> Event:
    event = Event(wall_time=wall_time, step=step)
    for tag, value in scalars.items():
        event.summary.value.add(tag=tag, simple_value=value)
    return event
