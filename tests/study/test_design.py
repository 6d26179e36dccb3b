from pathlib import Path

import pytest

from gaesweep import InputError
from gaesweep.study.design import FULL, REDUCED

PUBLISHED = Path(__file__).parents[2] / "results/published"
LOCOMOTION = ("Walker2d", "Hopper", "HalfCheetah", "Swimmer")


def test_full_study_has_fixed_minimum_seeds():
    for task in FULL.tasks:
        assert task.grid.auto is None
        assert len(task.grid.seeds) >= (10 if task.name in LOCOMOTION else 30)
        assert len(set(task.list_run_ids(2))) == task.run_count


def test_full_study_fits_time_budget_longest_first():
    hours = [task.run_count * task.run_seconds / 3600 for task in FULL.tasks]
    assert hours == sorted(hours, reverse=True)
    assert sum(hours) < 14.5


def test_run_ids_match_pilot_tables():
    [task] = FULL.select_tasks(["hopper"])
    lines = (PUBLISHED / task.directory_name / "runs.csv").read_text("utf-8").splitlines()[1:]
    assert {line.split(",")[0] for line in lines} <= set(task.list_run_ids(1))


@pytest.mark.parametrize("task", REDUCED.tasks, ids=lambda task: task.key)
def test_reduced_study_trains_published_cells_on_other_seeds(task):
    [full] = FULL.select_tasks([task.key])
    assert {cell.id for cell in task.grid.cells} <= {cell.id for cell in full.grid.cells}
    assert not set(task.grid.seeds) & set(full.grid.seeds)


def test_tasks_are_selected_in_training_order():
    tasks = FULL.select_tasks(["CartPole, swimmer", "hopper"])
    assert [task.name for task in tasks] == ["Swimmer", "Hopper", "CartPole"]
    with pytest.raises(InputError, match="'hopper' is not in the reduced study"):
        REDUCED.select_tasks(["hopper"])
