"""CleanRL's TensorBoard event files."""

import numpy as np
import pytest
from integrations.logs.log_files import CLEANRL_ARGUMENTS, import_runs, write_cleanrl_run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

from gaesweep import InputError
from gaesweep.integrations.logs.events import parse_events


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_summary_writer_events_match_tensorboard_reader(out, tmp_path):
    arguments = CLEANRL_ARGUMENTS | {"total_timesteps": 2100, "num_envs": 1, "num_steps": 200}
    rows = "\n".join(f"|{key}|{value}|" for key, value in arguments.items())
    returns = np.random.default_rng(0).normal(size=100)
    with SummaryWriter(tmp_path / "run") as writer:
        writer.add_text("hyperparameters", f"|param|value|\n|-|-|\n{rows}")
        for index, episode_return in enumerate(returns, 1):
            writer.add_scalar("charts/episodic_return", episode_return, 20 * index)
            writer.add_scalar("charts/episodic_return_std", 1000, 20 * index)
            writer.add_scalar("charts/episodic_length", 20, 20 * index)
        writer.add_scalar("charts/SPS", 1, 2000)
    [path], tag = (tmp_path / "run").iterdir(), "charts/episodic_return"
    expected = EventAccumulator(str(path)).Reload().Scalars(tag)
    steps, values = parse_events(path, path.read_bytes(), [tag]).scalars[tag]
    assert list(zip(steps, values, strict=True)) == [(e.step, e.value) for e in expected]
    runs = import_runs(out, tmp_path / "run").runs
    assert runs["final_return"][0] == pytest.approx(returns[-10:].mean(), abs=0.1)


def test_arguments_become_settings(out, tmp_path):
    write_cleanrl_run(tmp_path / "runs", np.arange(250) // 5, seed=5)
    tables = import_runs(out, tmp_path / "runs")
    expected = {
        "env": "CartPole-v1",
        "seed": 5,
        "steps": 100_000,
        "n_envs": 4,
        "ppo.n_steps": 125,
        "ppo.batch_size": 125,
        "ppo.learning_rate": "lin_0.00025",
        "engine": "imported-cleanrl",
    }
    assert tables.runs[list(expected)].to_dict("records") == [expected]
    assert list(tables.curves["return"]) == pytest.approx(range(50))


@pytest.mark.parametrize(
    ("changes", "cell_count"),
    [
        ({"cuda": False, "wandb_entity": "team"}, 1),
        ({"anneal_lr": False}, 2),
        ({"clip_vloss": False}, 2),
        ({"exp_name": "ppo_lstm"}, 2),
        ({"rpo_alpha": 0.5}, 2),
    ],
)
def test_runs_are_pooled_only_with_equal_settings(out, tmp_path, changes, cell_count):
    write_cleanrl_run(tmp_path / "runs")
    write_cleanrl_run(tmp_path / "runs", seed=2, **changes)
    assert import_runs(out, tmp_path / "runs").runs["cell"].nunique() == cell_count


def test_truncated_file_is_interrupted_until_seed_is_rerun(out, tmp_path):
    path = write_cleanrl_run(tmp_path / "runs")
    path.write_bytes(path.read_bytes()[:-1000])
    assert list(import_runs(out, tmp_path / "runs").runs["status"]) == ["failed"]
    write_cleanrl_run(tmp_path / "runs", [2.0] * 250)
    assert list(import_runs(out, tmp_path / "runs").runs["auc"]) == [2]


def test_corrupt_file_is_named(out, tmp_path):
    path = write_cleanrl_run(tmp_path / "runs")
    path.write_bytes(path.read_bytes().replace(b"\n\x16charts", b"\n\x7fcharts"))
    with pytest.raises(InputError, match=r"tfevents.*expected a TensorBoard event"):
        import_runs(out, path)
    assert not out.exists()
