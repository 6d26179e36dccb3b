"""Storing runs, replacing them, and losing the directory meanwhile."""

import math
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from storage.stored_sweeps import make_cell, make_result, store_results

from gaesweep import InputError
from gaesweep.config.settings import Run
from gaesweep.envs.source import Source
from gaesweep.execution.resume import list_completed_run_ids
from gaesweep.storage.directory import check_sweep_directory
from gaesweep.storage.errors import CorruptFileError, SweepDeletedError
from gaesweep.storage.reading import list_library_versions, read_tables
from gaesweep.storage.records import RunResult, RunStatus
from gaesweep.storage.writing import compact_pending_runs, store_run

CELL = make_cell()


def test_pending_and_compacted_runs_are_equal(tmp_path):
    results = [
        (CELL, 0, make_result(1.5, cost=7.25)),
        (CELL, 1, make_result(2)),
        (CELL, 2, RunResult(RunStatus.FAILED, error='=1+1, "quoted"\nsecond line')),
    ]
    pending = store_results(tmp_path, results, compact=False)
    compact_pending_runs(pending)
    compacted = read_tables(tmp_path)
    assert (len(pending.pending_paths), compacted.pending_paths) == (3, [])
    pd.testing.assert_frame_equal(compacted.runs, pending.runs)
    pd.testing.assert_frame_equal(compacted.curves, pending.curves)
    assert compacted.runs["cost"].tolist() == pytest.approx([7.25, math.nan, math.nan], nan_ok=True)
    assert compacted.curves["cost"].dropna().tolist() == [7.25] * 50
    assert compacted.runs["error"][2] == '\'=1+1, "quoted"\nsecond line'


def test_each_run_keeps_its_library_versions(tmp_path):
    for seed, version in enumerate(["2.1", "2.2"]):
        result = replace(make_result(1), versions={"torch": version})
        tables = store_results(tmp_path, [(CELL, seed, result)])
    assert list(pd.read_csv(tmp_path / "runs.csv")["versions"]) == ["torch==2.1", "torch==2.2"]
    assert list_library_versions(tables) == {"torch": ["2.1", "2.2"]}


def test_run_without_requested_info_key_is_incomplete(tmp_path):
    cell = make_cell("env.info_keys=[cost]")
    results = [
        (CELL, 0, make_result(1)),
        (CELL, 1, make_result(1, cost=0)),
        (CELL, 2, RunResult(RunStatus.DIVERGED)),
        (cell, 3, make_result(1)),  # recorded, but never reported by the environment
        (CELL, 4, RunResult(RunStatus.FAILED)),
    ]
    tables = store_results(tmp_path, results)
    assert list_completed_run_ids([cell], tables) == [Run(cell, seed).id for seed in (1, 2, 3)]
    assert len(list_completed_run_ids([CELL], tables)) == 4


@pytest.mark.parametrize("key", ["steps", "status", "step", "return", "sampled_return", "ppo.x"])
def test_info_key_cannot_be_a_built_in_column(key):
    with pytest.raises(InputError, match="built-in column"):
        make_cell(f"env.info_keys=[{key}]")


def test_retrained_run_inherits_extra_columns(tmp_path):
    store_results(tmp_path, [(CELL, 0, make_result(1, cost=2, wear=3))])
    pd.read_csv(tmp_path / "runs.csv").assign(note="kept").to_csv(tmp_path / "runs.csv")
    tables = store_results(tmp_path, [(CELL, 0, make_result(4, cost=5, speed=6))])
    columns = ["cost", "wear", "speed"]
    assert tables.runs[["auc", *columns, "note"]].to_numpy().tolist() == [[4, 5, 3, 6, "kept"]]
    assert tables.curves[["return", *columns]].to_numpy().tolist() == [[4, 5, 3, 6]] * 50


def test_failed_retraining_keeps_finished_run(tmp_path):
    store_results(tmp_path, [(CELL, 0, make_result(1))])
    tables = store_results(tmp_path, [(CELL, 0, RunResult(RunStatus.FAILED, error="timeout"))])
    assert (tables.runs["auc"].tolist(), len(tables.curves)) == ([1], 50)


def test_truncated_pending_file_is_named(tmp_path):
    [path] = store_results(tmp_path, [(CELL, 0, make_result(1))], compact=False).pending_paths
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(CorruptFileError) as raised:
        read_tables(tmp_path)
    assert raised.value.path == path


def test_deleted_directory_is_not_recreated(tmp_path):
    tables = store_results(tmp_path / "out", [(CELL, 0, make_result(1))], compact=False)
    shutil.rmtree(tmp_path / "out")
    arguments = {"source": Source(), "simulator_versions": {}, "seconds": 1}
    with pytest.raises(SweepDeletedError):
        store_run(tmp_path / "out", Run(CELL, 1), make_result(1), **arguments)
    with pytest.raises(SweepDeletedError):
        compact_pending_runs(tables)
    assert not (tmp_path / "out").exists()


def test_directory_check_accepts_only_leftover_run_files(tmp_path):
    store_results(tmp_path, [(CELL, 0, make_result(1))], compact=False)
    (tmp_path / "sweep.yaml").unlink()
    check_sweep_directory(tmp_path)
    (tmp_path / "models").mkdir()
    (tmp_path / "models/my_agent.zip").touch()
    with pytest.raises(InputError, match="not a sweep"):
        check_sweep_directory(tmp_path)
