"""Event files, read back by TensorBoard's own loader."""

import errno
import shutil
import threading

import pytest
from grids import make_cell
from sweeping import SLIDER, start_cli, wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.summary.writer.record_writer import RecordWriter

import gaesweep
from gaesweep.config.settings import Run
from gaesweep.integrations.tensorboard_writer import TensorBoardWriter


def read_events(run_directory):
    return EventAccumulator(str(run_directory)).Reload()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    overrides = [*SLIDER, "gae_lambda=0.5,1", "seeds=auto", "auto.max_seeds=5"]
    out = tmp_path_factory.mktemp("sweep")
    return gaesweep.run(overrides, out=out, jobs=2, tensorboard=True, report=False)


def test_each_stored_run_has_its_curves_scores_and_hparams(results):
    directories = {
        path.name.rpartition("_")[2]: path
        for path in (results.sweep_directory / "tensorboard").iterdir()
    }
    assert directories.keys() == set(results.runs["run_id"])
    for run in results.runs.to_dict("records"):
        events = read_events(directories[run["run_id"]])
        for tag in ("rollout/ep_len_mean", "rollout/ep_rew_mean", "train/approx_kl", "time/fps"):
            assert [event.step for event in events.Scalars(tag)] == [128, 256, 384, 512]
        assert {event.value for event in events.Scalars("rollout/ep_len_mean")} == {5}
        curve = results.curves[results.curves["run_id"] == run["run_id"]]
        value_loss = events.Scalars("train/value_loss")[0].value
        assert value_loss == pytest.approx(curve["value_loss"].iloc[0], rel=1e-3)
        assert events.Scalars("scores/auc")[0].value == pytest.approx(run["auc"])

        [content] = events.PluginTagToContent("hparams").values()
        session = parse_session_start_info_plugin_data(content)
        assert session.group_name == run["cell"]
        assert session.hparams["gae_lambda"].number_value == run["gae_lambda"]


def test_curve_is_readable_while_run_trains(tmp_path):
    overrides = [*SLIDER[:2], "env.kwargs.delay=1e-3", "steps=1e7", "ppo.n_steps=64"]
    sweep = start_cli("run", *overrides, "gamma=1", "seeds=1", "--out", tmp_path, "--tensorboard")

    def count_points():
        assert sweep.poll() is None
        events = [read_events(path) for path in tmp_path.glob("tensorboard/*")]
        has_tag = events and "time/fps" in events[0].Tags()["scalars"]
        return len(events[0].Scalars("time/fps")) if has_tag else 0

    try:
        wait_until(lambda: count_points() >= 3)
    finally:
        sweep.terminate()
        sweep.communicate(timeout=30)


def test_new_attempt_replaces_points_of_lost_one(tmp_path):
    run, writer = Run(make_cell(), 0), TensorBoardWriter(tmp_path)
    for step, value in ((10, 1), (20, 1), (10, 2), (20, 2), (30, 2)):
        writer.write_scalars(run, step, {"tag": value}, 0.0)
    writer.finish_run(run, {})
    [directory] = (tmp_path / "tensorboard").iterdir()
    points = [(event.step, event.value) for event in read_events(directory).Scalars("tag")]
    assert points == [(10, 2), (20, 2), (30, 2)]


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("fault", ["deleted directory", "full disk"])
def test_write_error_warns_once_and_logging_resumes(tmp_path, monkeypatch, caplog, fault):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run, writer = Run(make_cell(), 0), TensorBoardWriter(tmp_path)
    other_threads = set(threading.enumerate())
    writer.write_scalars(run, 1, {"tag": 1}, 0.0)
    [thread] = set(threading.enumerate()) - other_threads
    [directory] = (tmp_path / "tensorboard").iterdir()
    wait_until(lambda: read_events(directory).Tags()["scalars"])
    with monkeypatch.context() as patch:
        if fault == "full disk":
            patch.setattr(RecordWriter, "write", raise_disk_full)
        else:
            shutil.rmtree(directory.parent)
        writer.write_scalars(run, 2, {"tag": 1}, 0.0)
        wait_until(lambda: not thread.is_alive())
        for step in (3, 4, 5):
            writer.write_scalars(run, step, {"tag": 1}, 0.0)
    for step in (6, 7):
        writer.write_scalars(run, step, {"tag": 1}, 0.0)
    writer.finish_run(run, {"auc": 3})
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert read_events(directory).Scalars("scores/auc")[0].step == 7
