"""Which runs are superseded: kept and listed, but never ranked. An imported run never is."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gaesweep.storage.manifest import Manifest
from gaesweep.storage.records import RunRecord


def mark_outdated_numerics(records: Sequence[RunRecord]) -> np.ndarray:
    """Return, for each record, whether its environment also has runs of a later `numerics`."""
    versions = [(record.settings["env"], record.numerics) for record in records]
    latest: dict[str, int] = defaultdict(int)
    for env, numerics in set(versions):
        latest[env] = max(latest[env], numerics or 0)
    return np.array([number is not None and number < latest[env] for env, number in versions], bool)


def mark_replaced_sources(records: Sequence[RunRecord], manifest: Manifest | None) -> np.ndarray:
    """Return, for each record, whether a later command used another version of its source.

    For an environment that `manifest` does not list, the source of its last record is current:
    current runs are written last.
    """
    current = {
        _get_env_key(record): {record.settings.get("source", "")}
        for record in records
        if not record.is_imported
    }
    recorded = defaultdict(set)
    for origin in manifest.list_current_origins() if manifest else []:
        recorded[origin.env, origin.wrappers].add(origin.source)
    current |= recorded
    return np.array(
        [
            not record.is_imported
            and record.settings.get("source", "") not in current[_get_env_key(record)]
            for record in records
        ],
        bool,
    )


def _get_env_key(record: RunRecord) -> tuple[str, str]:
    return record.settings["env"], record.settings.get("env.wrappers", "")
