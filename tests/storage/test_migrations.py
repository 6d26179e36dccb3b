"""A sweep that version 0.1.0 wrote is read, evaluated and extended."""

import json
import shutil

import pandas as pd
import pytest
import yaml
from storage.stored_sweeps import RELEASED, copy_released_sweep
from sweeping import read_files, read_rows, run_cli

from gaesweep import load
from gaesweep.execution.status import read_status
from gaesweep.storage.manifest import read_manifest
from gaesweep.storage.origins import Origin, shorten_path
from gaesweep.storage.reading import list_library_versions, read_tables

ORIGINAL = RELEASED / "sweep"


@pytest.fixture
def sweep_directory(tmp_path):
    return copy_released_sweep("sweep", tmp_path)


def assert_released_means(sweep_directory):
    expected = pd.read_csv(ORIGINAL / "summary.csv").set_index("cell")["mean"]
    actual = load(sweep_directory).summary.set_index("cell")["mean"]
    assert actual[expected.index].tolist() == pytest.approx(expected.tolist(), rel=1e-7)


def test_released_sweep_is_complete_and_current():
    assert_released_means(ORIGINAL)
    status = read_status(ORIGINAL)
    assert (status.counts["done"], status.superseded_count, status.is_finished) == (8, 0, True)


def test_migrated_manifest_round_trips_without_absolute_paths(tmp_path):
    assert "/project" in (ORIGINAL / "sweep.yaml").read_text()
    manifest = read_manifest(ORIGINAL / "sweep.yaml")
    (tmp_path / "sweep.yaml").write_text(text := manifest.to_yaml())
    assert read_manifest(tmp_path / "sweep.yaml") == manifest
    assert "/project" not in text
    assert manifest.commands[0].overrides[0] == "env=CartPole-v1,corridor.py:Corridor"


def test_migrated_origin_is_replaced_by_an_edit_of_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = read_manifest(ORIGINAL / "sweep.yaml").commands[0].origins[1]
    replaces = {
        file: Origin.from_files(old.env, "", "s000000000000", [file], []).replaces(old)
        for file in ("corridor.py", "/project/corridor.py", "hard/corridor.py")
    }
    assert list(replaces.values()) == [True, True, False]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a/b/c/env.py", "a/b/c/env.py"),
        ("../../srv/team/tasks/env.py", "tasks/env.py"),
        ("/home/user/env.py", "~/env.py"),
    ],
)
def test_shorten_path_hides_outer_directories(path, expected):
    assert shorten_path(path) == expected


def test_format_1_pending_run_is_read(sweep_directory):
    runs = pd.read_csv(sweep_directory / "runs.csv", dtype=str, keep_default_na=False)
    curves = pd.read_csv(sweep_directory / "curves.csv")
    runs[1:].to_csv(sweep_directory / "runs.csv", index=False)
    curves[50:].to_csv(sweep_directory / "curves.csv", index=False)
    content = {"row": runs.iloc[0].to_dict(), "curve": curves.iloc[:50, 1:].to_numpy().tolist()}
    (sweep_directory / "pending").mkdir()
    (sweep_directory / f"pending/{runs['run_id'][0]}.json").write_text(json.dumps(content))
    actual, expected = read_tables(sweep_directory), read_tables(ORIGINAL)
    pd.testing.assert_frame_equal(actual.runs, expected.runs)
    pd.testing.assert_frame_equal(actual.curves, expected.curves)


def test_released_sweep_is_evaluated_without_its_source_file(sweep_directory):
    process = run_cli("evaluate", sweep_directory, "--json", cwd=sweep_directory.parent)
    assert process.returncode == 0, process.stderr
    cartpole, corridor = json.loads(process.stdout)
    assert 30 < cartpole["mean"] < 100  # version 0.1.0 measured 57, on other episodes
    assert corridor["mean"] == 5


def test_released_sweep_accepts_new_runs(sweep_directory, tmp_path):
    shutil.copy(RELEASED / "corridor.py", tmp_path)
    manifest = yaml.safe_load((path := sweep_directory / "sweep.yaml").read_text())
    manifest["versions"]["torch"] = "0.1"
    path.write_text(yaml.safe_dump(manifest))
    old_models = read_files(sweep_directory / "models")
    overrides = ["env=corridor.py:Corridor", "steps=512", "ppo.n_steps=128", "gae_lambda=1"]
    options = ["seeds=1", "engine=sb3", "-j", 1, "--out", "sweep"]
    process = run_cli("run", *overrides, *options, cwd=tmp_path)
    assert process.returncode == 0, process.stderr

    assert_released_means(sweep_directory)
    rows = {row["run_id"]: row for row in read_rows(sweep_directory)}
    assert all(row.items() <= rows[row["run_id"]].items() for row in read_rows(ORIGINAL))
    assert old_models.items() <= read_files(sweep_directory / "models").items()
    tables = read_tables(sweep_directory)
    assert tables.runs.groupby(["env", "numerics"])["superseded"].sum().tolist() == [0, 4, 0]
    versions = list_library_versions(tables)["torch"]
    assert len(versions) == 2 and "0.1" in versions
    assert read_status(sweep_directory).is_finished
