import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from study.synthetic_study import LAMBDAS, write_task

from gaesweep import InputError
from gaesweep.storage.reading import read_tables
from gaesweep.study import page, publish
from gaesweep.study.agreement import read_published_scores
from gaesweep.study.design import FULL
from gaesweep.study.publish import PAGE_PATH, PUBLISHED_DIRECTORY, SCORES_PATH, TASKS_DIRECTORY
from gaesweep.study.scores import TaskRuns, write_task_runs

ROOT = Path(__file__).parents[2]
HOPPER, REACHER = TASKS = [
    replace(*FULL.select_tasks([key]), extra_overrides=("seeds=5",))
    for key in ("hopper", "reacher")
]
STUDY = replace(FULL, tasks=tuple(TASKS))
MEANS = {
    "Hopper-v5": (0.2, 0.4, 0.6, 1, 0.98, 0.9, 0.6, 0.4),
    "Reacher-v5": (0.4, 0.8, 1, 0.96, 0.9, 0.8, 0.7, 0.6),
}


def get_mean(cell):
    shift = {512: -1, 2048: 0, 8192: 1}[cell.ppo.n_steps]
    return MEANS[cell.env.id][min(max(LAMBDAS.index(cell.gae_lambda) - shift, 0), 7)]


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    for task in TASKS:
        write_task(task, directory, get_mean)
    return directory


@pytest.fixture
def clone(tmp_path):
    """A clone whose pilot, unlike the study, is best at λ=1."""
    for task in TASKS:
        write_task(task, tmp_path / PUBLISHED_DIRECTORY, lambda cell: cell.gae_lambda, numerics=1)
    (tmp_path / "README.md").write_text("Top\n<!-- finding -->\nstale\n<!-- /finding -->\nEnd\n")
    return tmp_path


def get_outcomes(report):
    findings = pd.DataFrame(report.findings).query("aspect == 'learning speed'")
    return findings.set_index(["claim", "task"])["outcome"]


def test_pilot_is_shown_and_decides_no_claim(clone):
    report = publish.read_published_report(clone, STUDY)
    assert set(get_outcomes(report)) == {"not tested"}
    assert "(pilot study), λ=1 has the highest" in page.format_page(report)


def test_partial_study_is_not_mixed_with_pilot(clone, study_directory):
    pilot_cells = publish.read_published_report(clone, STUDY).headline.cells
    publish.copy_tasks(clone, study_directory, [REACHER])
    report = publish.read_published_report(clone, STUDY)
    assert report.headline.is_pilot and report.headline.cells == pilot_cells
    outcomes = get_outcomes(report)
    assert list(outcomes[5].index) == ["overall", "Reacher"]
    assert outcomes[5, "overall"] == "incomplete"
    assert outcomes[11, "overall"] == "supported"
    assert "| Hopper (pilot) | 275 " in page.format_page(report)


def test_complete_study_replaces_pilot(clone, study_directory):
    publish.copy_tasks(clone, study_directory, TASKS)
    publish.publish_report(clone, STUDY)
    text = (clone / PAGE_PATH).read_text("utf-8")
    assert "pilot" not in text
    # Means of the two tasks' scores. The half-width is t(8) × 0.01 / √10.
    assert "| 0.9 | **0.98 ± 0.01** | 0.00 (0.00 to 0.00) | 0.96 Reacher |" in text
    assert "| 0.99 | 0.65 ± 0.01 | 0.33 (0.32 to 0.34) | 0.60 Hopper |" in text
    assert "| Hopper | 290 (284 to 296) | 290 | 2383 ± 272 | 0.12 |" in text

    findings = pd.read_csv(clone / PUBLISHED_DIRECTORY / "findings.csv")
    overall = findings.query("task == 'overall' and aspect == 'final return'")
    outcomes = overall.groupby("outcome")["claim"].agg(list).to_dict()
    assert outcomes == {"supported": [4, 9, 10, 11], "contradicted": [5], "not tested": [6, 7, 8]}

    figures = {path.name for path in (clone / PUBLISHED_DIRECTORY / "figures").iterdir()}
    assert len(figures) == 3 and all(f"(figures/{name})" in text for name in figures)
    readme = " ".join((clone / "README.md").read_text("utf-8").split())
    assert "λ=0.9 has the highest mean learning speed: 0.98" in readme and "stale" not in readme
    assert readme.startswith("Top") and readme.endswith("End")
    assert [len(table) for table in read_published_scores(clone / SCORES_PATH)] == [160, 0]


def test_copy_never_drops_published_run(clone, study_directory, tmp_path):
    publish.copy_tasks(clone, study_directory, [HOPPER])
    write_task(HOPPER, tmp_path / "partial", get_mean, seeds=[0, 1])
    shutil.copytree(study_directory / "study-reacher", tmp_path / "partial/study-reacher")
    with pytest.raises(InputError, match="lacks 24 of the published runs"):
        publish.copy_tasks(clone, tmp_path / "partial", TASKS[::-1])
    [copy] = (clone / TASKS_DIRECTORY).iterdir()
    assert (copy / "runs.csv").read_bytes() == (
        study_directory / copy.name / "runs.csv"
    ).read_bytes()


def test_pilot_cannot_be_published_as_study(clone):
    with pytest.raises(InputError, match="no run to publish"):
        publish.copy_tasks(clone, clone / PUBLISHED_DIRECTORY, TASKS)


@pytest.fixture(scope="module")
def committed_report():
    return publish.read_published_report(ROOT)


def test_committed_files_follow_from_committed_tables(committed_report):
    expected = publish.format_derived_files(ROOT, committed_report) | {
        PAGE_PATH: page.format_page(committed_report),
        PUBLISHED_DIRECTORY / page.FINDINGS_CSV: page.format_findings_csv(committed_report),
    }
    for path, text in expected.items():
        assert (ROOT / path).read_text("utf-8") == text, f"{path} is stale; run `make publish`"


def test_committed_headline_matches_raw_curves(committed_report):
    headline, normalized = committed_report.headline, []
    directory = ROOT / (PUBLISHED_DIRECTORY if headline.is_pilot else TASKS_DIRECTORY)
    for task in (task for task in FULL.tasks if "CartPole" not in task.name):
        runs = pd.read_csv(directory / task.directory_name / "runs.csv", index_col="run_id")
        runs = runs[(runs["gamma"] == 0.99) & (runs["ppo.n_steps"] == 2048)]
        curves = pd.read_csv(directory / task.directory_name / "curves.csv")
        auc = curves.groupby("run_id")["return"].mean()
        gains = auc.groupby(runs["gae_lambda"]).mean() - runs["initial_sampled_return"].mean()
        normalized.append(gains / gains.max())
    expected = pd.concat(normalized, axis=1).mean(axis=1).tolist()
    assert [cell.score.value for cell in headline.cells["auc"]] == pytest.approx(expected, abs=1e-4)


def test_finished_study_will_fit_size_limit(tmp_path):
    # Each task's size per run is that of a copy of its pilot, plus the longer list of versions.
    size = 1.5e6  # the figures and the page
    for task in FULL.tasks:
        pilot_directory = ROOT / PUBLISHED_DIRECTORY / task.directory_name
        runs = TaskRuns(task, read_tables(pilot_directory))
        write_task_runs(runs, tmp_path)
        pilot_size, copy_size = (
            sum(path.stat().st_size for path in directory.iterdir())
            for directory in (pilot_directory, tmp_path / task.directory_name)
        )
        size += pilot_size + (copy_size / len(runs.run_ids) + 100) * task.run_count
    assert size < 25e6


def test_published_directory_is_small_and_has_no_models():
    paths = [path for path in (ROOT / PUBLISHED_DIRECTORY).rglob("*") if path.is_file()]
    assert {path.suffix for path in paths} == {".csv", ".md", ".png", ".yaml"}
    assert sum(path.stat().st_size for path in paths) < 25e6
