"""Monitor files without a model, whose settings come from the command line."""

import shutil

import numpy as np
import pandas as pd
import pytest
from integrations.logs.log_files import MONITOR_SETTINGS, import_runs, write_monitor

from gaesweep import InputError
from gaesweep.integrations.logs.importer import import_logs
from gaesweep.integrations.logs.monitor import compute_episode_series, read_monitor_log
from gaesweep.integrations.logs.sb3_logs import DERIVED_SEEDS

RETURNS = np.random.default_rng(0).normal(50, 20, 1000).round(3)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def log(tmp_path):
    return write_monitor(tmp_path / "run/monitor.csv", RETURNS, is_success=RETURNS > 50)


def test_scores_are_means_of_episodes_in_each_bin(out, log):
    tables = import_runs(out, log.parent, *MONITOR_SETTINGS, "seed=7")
    [run] = tables.runs.to_dict("records")
    assert list(tables.curves["return"]) == pytest.approx(RETURNS.reshape(50, -1).mean(axis=1))
    assert list(tables.curves["step"]) == list(range(2000, 100_001, 2000))
    assert (run["auc"], run["final_return"]) == pytest.approx(
        (RETURNS.mean(), RETURNS[-100:].mean())
    )
    assert (run["auc_is_success"], run["is_success"]) == pytest.approx(
        ((RETURNS > 50).mean(), (RETURNS[-100:] > 50).mean())
    )
    assert (run["env"], run["seed"], run["engine"]) == ("CartPole-v1", 7, "imported-sb3")
    assert (
        tables.runs[["initial_return", "initial_sampled_return", "eval_return"]]
        .isna()
        .all(axis=None)
    )


def test_each_episode_counts_once_whatever_its_length(out, tmp_path):
    log = write_monitor(tmp_path / "monitor.csv", [-1, -99] * 1000, [1, 99] * 1000)
    assert import_runs(out, log, *MONITOR_SETTINGS).runs["auc"][0] == pytest.approx(-50)


def test_rank_files_are_environments_of_one_run(out, tmp_path):
    for rank in range(4):
        write_monitor(tmp_path / f"run/{rank}.monitor.csv", np.arange(250) // 5 + rank)
    tables = import_runs(out, tmp_path / "run", *MONITOR_SETTINGS)
    assert list(tables.runs["n_envs"]) == [4]
    assert list(tables.curves["return"]) == pytest.approx(np.arange(50) + 1.5)


@pytest.mark.parametrize(
    ("names", "interval"), [(["seed0", "seed1"], 0), (["0", "1"], 3600)], ids=["names", "times"]
)
def test_ambiguous_files_need_n_envs(out, tmp_path, names, interval):
    for index, name in enumerate(names):
        path = tmp_path / f"run/{name}.monitor.csv"
        write_monitor(path, RETURNS + index, start_time=index * interval + 1.5)
    with pytest.raises(InputError, match=r"n_envs=2.*n_envs=1"):
        import_runs(out, path.parent, *MONITOR_SETTINGS)
    runs = import_runs(out, path.parent, *MONITOR_SETTINGS, "n_envs=1").runs
    assert sorted(runs["auc"]) == pytest.approx([RETURNS.mean(), RETURNS.mean() + 1])
    assert runs["cell"].nunique() == 1


def test_evaluation_monitors_are_skipped(out, log):
    for name in ("eval.monitor.csv", "eval/monitor.csv", "._monitor.csv"):
        write_monitor(log.parent / name, [500.0] * 5)
    runs = import_runs(out, log.parent, *MONITOR_SETTINGS).runs
    assert list(runs["auc"]) == pytest.approx([RETURNS.mean()])


def test_directories_of_other_algorithms_are_skipped_unless_named(out, tmp_path):
    for value, name in enumerate(("ppo/run_1", "tqc/run_1", "SAC_2")):
        write_monitor(tmp_path / f"logs/{name}/monitor.csv", [float(value)] * 1000)
    assert list(import_runs(out, tmp_path / "logs", *MONITOR_SETTINGS).runs["auc"]) == [0]
    assert set(import_runs(out, tmp_path / "logs/tqc", *MONITOR_SETTINGS).runs["auc"]) == {0, 1}


@pytest.mark.parametrize("n_envs", [2, 16])
def test_vec_monitor_steps_are_close_to_true_steps(tmp_path, n_envs):
    lengths = np.random.default_rng(n_envs).integers(10, 200, (n_envs, 200))
    ends = lengths.cumsum(axis=1)
    order = np.argsort(ends, axis=None, kind="stable")[: np.sum(ends <= ends[:, -1].min())]
    path = write_monitor(tmp_path / "monitor.csv", np.zeros(len(order)), lengths.flat[order])
    errors = compute_episode_series([read_monitor_log(path)], n_envs, 1).ends / n_envs
    errors -= ends.flat[order]
    assert np.abs(errors).max() < 200 and abs(errors.mean()) < 50


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "\ufeff" + text.replace("\r\n", "\n") + "\n\n",
        lambda text: text.replace(",", ";").replace(".", ",").replace("True", "TRUE"),
        lambda text: text.replace("False", "").replace("True", "1.0"),
        lambda text: text + "12.5,1",
        lambda text: "".join([*text.splitlines(True)[:2], *sorted(text.splitlines(True)[2:])]),
        lambda text: text.partition("\n")[2],
    ],
    ids=["bom", "semicolons", "blank_failures", "truncated_line", "sorted", "no_metadata"],
)
def test_resaved_monitor_has_same_episodes(log, rewrite):
    expected = read_monitor_log(log)
    log.write_bytes(rewrite(log.read_bytes().decode()).encode())
    actual = read_monitor_log(log)
    pd.testing.assert_frame_equal(pd.DataFrame(actual.values), pd.DataFrame(expected.values))
    np.testing.assert_array_equal(actual.lengths, expected.lengths)


def test_info_columns_cannot_replace_built_in_columns(tmp_path):
    info = {"cost": 2, "seed": 3, "gamma": 4, "step": 5, "cell": 6, "=A1": 7, "level": "hard"}
    log = read_monitor_log(write_monitor(tmp_path / "monitor.csv", RETURNS, **info))
    assert set(log.values) == {"return", "cost"}


@pytest.mark.parametrize(
    ("returns", "status"),
    [(RETURNS[:999], "failed"), (RETURNS[:0], "failed"), ([*RETURNS[1:], np.nan], "diverged")],
)
def test_unfinished_run_has_no_score(out, tmp_path, returns, status):
    tables = import_runs(out, write_monitor(tmp_path / "monitor.csv", returns), *MONITOR_SETTINGS)
    assert list(tables.runs["status"]) == [status]
    assert tables.runs["auc"].isna().all() and tables.curves.empty


def test_reimport_adds_nothing_and_completes_interrupted_run(out, tmp_path):
    path = write_monitor(tmp_path / "run/monitor.csv", RETURNS[:500])
    [seed] = import_runs(out, path, *MONITOR_SETTINGS).runs["seed"].tolist()
    write_monitor(path, RETURNS)
    copy = shutil.copytree(path.parent, tmp_path / "copy")
    for _ in range(2):
        runs = import_runs(out, path, copy, *MONITOR_SETTINGS).runs
        assert runs[["seed", "status"]].to_numpy().tolist() == [[seed, "done"]]
    assert seed in DERIVED_SEEDS


def test_different_runs_with_one_seed_are_refused(out, log, tmp_path):
    other = write_monitor(tmp_path / "other/monitor.csv", RETURNS + 1)
    expected = import_runs(out, log, *MONITOR_SETTINGS, "seed=0").runs
    with pytest.raises(InputError, match="same settings and seed=0"):
        import_runs(out, other, *MONITOR_SETTINGS, "seed=0")
    pd.testing.assert_frame_equal(import_runs(out, log, *MONITOR_SETTINGS, "seed=0").runs, expected)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["gamma=0.9"], "gae_lambda=VALUE steps=VALUE"),
        ([*MONITOR_SETTINGS, "env=Acrobot-v1"], "env=CartPole-v1, but env=Acrobot-v1"),
        (["gamma=0.9", "gae_lambda=1", "steps=25000"], "100,000 steps, expected about 25,000"),
        (["gamma=0.9,0.99"], "gamma must be one"),
        (["gamma=2"], "gamma must be"),
        (["gama=0.9"], "did you mean gamma"),
        (["seeds=3"], "seed=N"),
    ],
)
def test_invalid_settings_write_nothing(out, log, overrides, message):
    with pytest.raises(InputError, match=message):
        import_runs(out, log, *overrides)
    assert not out.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",100,0.1,", ",x,0.1,", "line 4, expected a number in column l"),
        (",100,0.1,", ",-5,0.1,", "integer >= 1 in column l, got -5"),
        (",100,0.1,", ",0.1,", "expected 4 columns in line 4, got 3"),
        (f"\n{RETURNS[1]},", "\n#DIV/0!,", "line 4, expected a number in column r"),
        ("r,l,t", "a,l,t", "header with the column r"),
    ],
)
def test_corrupt_monitor_is_named(out, log, old, new, message):
    log.write_text(log.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"monitor.csv: .*{message}"):
        import_runs(out, log, *MONITOR_SETTINGS)
    assert not out.exists()


def test_unknown_metric_writes_nothing(out, log):
    with pytest.raises(InputError, match="auc_is_success"):
        import_logs([log], MONITOR_SETTINGS, out, metric="eval_return")
    assert not out.exists()


def test_directory_without_logs_is_refused(out, tmp_path):
    (tmp_path / "progress.csv").touch()
    with pytest.raises(InputError, match=r"progress\.csv has only a trailing mean"):
        import_runs(out, tmp_path, *MONITOR_SETTINGS)
