"""The files in pending/, each of which holds one run that is not yet in the tables."""

import json
from pathlib import Path
from typing import NamedTuple

from gaesweep.storage.directory import PENDING
from gaesweep.storage.errors import CorruptFileError
from gaesweep.storage.frames import Curve
from gaesweep.storage.migrations import FORMAT, migrate_pending_run
from gaesweep.storage.records import RunRecord
from gaesweep.storage.rows import deserialize_record, serialize_record


class PendingRun(NamedTuple):
    """A run's row of runs.csv, and its values by column of curves.csv."""

    record: RunRecord
    curve: Curve


def format_pending_run(run: PendingRun) -> str:
    """Return the JSON text of `run`."""
    return json.dumps({"format": FORMAT, "row": serialize_record(run.record), "curve": run.curve})


def read_pending_runs(sweep_directory: Path) -> dict[Path, PendingRun]:
    """Return the pending runs of `sweep_directory` by path, in order of name."""
    runs = {}
    for path in sorted((sweep_directory / PENDING).glob("[!.]*.json")):
        try:
            content = migrate_pending_run(json.loads(path.read_bytes()))
            curve = {name: list(map(float, values)) for name, values in content["curve"].items()}
            if len(set(map(len, curve.values()))) > 1:
                raise ValueError("curve columns differ in length")
            runs[path] = PendingRun(deserialize_record(content["row"]), curve)
        except FileNotFoundError:
            continue  # compacted since the directory was listed
        except ValueError, KeyError, TypeError, AttributeError:
            cause = "expected a JSON object with a row and a curve"
            raise CorruptFileError(path, cause, "Delete it to train that run again") from None
    return runs
