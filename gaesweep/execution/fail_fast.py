"""Detecting that every run of a sweep is going to fail with the same error."""

import re

from gaesweep.config.settings import Run

_FAILURE_THRESHOLD, _SPACED_CANARY_COUNT = 3, 4


class FailFastPolicy:
    """The first runs share a seed and may share a bad setting, so their failure proves little.

    After three identical failures, canary runs from across the sweep move to the front of the
    queue. If they fail with that error too, the sweep stops.
    """

    def __init__(self) -> None:
        self._errors: set[str] = set()
        self._failure_count = 0
        self._pending_canary_ids: set[str] | None = None

    def record_result(self, run: Run, error: str | None) -> None:
        """Record how `run` ended. `error` is None unless it failed."""
        self._errors.add("" if error is None else re.sub(r"\d+", "0", error))
        self._failure_count += error is not None
        if self._pending_canary_ids:
            self._pending_canary_ids.discard(run.id)

    @property
    def _are_failures_identical(self) -> bool:
        return len(self._errors) == 1 and self._failure_count >= _FAILURE_THRESHOLD

    @property
    def needs_canaries(self) -> bool:
        return self._are_failures_identical and self._pending_canary_ids is None

    @property
    def should_stop(self) -> bool:
        return self._are_failures_identical and self._pending_canary_ids == set()

    def prioritize_canaries(self, queue: list[Run]) -> list[Run]:
        """Reorder `queue` to start with distant seeds and each value of each setting."""
        stride = max(1, len(queue) // _SPACED_CANARY_COUNT)
        canaries = {run.id: run for run in queue[::-stride][:_SPACED_CANARY_COUNT]}
        covered = {item for run in canaries.values() for item in run.cell.columns.items()}
        for run in reversed(queue):
            uncovered_keys = {key for key, _ in run.cell.columns.items() - covered}
            if uncovered_keys - {"gamma", "gae_lambda", "value_lambda"}:
                canaries[run.id] = run
                covered.update(run.cell.columns.items())
        self._pending_canary_ids = set(canaries)
        return [*canaries.values(), *(run for run in queue if run.id not in canaries)]
