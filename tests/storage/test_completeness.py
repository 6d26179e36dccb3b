"""Missing and superseded runs, as `status` and the results count them."""

import json

import pytest
from storage.stored_sweeps import make_cell, make_command, make_result, store_results

from gaesweep import load
from gaesweep.config.settings import NUMERICS, Run
from gaesweep.execution.status import read_status
from gaesweep.storage.completeness import count_missing_runs_by_cell
from gaesweep.storage.records import RunResult, RunStatus

LOW, HIGH = make_cell("gae_lambda=0.5"), make_cell("gae_lambda=1")
OLD_LOW, OLD_HIGH = (make_cell(f"gae_lambda={x}", numerics=NUMERICS - 1) for x in (0.5, 1))


def list_results(cell, seed_count, score=10):
    return [(cell, seed, make_result(score + seed)) for seed in range(seed_count)]


def test_status_json_counts_missing_runs(tmp_path):
    results = [*list_results(LOW, 2), (HIGH, 0, RunResult(RunStatus.FAILED, error="timeout"))]
    command = make_command([LOW, HIGH], [0, 1, 2])
    tables = store_results(tmp_path, results, [command])
    assert count_missing_runs_by_cell(tables) == {LOW.id: 1, HIGH.id: 2} == load(tmp_path).missing
    assert json.loads(read_status(tmp_path).to_json()) == {
        "folder": str(tmp_path),
        "running": False,
        "finished": False,
        "counts": {"done": 2, "diverged": 0, "failed": 1, "missing": 3},
        "superseded": 0,
        "imported": 0,
        "troubles": [{"run_id": Run(HIGH, 0).id, "status": "failed", "error": "timeout"}],
        "commands": [command.format_command_line(tmp_path)],
    }


@pytest.mark.parametrize(
    ("auto_finished", "round_seeds", "missing_count"),
    [(True, [], 0), (False, [], 0), (False, [5, 6, 7], 2)],
)
def test_auto_command_misses_only_its_round(tmp_path, auto_finished, round_seeds, missing_count):
    round_run_ids = [Run(HIGH, seed).id for seed in round_seeds]
    command = make_command(
        [LOW, HIGH], [0, 1, 2], auto_finished=auto_finished, round_run_ids=round_run_ids
    )
    tables = store_results(tmp_path, [*list_results(LOW, 3), *list_results(HIGH, 6)], [command])
    status = read_status(tmp_path)
    assert tables.manifest.commands == [command]
    assert (status.counts["missing"], status.is_finished) == (missing_count, auto_finished)


def test_older_numerics_alone_is_current(tmp_path):
    tables = store_results(tmp_path, [*list_results(OLD_LOW, 2), *list_results(OLD_HIGH, 2)])
    assert not tables.runs["superseded"].any()


def test_older_numerics_is_superseded_in_its_environment(tmp_path):
    other_env = make_cell(env="Acrobot-v1", numerics=NUMERICS - 1)
    results = [*list_results(OLD_LOW, 2, 500), *list_results(other_env, 3), *list_results(LOW, 3)]
    commands = [
        make_command([OLD_LOW, OLD_HIGH, other_env], [0, 1, 2]),
        make_command([LOW], [0, 1, 2]),
    ]
    store_results(tmp_path, results, commands)
    summary = load(tmp_path).summary.set_index("cell")
    assert list(summary.index[summary["verdict"] == "superseded"]) == [OLD_LOW.id]
    assert summary["mean"].to_dict() == {OLD_LOW.id: 500.5, other_env.id: 11, LOW.id: 11}
    assert summary["group"].is_unique
    status = read_status(tmp_path)
    assert (status.superseded_count, status.counts["missing"], status.is_finished) == (2, 0, True)
