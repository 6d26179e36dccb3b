"""Compiled dynamics against the environments that define them."""

import subprocess
import sys
from enum import IntEnum
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.classic_control import MountainCarEnv, PendulumEnv
from gymnasium.wrappers import ClipReward, TimeLimit
from in_process import make_run, train_run
from sweeping import read_rows, run_cli

from gaesweep.algorithms.compiled.dynamics_check import find_dynamics_mismatch
from gaesweep.envs.dynamics.fingerprint import compute_function_fingerprint
from gaesweep.envs.dynamics.lookup import find_dynamics, find_shared_dynamics
from gaesweep.training.evaluation import open_model
from gaesweep.training.sweep_ppo import SweepPPO

CLASSIC_TASKS = [
    ("CartPole-v1", {}),
    ("CartPole-v1", {"sutton_barto_reward": True}),
    ("Pendulum-v1", {"g": 9.0}),
    ("MountainCar-v0", {"goal_velocity": 0.01}),
    ("MountainCarContinuous-v0", {}),
    ("Acrobot-v1", {}),
]


class Warehouse(gymnasium.Env):
    """A stochastic environment with a Dict observation, which truncates its own episodes."""

    observation_space = spaces.Dict(stock=spaces.Box(0, np.inf, (2,)), weekday=spaces.Discrete(7))
    action_space = spaces.MultiDiscrete([5, 5])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.day = self.np_random.uniform(5, 10, 2), 0
        return {"stock": self.stock.astype(np.float32), "weekday": 0}, {}

    def step(self, action):
        self.stock = np.maximum(self.stock + action - self.np_random.uniform(0, 5, 2), 0)
        self.day += 1
        observation = {"stock": self.stock.astype(np.float32), "weekday": self.day % 7}
        return observation, -self.stock.sum(), bool(self.stock.min() == 0), self.day == 20, {}

    def get_compiled_state(self):
        return [*self.stock, self.day]

    @staticmethod
    def compiled_step(state, action, observation, rng):
        for i in range(2):
            state[i] = max(state[i] + action[i] - rng.uniform(0, 5), 0)
            observation[i] = np.float32(state[i])
        state[2] += 1
        observation[2] = state[2] % 7
        return -(state[0] + state[1]), min(state[0], state[1]) == 0, state[2] == 20


def train_with_and_without_dynamics(make_env):
    """Return each run's weights and episodes. The first cannot call the Python step."""
    run, results = make_run("n_envs=2", "steps=1024", "ppo.n_steps=64"), []
    for dynamics in (find_dynamics(make_env()), None):
        envs = [make_env(), make_env()]
        if dynamics:
            for env in envs:
                env.unwrapped.step = None
        model = SweepPPO(run, envs, dynamics)
        model.fit()
        _, ends, values = model.episode_log.get_episodes()
        results.append((model.policy.parameters_to_vector(), ends, values["return"]))
    assert find_dynamics(make_env()) is not None
    return results


@pytest.mark.parametrize(("env_id", "kwargs"), CLASSIC_TASKS)
def test_classic_control_dynamics_pass_the_check_and_give_the_same_run(env_id, kwargs):
    def make_env():
        return gymnasium.make(env_id, max_episode_steps=50, **kwargs)

    assert find_dynamics_mismatch(make_env(), find_dynamics(make_env())) is None
    for actual, expected in zip(*train_with_and_without_dynamics(make_env), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "make_env", [Warehouse, lambda: gymnasium.make("MountainCarContinuous-v0", 200)]
)
def test_dynamics_round_like_python_and_give_an_identical_run(make_env):
    assert find_dynamics_mismatch(make_env(), find_dynamics(make_env())) is None
    for actual, expected in zip(*train_with_and_without_dynamics(make_env), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("env_id", "name", "value"),
    [
        ("Pendulum-v1", "max_speed", 7.5),
        ("CartPole-v1", "kinematics_integrator", "semi-implicit"),
        ("CartPole-v1", "x_threshold", 2.2),
        ("MountainCar-v0", "goal_position", 0.55),
        ("MountainCarContinuous-v0", "min_position", -1.15),
        ("Acrobot-v1", "book_or_nips", "nips"),
    ],
)
def test_check_detects_a_changed_gymnasium_task(env_id, name, value):
    env = gymnasium.make(env_id)
    dynamics = find_dynamics(env)
    setattr(env.unwrapped, name, value)
    assert "in Python" in find_dynamics_mismatch(env, dynamics)


@pytest.mark.parametrize(
    "modify",
    [
        lambda env, patch: patch(env.unwrapped, "goal_position", 0.505),
        lambda env, patch: patch(env, "step", lambda action: None),
        lambda env, patch: patch(env.unwrapped, "reset", lambda **_: None),
        lambda env, patch: patch(MountainCarEnv, "reset", lambda self, **_: None),
    ],
)
def test_modified_gymnasium_task_has_no_dynamics(modify, monkeypatch):
    env = gymnasium.make("MountainCar-v0")
    assert find_dynamics(env) is not None
    modify(env, monkeypatch.setattr)
    assert find_dynamics(env) is None


def test_dynamics_must_cover_every_environment_of_a_run():
    first, heavy = TimeLimit(PendulumEnv(), 5), PendulumEnv()
    heavy.m = 2
    assert find_shared_dynamics([first, TimeLimit(PendulumEnv(g=3), 5)]) is not None
    for other in (TimeLimit(heavy, 5), TimeLimit(PendulumEnv(), 6), ClipReward(first, -1, 0)):
        assert find_shared_dynamics([first, other]) is None


class PricierWarehouse(Warehouse):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - (self.day == 20), *rest


class CarriedOverWarehouse(Warehouse):
    day = 0

    def reset(self, *, seed=None, options=None):
        extra_stock = self.day * (seed is None)
        result = super().reset(seed=seed)
        self.stock += extra_stock
        return result


class CurriculumWarehouse(Warehouse):
    total_step_count = 0

    def step(self, action):
        self.total_step_count += 1
        return super().step(action)

    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.stock += self.total_step_count > 100_000
        return result


class CountingWarehouse(Warehouse):
    episode_count = 0

    def reset(self, *, seed=None, options=None):
        self.episode_count += 1
        return super().reset(seed=seed)


def test_check_accepts_an_attribute_that_only_reset_changes():
    assert find_dynamics_mismatch(CountingWarehouse(), find_dynamics(Warehouse())) is None


class ImportingWarehouse(Warehouse):
    @staticmethod
    def compiled_step(state, action, observation, rng):
        import math

        return math.pi, False, False


class SuccessWarehouse(Warehouse):
    def step(self, action):
        return *super().step(action)[:4], {"is_success": True}


class UncompilableWarehouse(Warehouse):
    @staticmethod
    def compiled_step(state, action, observation, rng):
        return spaces.Discrete(2).sample(), False, False


class OutOfBoundsWarehouse(Warehouse):
    @staticmethod
    def compiled_step(state, action, observation, rng):
        state[3] = 1
        return 0.0, False, False


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("env_class", "reason"),
    [
        (PricierWarehouse, "in Python"),
        (CarriedOverWarehouse, "reset"),
        (CurriculumWarehouse, "total_step_count"),
        (ImportingWarehouse, "cannot compile"),
        (SuccessWarehouse, "is_success"),
        (UncompilableWarehouse, "cannot compile"),
        (OutOfBoundsWarehouse, "raised"),
    ],
)
def test_run_uses_the_python_step_when_dynamics_differ(env_class, reason, caplog):
    with open_model(make_run(), env_class) as model:
        assert model.dynamics is None
    assert reason in caplog.text


class Corridor(gymnasium.Env):
    """Random actions never reach the goal, whose bonus `compiled_step` omits."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return 0, {}

    def step(self, action):
        self.position += int(action)
        return 0, action + 1000.0 * (self.position == 95), self.position == 95, False, {}

    def get_compiled_state(self):
        return [self.position]

    @staticmethod
    def compiled_step(state, action, observation, rng):
        state[0] += action[0]
        observation[0] = 0
        return action[0], state[0] == 95, False


def test_mismatch_that_only_the_trained_policy_reaches_repeats_the_run_in_python(caplog):
    env = TimeLimit(Corridor(), 100)
    assert find_dynamics_mismatch(env, find_dynamics(env)) is None
    settings = "env.max_episode_steps=100 steps=2048 gamma=0.1 ppo.learning_rate=0.01"
    result = train_run(f"env={__file__}:Corridor", *settings.split())
    assert result.scores["eval_return"] == 1095
    assert max(result.curve["return"]) == 1095
    assert caplog.text.count("in Python") == 1


def test_run_uses_dynamics_unless_it_needs_info_or_sb3():
    runs = make_run(), make_run("env.info_keys=[cost]"), make_run(engine="sb3")
    for run, expected in zip(runs, (True, False, False), strict=True):
        with open_model(run, Warehouse) as model:
            assert (model.dynamics is not None) == expected


def test_dynamics_cover_only_known_classes_and_wrappers():
    class Subclass(MountainCarEnv):
        pass

    assert find_dynamics(TimeLimit(PendulumEnv(), 5)) is not None
    assert find_dynamics(ClipReward(PendulumEnv(), -1, 0)) is None
    assert find_dynamics(PendulumEnv(render_mode="human")) is None
    assert find_dynamics(Subclass()) is None


def test_fingerprint_covers_constants_and_helpers_but_not_comments():
    def compute_fingerprint(source):
        namespace = {}
        exec(source, namespace)
        return compute_function_fingerprint(namespace["step"])

    source = (
        "import math\nG = 1.5\ndef push(x): return math.sin(x) * G\ndef step(s): return push(s) + 2"
    )
    edits = [("1.5", "1.6"), ("sin", "cos"), ("+ 2", "+ 2.5"), ("* G", "/ G")]
    fingerprints = {compute_fingerprint(source.replace(*edit)) for edit in edits}
    assert len(fingerprints | {compute_fingerprint(source)}) == 5
    assert compute_fingerprint(f"# comment\n{source}") == compute_fingerprint(source)


def test_fingerprint_covers_enum_values():
    def compute_fingerprint(value):
        namespace = {"Tile": IntEnum("Tile", {"WALL": value})}
        return compute_function_fingerprint(eval("lambda: Tile.WALL", namespace))

    assert compute_fingerprint(1) == compute_fingerprint(1) != compute_fingerprint(2)


LARGE_TABLE_SCRIPT = """
import numpy as np
from gaesweep.algorithms.compiled import simulation

PRICES = np.arange(300_000.0)

def step(state, action, observation, rng):
    return PRICES[int(action[0])], False, False

env = simulation.make_simulated_env(simulation.make_step_kernel(step), PRICES[-1:], np.zeros(1))
print(simulation.step_simulated_env(env), env.reward)
"""


def test_step_with_a_large_global_array_runs_in_a_second_process():
    for _ in range(2):
        output = subprocess.check_output([sys.executable, "-c", LARGE_TABLE_SCRIPT], text=True)
        assert output.split() == ["True", "299999.0"]


def test_documented_example_trains_compiled_and_a_mismatch_is_reported_once(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "dynamics.md").read_text()
    source = page.split("```python\n")[1].split("```")[0]
    source += (
        "\nclass Faster(Slider):\n    def step(self, action): return super().step(2 * action)\n"
        "\nclass Plain(gymnasium.Wrapper):\n    def __init__(self): super().__init__(Slider())\n"
    )
    (tmp_path / "slider.py").write_text(source)
    envs = "env=slider.py:Slider,slider.py:Faster,slider.py:Plain"
    settings = "env.max_episode_steps=50 steps=512 ppo.n_steps=128 gamma=0.9 gae_lambda=0.9 seeds=2"
    result = run_cli("run", envs, *settings.split(), "-j", 2, "--out", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    warnings = [line for line in result.stderr.splitlines() if "Python step" in line]
    assert len(warnings) == 1 and "Faster" in warnings[0]
    scores = {(row["env"], row["seed"]): row["auc"] for row in read_rows(tmp_path / "out")}
    for seed in "01":
        assert scores["slider.py:Slider", seed] == scores["slider.py:Plain", seed]
        assert scores["slider.py:Slider", seed] != scores["slider.py:Faster", seed]
