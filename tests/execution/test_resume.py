"""Resuming and extending a sweep. Jobs run in this process, which saves starting workers."""

import shutil

import gymnasium
import pytest
from sweeping import TINY, TOYS, read_files, read_rows, read_rows_and_curves, use_inline_workers

from gaesweep import InputError, load
from gaesweep.execution.driver import run_sweep
from gaesweep.execution.request import Request
from gaesweep.execution.status import read_status
from gaesweep.storage import writing
from gaesweep.storage.errors import SweepDeletedError
from gaesweep.training.models import load_run

BASE_OVERRIDES = {"env": "my_env.py:Slider", "gae_lambda": "0.5,1", "seeds": "2"}
ONE_RUN = {"gae_lambda": 1, "seeds": 1}


@pytest.fixture
def sweep(tmp_path, monkeypatch, caplog):
    """A function that runs a sweep and returns the ids of the runs that it trained."""
    trained_run_ids = use_inline_workers(monkeypatch)
    caplog.set_level("INFO", "gaesweep")

    def run(out="out", accept_versions=False, **changes):
        trained_run_ids.clear()
        values = dict(text.split("=") for text in TINY) | BASE_OVERRIDES | changes
        overrides = [f"{key.replace('__', '.')}={value}" for key, value in values.items()]
        run_sweep(Request(overrides, out=out, timeout=99, accept_versions=accept_versions))
        return list(trained_run_ids)

    monkeypatch.chdir(tmp_path)
    shutil.copy(TOYS, "my_env.py")
    return run


def replace_text(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def run_until_interrupted(sweep, monkeypatch, run_count, **changes):
    """Press Ctrl-C when `run_count` runs have been stored."""
    store_run, remaining = writing.store_run, iter(range(run_count))

    def store_or_interrupt(*arguments, **options):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        return store_run(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writing, "store_run", store_or_interrupt)
        sweep(**changes)


def test_extension_trains_only_new_runs(sweep, tmp_path):
    first = sweep()
    assert [run_id[-1] for run_id in first] == list("0011")
    files = read_files(tmp_path / "out")
    assert sweep() == []
    assert read_files(tmp_path / "out") == files
    added = sweep(gae_lambda="0,0.5,1.0", seeds=3)
    assert len(added) == 5 and not set(added) & set(first)
    sweep("whole", gae_lambda="1,0.5,0", seeds=3)
    assert read_rows_and_curves(tmp_path / "out") == read_rows_and_curves(tmp_path / "whole")


def test_changed_setting_creates_new_cells(sweep):
    sweep()
    assert len(sweep(ppo__learning_rate=1e-3)) == 4
    assert load("out").summary["n"].tolist() == [2] * 4


def test_respelled_row_is_reused(sweep, tmp_path):
    sweep(**ONE_RUN)
    replace_text(tmp_path / "out/runs.csv", ",tanh,", ",Tanh,")
    assert len(sweep(gae_lambda=1)) == 1
    assert load("out").summary["n"].tolist() == [2]


def test_new_info_key_retrains_finished_runs(sweep, tmp_path):
    (tmp_path / "priced.py").write_text(
        "import my_env\n"
        "class Priced(my_env.Slider):\n"
        "    def step(self, action):\n"
        "        return *super().step(action)[:4], {'cost': 3, 'wear': 4}\n"
    )
    options = {"env": "priced.py:Priced", **ONE_RUN}
    run_ids, [before] = sweep(**options), read_rows(tmp_path / "out")
    for key in ("cost", "wear"):
        assert sweep(env__info_keys=key, **options) == run_ids
    assert sweep(env__info_keys="[cost,wear]", **options) == []
    [after] = read_rows(tmp_path / "out")
    assert before.items() < after.items()
    assert [after[key] for key in ("cost", "auc_cost", "eval_wear")] == ["3", "3", "4"]


def test_edited_source_supersedes_runs_until_restored(sweep, tmp_path):
    def get_current_run_ids():
        runs = load("out").runs
        assert len(runs) == 8
        return set(runs["run_id"][~runs["superseded"]])

    old = sweep()
    replace_text(tmp_path / "my_env.py", "0.2 * float", "0.3 * float")
    new = sweep()
    assert get_current_run_ids() == set(new) and len(new) == 4
    assert read_status(tmp_path / "out").superseded_count == 4
    shutil.copy(TOYS, "my_env.py")
    assert sweep() == []
    assert get_current_run_ids() == set(old)
    (tmp_path / "out/sweep.yaml").unlink()
    assert get_current_run_ids() == set(old)


@pytest.mark.parametrize("has_shadowed_module", [False, True])
def test_module_on_modified_sys_path_is_tracked(sweep, tmp_path, has_shadowed_module):
    (tmp_path / "lib").mkdir()
    (tmp_path / "outer.py").write_text(
        "import sys, my_env\nsys.path.insert(0, 'lib')\nimport physics\n"
        "def make(): return my_env.Slider(physics.GOAL)\n"
    )
    if has_shadowed_module:
        (tmp_path / "physics.py").write_text("")
    for goal in (100, 1000):
        (tmp_path / "lib/physics.py").write_text(f"GOAL = {goal}")
        assert len(sweep(env="outer.py:make", **ONE_RUN)) == 1
    scores = load("out").runs.set_index("superseded")["auc"]
    assert (scores[True], scores[False]) == pytest.approx((-500, -5000), abs=10)


def test_files_with_one_name_are_separate_groups(sweep, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "env.py").write_text(f"from my_env import Slider\nNAME = {name!r}")
        sweep(env=f"{name}/env.py:Slider", **ONE_RUN)
    names = sorted(comparison.name for comparison in load("out").current)
    assert names == [f"env.py:Slider (source={name}/env.py)" for name in "ab"]


def test_edit_supersedes_only_its_own_cells(sweep, tmp_path, monkeypatch):
    envs = "CartPole-v1,my_env.py:Slider"
    run_until_interrupted(sweep, monkeypatch, 2, env=envs, gae_lambda=1, seeds=3)
    replace_text(tmp_path / "my_env.py", "0.2 * float", "0.3 * float")
    run_until_interrupted(sweep, monkeypatch, 0, **ONE_RUN)
    status = read_status(tmp_path / "out")
    assert (status.counts["done"], status.counts["missing"]) == (1, 2 + 1)
    assert status.superseded_count == 1


def test_command_without_ended_runs_is_dropped(sweep, tmp_path, monkeypatch):
    sweep(seeds=1)
    run_until_interrupted(sweep, monkeypatch, 0, steps=600)
    assert read_status(tmp_path / "out").counts["missing"] == 4
    sweep(seeds=1)
    assert read_status(tmp_path / "out").counts["missing"] == 0


def test_stored_cell_keeps_integer_keys(sweep):
    [run_id] = sweep(env__kwargs__fault="{1:2}", **ONE_RUN)
    assert load_run("out", run_id).run.cell.env.kwargs == {"fault": {1: 2}}


def test_directory_with_only_tables_is_extended(sweep, tmp_path):
    sweep()
    (tmp_path / "moved").mkdir()
    for name in ("runs.csv", "curves.csv"):
        shutil.move(tmp_path / "out" / name, tmp_path / "moved")
    assert len(sweep("moved", seeds=3)) == 2
    assert len(read_rows(tmp_path / "moved")) == 6


def test_deleted_directory_stops_sweep_and_command_restarts(sweep, tmp_path, monkeypatch):
    store_run = writing.store_run

    def store_and_delete(*arguments, **options):
        record = store_run(*arguments, **options)
        shutil.rmtree(tmp_path / "out")
        return record

    with monkeypatch.context() as patch, pytest.raises(SweepDeletedError):
        patch.setattr(writing, "store_run", store_and_delete)
        sweep()
    assert not (tmp_path / "out").exists()
    assert len(sweep()) == 4


def test_only_failed_runs_are_retried(sweep, tmp_path):
    options = {"env__kwargs__fault": "null,raise,nan_reward", **ONE_RUN}
    sweep(**options)
    [failed] = [row for row in read_rows(tmp_path / "out") if row["status"] == "failed"]
    assert "the slider jammed (my_env.py, line" in failed["error"]
    traceback = (tmp_path / f"out/errors/{failed['run_id']}.txt").read_text()
    assert "ZeroDivisionError" in traceback
    status = read_status(tmp_path / "out")
    assert status.counts == {"done": 1, "diverged": 1, "failed": 1, "missing": 0}
    assert "env.kwargs.fault=null,raise,nan_reward" in status.commands[0]
    assert status.commands[0].endswith("--timeout 99")
    assert sweep(**options) == [failed["run_id"]]


def test_sweep_stops_early_only_if_every_run_fails(sweep):
    assert len(sweep(env__kwargs__fault="raise", seeds=20)) < 10
    grid = {"gae_lambda": "range(0,1,0.2)", "seeds": 1}
    assert len(sweep("mixed", env__kwargs__fault="raise,null,harmless", **grid)) == 15


@pytest.mark.parametrize("name", ["sweep.yaml", "runs.csv"])
def test_changed_simulator_version_is_refused(sweep, tmp_path, name):
    sweep(**ONE_RUN)
    if name == "runs.csv":
        (tmp_path / "out/sweep.yaml").unlink()
    replace_text(tmp_path / "out" / name, gymnasium.__version__, "0.9.9")
    with pytest.raises(InputError, match=r"pip install gymnasium==0\.9\.9.*--accept-versions"):
        sweep(seeds=1)
    assert len(sweep(seeds=1, accept_versions=True)) == 1
    assert sweep(seeds=1) == []


def test_renamed_simulator_package_is_refused(sweep, tmp_path):
    sweep(**ONE_RUN)
    for name in ("sweep.yaml", "runs.csv"):
        replace_text(tmp_path / "out" / name, "gymnasium", "old-gym")
    with pytest.raises(InputError, match=r"pip install old-gym==.*--accept-versions"):
        sweep(seeds=1)
    assert len(sweep(seeds=1, accept_versions=True)) == 1
    assert sweep(seeds=1) == []


def test_resume_keeps_library_versions_of_earlier_runs(sweep, tmp_path):
    sweep(**ONE_RUN)
    replace_text(tmp_path / "out/runs.csv", "torch==", "torch==0.")
    sweep(gae_lambda=1)
    assert ["torch==0." in row["versions"] for row in read_rows(tmp_path / "out")] == [True, False]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("sweep.yaml", "format: 2", "format: 3", "upgrade gaesweep"),
        ("sweep.yaml", "commands:", "", "sweep.yaml: expected"),
        ("runs.csv", "run_id", "", "runs.csv: expected"),
        ("runs.csv", ",0.0003,", ",0.001,", "0.0003 in column ppo.learning_rate .* got 0.001"),
        ("curves.csv", ",500,", ",,", "curves.csv: expected"),
    ],
)
def test_corrupt_directory_is_not_modified(sweep, tmp_path, name, old, new, message):
    sweep(**ONE_RUN)
    replace_text(tmp_path / "out" / name, old, new)
    files = read_files(tmp_path / "out")
    with pytest.raises(InputError, match=message):
        sweep()
    assert read_files(tmp_path / "out") == files


@pytest.mark.parametrize(("out", "message"), [(".", "not a sweep"), ("my_env.py/x", "is a file")])
def test_output_path_with_other_files_is_refused(sweep, out, message):
    with pytest.raises(InputError, match=message):
        sweep(out)


def test_endless_episode_is_refused_before_writing(sweep, tmp_path):
    with pytest.raises(InputError, match=r"env\.max_episode_steps"):
        sweep(**{"env.max_episode_steps": "null"})
    assert not (tmp_path / "out").exists()


def test_full_disk_at_any_write_loses_no_stored_run(sweep, tmp_path, monkeypatch):
    write_atomically, written, capacity = writing.write_atomically, [], None

    def write_until_full(path, content):
        if len(written) == capacity:
            raise OSError(28, "No space left on device")
        write_atomically(path, content)
        written.append(path)

    monkeypatch.setattr(writing, "write_atomically", write_until_full)
    sweep("whole", seeds=1)
    for write_count in range(1, len(written)):
        written.clear()
        capacity, out = write_count, tmp_path / f"out{write_count}"
        with pytest.raises(OSError, match="No space"):
            sweep(out, seeds=1)
        stored_count = sum(path.parent.name == "pending" for path in written)
        assert read_status(out).counts["done"] == stored_count
        capacity = None
        assert len(sweep(out, seeds=1)) == 2 - stored_count
        assert read_rows_and_curves(out) == read_rows_and_curves(tmp_path / "whole")
