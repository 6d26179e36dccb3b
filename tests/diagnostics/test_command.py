import shutil
import sys

import pandas as pd
import pytest

from gaesweep.cli import main
from gaesweep.execution.driver import Request, run_sweep

ENVIRONMENT = """
import gymnasium
import numpy as np

class Bandit(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, reward_scale=1.0):
        # Folds whose environments drew other signs would have gradients that cancel.
        self.reward_scale = reward_scale * np.random.choice([-1, 1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        reward = self.reward_scale * action + self.np_random.normal()
        return np.zeros(1, np.float32), reward, False, False, {}
"""
SMALL_SAMPLE = ["--lambda", "0,0.5,1", "--steps", "1e4"]


@pytest.fixture
def diagnose(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["gaesweep", "diagnose", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run_command


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    (directory / "bandit.py").write_text(ENVIRONMENT)
    settings = (
        "env.kwargs.reward_scale=1,0 env.max_episode_steps=16 gamma=0.5 gae_lambda=0.9 "
        "seeds=1 steps=128 n_envs=2 ppo.n_steps=32 ppo.n_epochs=1 ppo.net_arch=[4] engine=sb3 "
        "frame_stack=2"
    )
    overrides = [f"env={directory / 'bandit.py'}:Bandit", *settings.split()]
    runs = run_sweep(Request(overrides, out=directory / "sweep", jobs=1)).tables.runs
    return directory / "sweep", dict(zip(runs["env.kwargs.reward_scale"], runs.run_id, strict=True))


def test_tabular_summary_matches_csv(diagnose, tmp_path):
    code, text, _ = diagnose(
        *SMALL_SAMPLE, "--gamma", "0.99", "--critic-error", "1", "--batch", "100"
    )
    assert code == 0
    table = pd.read_csv(tmp_path / "results/diagnose/delayed.csv").query("quantity == 'gradient'")
    assert table.estimator.tolist() == ["no baseline", "value baseline only", *["gae"] * 3]
    best = table.loc[table.mse.idxmin()]
    [line] = [line for line in text.splitlines() if line.endswith("minimum")]
    numbers = [f"{best[name]:.3g}" for name in ("bias2", "variance", "mse")]
    assert line.split() == ["λ=0.5", *numbers, "minimum"]
    assert (tmp_path / "results/diagnose/delayed.png").read_bytes().startswith(b"\x89PNG")


def test_immediate_reward_favours_low_lambda(diagnose, sweep):
    directory, run_ids = sweep
    code, text, _ = diagnose(directory, *SMALL_SAMPLE, "--run", run_ids[1], "--format", "svg")
    assert code == 0
    table = pd.read_csv(directory / "diagnose" / f"{run_ids[1]}.csv")
    assert (table.batch_steps == 64).all()
    assert table.variance.is_monotonic_increasing
    assert table.cosine_low[0] > 0.8
    assert "λ=0 has the highest cosine" in text
    assert "<svg" in (directory / "diagnose" / f"{run_ids[1]}.svg").read_text()


def test_zero_gradient_has_no_cosine(diagnose, sweep, tmp_path):
    directory, run_ids = sweep
    code, text, _ = diagnose(directory, *SMALL_SAMPLE, "--run", run_ids[0], "--out", "here")
    assert code == 0
    assert "Too noisy to tell" in text
    assert "highest cosine" not in text
    assert pd.read_csv(tmp_path / "here" / f"{run_ids[0]}.csv").cosine.isna().all()


def test_missing_models_are_refused(diagnose, sweep, tmp_path):
    shutil.copytree(sweep[0], "bare", ignore=shutil.ignore_patterns("models", "diagnose"))
    code, _, error = diagnose("bare")
    assert code == 2
    assert "model" in error
    assert not (tmp_path / "bare/diagnose").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--lambda 0,2", "--lambda"),
        ("--format gif", "gif"),
        ("--run a-0", "--run"),
        ("nowhere", "nowhere"),
        ("SWEEP --gamma 0.9", "--gamma"),
        ("SWEEP --steps 1e9", "--steps"),
        ("SWEEP --run a-0", "runs.csv"),
        ("SWEEP --out SWEEP/runs.csv", "--out"),
    ],
)
def test_invalid_input_writes_nothing(diagnose, sweep, tmp_path, arguments, message):
    code, text, error = diagnose(*(x.replace("SWEEP", str(sweep[0])) for x in arguments.split()))
    assert (code, text, error.count("\n")) == (2, "", 1)
    assert message in error
    assert not list(tmp_path.iterdir())
