"""The CSV files of SB3's `Monitor` and `VecMonitor`."""

import heapq
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaesweep.config.columns import RETURN, SUCCESS, is_reserved_name
from gaesweep.config.ids import NUMBER
from gaesweep.integrations.logs.records import EpisodeSeries
from gaesweep.storage.errors import CorruptFileError
from gaesweep.storage.tables import CsvText, parse_csv_header, read_csv_text

SUFFIX = "monitor.csv"
_REQUIRED_COLUMNS = ("r", "l", "t")
_MAX_EPISODE_LENGTH = 10**10
_RANK_NAME = re.compile(rf"\d+\.{re.escape(SUFFIX)}")
_INFO_KEY = re.compile(r"[^\W\d][\w ./-]*")
# Patterns and not a JSON parser, since a spreadsheet splits and requotes the metadata line.
_METADATA_LINE = re.compile(r'\s*"?#.*\n?')
_START_TIME = re.compile(r"t_start\W+([\d.]+\d)")
_ENV_ID = re.compile(r'env_id"*:\s*"*([^"},;\t]+)')
_SPECIAL_VALUES = {"true": 1.0, "false": 0.0, "nan": np.nan, "inf": np.inf, "-inf": -np.inf}


@dataclass(frozen=True)
class MonitorLog:
    """One Monitor file, with its episodes in the order in which they ended.

    Attributes:
        path: The file.
        env_id: The environment's id, if it was registered.
        start_time: When the file was opened, in seconds since the epoch, or 0 if unknown.
        lengths: Each episode's steps.
        times: When each episode ended, in seconds since `start_time`.
        values: Each episode's return, and the value of each numeric info key.
    """

    path: Path
    env_id: str | None
    start_time: float
    lengths: np.ndarray
    times: np.ndarray
    values: dict[str, np.ndarray]

    @property
    def seconds(self) -> float:
        return float(self.times.max(initial=0))


def has_rank_name(path: Path) -> bool:
    """Return whether `path` is named as `make_vec_env` names the file of one environment."""
    return _RANK_NAME.fullmatch(path.name) is not None


def read_monitor_log(path: Path) -> MonitorLog:
    """Return the Monitor file at `path`. A last line that a crash truncated is dropped."""
    text = read_csv_text(path)
    metadata = match[0] if (match := _METADATA_LINE.match(text)) else ""
    body = text[len(metadata) :].lstrip()
    line_offset = text.count("\n", 0, len(text) - len(body))
    if not body:  # the process ended before its first write
        body = ",".join(_REQUIRED_COLUMNS)
    table = parse_csv_header(path, body, _REQUIRED_COLUMNS)
    complete_text, _, last_line = body.rpartition("\n")
    if complete_text and (
        last_line.count(table.delimiter) < len(table.header) - 1
        or not last_line.split(table.delimiter)[table.header.index("t")]
    ):
        table = table._replace(text=complete_text)
    try:
        columns = _parse_columns(table, line_offset)
    except ValueError as error:
        raise CorruptFileError(path, str(error)) from None

    returns, lengths, times = (columns.pop(name) for name in _REQUIRED_COLUMNS)
    is_valid = (lengths >= 1) & (lengths <= _MAX_EPISODE_LENGTH) & (lengths == np.floor(lengths))
    if not is_valid.all():
        cause = f"expected an integer >= 1 in column l, got {lengths[~is_valid][0]:g}"
        raise CorruptFileError(path, cause)
    # `t` restarts where a second Monitor appended. If it often decreases, the rows were sorted.
    is_reordered = np.count_nonzero(np.diff(times) < 0) > max(1, len(times) // 10)
    order = np.argsort(times, kind="stable") if is_reordered else slice(None)
    info_values = {
        key: values[order]
        for key, values in columns.items()
        if _INFO_KEY.fullmatch(key) and not is_reserved_name(key) and np.isfinite(values).all()
    }
    env_id, start_time = _ENV_ID.search(metadata), _START_TIME.search(metadata)
    return MonitorLog(
        path=path,
        env_id=env_id[1] if env_id and env_id[1] not in ("None", "null") else None,
        start_time=float(start_time[1]) if start_time and NUMBER.fullmatch(start_time[1]) else 0,
        lengths=lengths[order],
        times=np.nan_to_num(times[order], posinf=0),
        values={**info_values, RETURN: returns[order]},
    )


def compute_episode_series(
    logs: Sequence[MonitorLog], n_envs: int, action_repeat: int
) -> EpisodeSeries:
    """Return the episodes of one run's `logs` on the axis of its training steps.

    Args:
        logs: A file for each of some of the run's environments, or one `VecMonitor` file for all.
        n_envs: The run's number of environments, which step together.
        action_repeat: How many of the Monitor's steps make one step of the agent.
    """
    lengths = np.concatenate([log.lengths for log in logs])
    if n_envs > 1 and len(logs) == 1 and not has_rank_name(logs[0].path):
        ends = _estimate_interleaved_ends(lengths, n_envs)
    else:
        ends = np.concatenate([log.lengths.cumsum() for log in logs])
    keys = [key for key in logs[0].values if all(key in log.values for log in logs)]
    values = {key: np.concatenate([log.values[key] for log in logs]) for key in keys}
    scale = n_envs / action_repeat
    return EpisodeSeries((ends - lengths) * scale, ends * scale, values)


def _parse_columns(table: CsvText, line_offset: int) -> dict[str, np.ndarray]:
    """An info key's cell that is not a number becomes NaN."""
    if table.text.strip().count("\n"):
        with suppress(ValueError):  # NumPy is ten times faster, but reads only plain numbers
            text = table.text.replace(",True", ",1").replace(",False", ",0")
            numbers = np.loadtxt(
                io.StringIO(text), delimiter=",", comments=None, skiprows=1, ndmin=2
            )
            return dict(zip(table.header, numbers.T, strict=True))
    columns: dict[str, list[float]] = {name: [] for name in table.header if name}
    for line_number, row in table.iter_rows(line_offset):
        for name, text in row.items():
            value = float(text) if NUMBER.fullmatch(text) else _SPECIAL_VALUES.get(text.lower())
            if value is None and name in _REQUIRED_COLUMNS:
                raise ValueError(
                    f"in line {line_number}, expected a number in column {name}, got {text[:100]!r}"
                )
            columns[name].append(np.nan if value is None else value)
    arrays = {name: np.array(values, float) for name, values in columns.items()}
    if SUCCESS in arrays and not np.isnan(arrays[SUCCESS]).all():
        # As in a native run, an episode without the key is a failure.
        arrays[SUCCESS] = np.nan_to_num(arrays[SUCCESS])
    return arrays


def _estimate_interleaved_ends(lengths: np.ndarray, n_envs: int) -> np.ndarray:
    """`VecMonitor` omits which environment an episode ran in.

    Each is assigned to the environment with the fewest steps so far. This is exact for episodes of
    equal length, and otherwise errs by less than the longest episode.
    """
    env_steps, ends = [0.0] * n_envs, []
    for length in lengths.tolist():
        ends.append(env_steps[0] + length)
        heapq.heapreplace(env_steps, ends[-1])
    return np.array(ends)
