from dataclasses import replace

import pandas as pd
import pytest
from study.synthetic_study import LAMBDAS, write_task
from sweeping import read_rows, run_cli, use_inline_workers

from gaesweep import InputError
from gaesweep.config.settings import NUMERICS
from gaesweep.study.design import FULL, REDUCED
from gaesweep.study.page import Report
from gaesweep.study.publish import copy_tasks
from gaesweep.study.reproduce import format_comparison, reproduce_study
from gaesweep.study.scores import collect_scores, read_task_runs

SMALL = ("gamma=0.99", "gae_lambda=0,0.9,0.95,1", "seeds=2", "steps=4096")
PENDULUM, CART_POLE = (replace(task, extra_overrides=SMALL) for task in REDUCED.tasks)
STUDY = replace(REDUCED, tasks=(PENDULUM, CART_POLE))


def test_study_trains_selected_task_and_resumes_from_published_tables(
    tmp_path, capsys, monkeypatch
):
    trained_ids = use_inline_workers(monkeypatch)
    first, second, published = (tmp_path / name for name in ("a", "b", "results/published/tasks"))
    first_seed = replace(PENDULUM, extra_overrides=(*SMALL[:2], "seeds=1", "steps=4096"))
    assert reproduce_study(
        replace(STUDY, tasks=(first_seed, CART_POLE)), [first_seed], first, jobs=1
    )
    assert not (first / CART_POLE.directory_name).exists()

    copy_tasks(tmp_path, first, [PENDULUM])
    assert reproduce_study(STUDY, [PENDULUM], second, resume_from=published, jobs=1)
    rows = read_rows(second / PENDULUM.directory_name)
    assert [row["status"] for row in rows] == ["done"] * 8
    assert rows[::2] == read_rows(first / PENDULUM.directory_name)
    assert sorted(trained_ids) == sorted(row["run_id"] for row in rows)

    findings = pd.read_csv(second / "findings.csv").query("task == 'overall'")
    assert set(findings["claim"]) == set(range(1, 12))
    assert set(findings.query("outcome == 'not tested'")["claim"]) == {6, 7, 8, 11}

    page = (second / "findings.md").read_text("utf-8")
    capsys.readouterr()
    assert reproduce_study(STUDY, [PENDULUM], second, resume_from=published)
    assert "Nothing is left to train" in capsys.readouterr().out
    assert (second / "findings.md").read_text("utf-8") == page


@pytest.mark.parametrize(
    ("means", "agreement", "ordering"),
    [
        ((0.5, 0.7, 0.9, 1, 0.95, 0.9, 0.8, 0.7), "agrees with the published", "is reproduced"),
        (
            (0.5, 0.7, 0.9, 1, 0.95, 0.9, 0.7, 0.8),
            "differs from the published",
            "is not reproduced",
        ),
    ],
)
def test_comparison_states_agreement_and_ordering(tmp_path, means, agreement, ordering):
    def read_synthetic_runs(task, means):
        write_task(task, tmp_path, lambda cell: means[LAMBDAS.index(cell.gae_lambda)], NUMERICS)
        return read_task_runs(task, tmp_path)

    [hopper] = FULL.select_tasks(["hopper"])
    one_task = collect_scores(
        [read_synthetic_runs(hopper, (0.5, 0.7, 0.9, 1, 0.95, 0.9, 0.8, 0.7))]
    )
    pilot = pd.concat([one_task.assign(task=task.name) for task in FULL.tasks], ignore_index=True)
    task = replace(hopper, extra_overrides=("seeds=7",))
    report = Report(replace(REDUCED, tasks=(task,)), [read_synthetic_runs(task, means)])
    text = format_comparison(report, one_task, pilot)
    assert f"Hopper {agreement}" in text and f"ordering {ordering}" in text


def test_dry_run_states_time_and_writes_nothing(tmp_path):
    result = run_cli(
        "reproduce", "--full", "--task", "inverted-pendulum", "--dry-run", cwd=tmp_path
    )
    assert result.returncode == 0 and "Expected time: about" in result.stdout
    assert "240 to train" in result.stdout and "hopper" not in result.stdout
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("output_name", "message"), [(".", "--out"), ("notes.txt", "--out"), ("new", "--resume-from")]
)
def test_invalid_directory_is_refused(tmp_path, output_name, message):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=message):
        reproduce_study(STUDY, [PENDULUM], tmp_path / output_name, resume_from=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
