import numpy as np
import pytest
from user_projects import make_config, resolve_source, write_env

from gaesweep import InputError
from gaesweep.config.presets import list_presets
from gaesweep.envs.building import make_env
from gaesweep.envs.importing import use_source_snapshot
from gaesweep.envs.probe import compute_step_digests, play_random_episode, probe_env
from gaesweep.envs.snapshot import create_snapshot
from gaesweep.envs.wrapper_stack import list_wrappers


@pytest.fixture(autouse=True)
def task_file(project):
    write_env("""
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from decimal import Decimal

        class Priced(Base):
            def __init__(self, price: Decimal | None = None): pass
        class OldApi(Base):
            def step(self, action): return super().step(action)[:4]
        class TooLong(Base):
            def get_observation(self): return (0.0, 0.0)
        class Empty(Base):
            def get_observation(self): return None
        class Fractional(Base):
            observation_space = spaces.MultiDiscrete([3])
            def get_observation(self): return np.float32([0.5])
        class Masked(Base):
            def action_masks(self): return [True, False]

        class SingleConnection(Base):
            def __init__(self):
                os.mkdir("connection")
            def close(self):
                os.rmdir("connection")
            def compute_reward(self, action): return np.random.default_rng().random()

        class Unseeded(Base):
            def __init__(self, generator):
                if generator == "legacy":
                    self.np_random = np.random.RandomState()
                self.alias = self.np_random if generator != "own" else np.random.default_rng()
                self.generator = generator
            def reset(self, *, seed=None, options=None):
                return super().reset()
            def compute_reward(self, action):
                if self.generator == "space":
                    return float(self.observation_space.sample()[0])
                return self.alias.random()

        def make_pendulum():
            return gymnasium.make("Pendulum-v1")
        gymnasium.register("WrappedPendulum-v0", entry_point=make_pendulum)
    """)


def run_probe(*overrides):
    config = make_config(*overrides)
    return probe_env(config, create_snapshot(config.targets))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env=nowhere.py:Base"], "no file nowhere.py"),
        (["env=nowhere:Base"], "no module nowhere"),
        (["env=CartPol-v1"], "did you mean CartPole-v1"),
        (["env=task.py:Pricd"], "did you mean Priced"),
        (["env=task.py:Priced", "env.kwargs.prize=1"], "'prize'; it takes price"),
        (["env.wrappers=[ClipActon]"], "did you mean ClipAction"),
        (["env=task.py:OldApi"], "step must return"),
        (["env=task.py:TooLong"], "an observation has shape"),
        (["env=task.py:Empty"], "must hold numbers, not None"),
        (["env=task.py:Fractional"], "has fractions"),
        (["env=Blackjack-v1"], "FlattenObservation"),
        (["env=task.py:Base", "env.data_files=[absent.csv]"], "no file matches absent.csv"),
    ],
)
def test_probe_error_names_fix(overrides, message):
    with pytest.raises(InputError, match=message):
        run_probe(*overrides)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", list_presets("env"))
def test_preset_needs_no_adapter(name, project):
    if name.endswith("-v3"):
        pytest.importorskip("Box2D")
    source = resolve_source(config := make_config(f"env={name}"))
    assert source.id is None
    with make_env(config, source) as env:
        assert [type(wrapper).__name__ for wrapper in list_wrappers(env)] == ["TimeLimit"]
    simulator = {"-v5": {"mujoco"}, "-v3": {"box2d-py"}}.get(name[-3:], set())
    assert set(probe_env(config, source).versions) == {"gymnasium", *simulator}
    assert not (project / "MUJOCO_LOG.TXT").exists()


@pytest.mark.parametrize(("limit", "expected"), [("null", 200), (400, 400), (50, 50)])
def test_time_limit_replaces_that_of_registered_factory(limit, expected):
    config = make_config("env=task.py:WrappedPendulum-v0", f"env.max_episode_steps={limit}")
    source = resolve_source(config)
    with use_source_snapshot(source), make_env(config, source) as env:
        env.reset(seed=0)
        truncations = [env.step(np.float32([0]))[3] for _ in range(expected)]
    assert truncations == [False] * (expected - 1) + [True]
    assert probe_env(config, source).time_limit == expected


def test_probe_accepts_deferred_annotation():
    assert run_probe("env=task.py:Priced", "env.kwargs.price=2").is_repeatable


def test_probe_detects_action_masks():
    assert run_probe("env=task.py:Masked", "env.max_episode_steps=5").has_action_masks
    assert not run_probe("env=task.py:Base").has_action_masks


def test_checks_hold_one_instance_at_a_time():
    source = resolve_source(config := make_config("env=task.py:SingleConnection"))
    assert play_random_episode(config, source)
    assert compute_step_digests(config, source) != compute_step_digests(config, source)


@pytest.mark.parametrize(
    ("generator", "is_seedable"),
    [("alias", True), ("legacy", True), ("space", True), ("own", False)],
)
def test_reset_that_ignores_seed_is_seeded(generator, is_seedable):
    config = make_config("env=task.py:Unseeded", f"env.kwargs.generator={generator}")
    source, rewards = resolve_source(config), []
    for seed in (1, 1, 2):
        with use_source_snapshot(source), make_env(config, source) as env:
            env.reset(seed=seed)
            rewards.append(env.step(0)[1])
    assert (rewards[0] == rewards[1]) == is_seedable
    assert rewards[1] != rewards[2]
    if generator == "alias":
        assert rewards[0] == np.random.default_rng(1).random()


def test_episode_check_validates_info_keys():
    source = resolve_source(config := make_config("env=task.py:Base", "env.info_keys=[cost]"))
    assert play_random_episode(config, source)
    with pytest.raises(InputError, match="has no 'cots'; it has 'cost'"):
        play_random_episode(make_config("env=task.py:Base", "env.info_keys=[cots]"), source)


def test_random_episode_ends_in_deterministic_maze():
    config = make_config("env=CliffWalking-v1")
    assert play_random_episode(config, create_snapshot(config.targets))
