"""Whatever passes the probe trains, and the environment gets and gives what it declares."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from in_process import ENGINES, make_run
from stable_baselines3 import PPO
from user_projects import make_config, resolve_run, resolve_source, write_env

from gaesweep.envs.building import make_env
from gaesweep.envs.importing import use_source_snapshot
from gaesweep.envs.space_adapter import SpaceAdapter, adapt_actions, adapt_observations
from gaesweep.training.trainer import train

pytestmark = pytest.mark.usefixtures("project")

BOX, DISCRETE = "spaces.Box(-1, 1, (2,))", "spaces.Discrete(2)"
IMAGE = "spaces.Box(0, 255, {}, np.uint8)".format
SPACES = [
    ("spaces.MultiDiscrete([[2, 3], [4, 5]])", "spaces.MultiDiscrete([[2, 3], [4, 5]])"),
    ("spaces.MultiBinary([2, 3])", "spaces.MultiBinary([2, 3])"),
    ("spaces.MultiBinary([3])", "spaces.MultiBinary([3])"),
    ("spaces.Discrete(3, start=-1)", "spaces.Discrete(3, start=5)"),
    ("spaces.MultiDiscrete([2, 3], start=[1, -4])", "spaces.MultiDiscrete([2, 3], start=[1, -4])"),
    ("spaces.Box(-1, 1, ())", "spaces.Box(-1, 1, ())"),
    ("spaces.Box(0, 1, (2,), np.bool_)", "spaces.Box(-3, 3, (2, 2), np.int8)"),
    ("spaces.Box(0, 1, (2,), np.float16)", "spaces.Box(-1, 1, (2,), np.float16)"),
    (f"spaces.Dict(a=spaces.Box(0, 1, ()), b={IMAGE('(7, 7, 3)')})", DISCRETE),
    (f"spaces.Dict([(k, {BOX}) for k in ('a.b', 'key_a_b', 'type', 'values', '', 3)])", BOX),
    ("spaces.Dict(a=spaces.MultiDiscrete([[2, 3]]), b=spaces.MultiBinary([2, 2]))", DISCRETE),
    (f"spaces.Dict(a={IMAGE('(40, 3, 40)')})", DISCRETE),
]


def write_sampler(observations, actions, observation="self.observation_space.sample()"):
    write_env(f"""
        class Task(Base):
            observation_space, action_space = {observations}, {actions}
            def get_observation(self):
                return {observation}
            def compute_reward(self, action):
                assert np.shape(action) == self.action_space.shape
                assert self.action_space.contains(np.asarray(action, self.action_space.dtype))
                return float(np.sum(action))
    """)


def train_task(*overrides, engine):
    run = make_run("env=task.py:Task", "steps=64", "ppo.n_steps=32", *overrides, engine=engine)
    return train(*resolve_run(run), {})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("observations", "actions"), SPACES)
def test_awkward_spaces_train(observations, actions, engine):
    write_sampler(observations, actions)
    assert train_task("ppo.batch_size=32", engine=engine).status == "done"


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("space", "observation"),
    [
        (BOX, "np.zeros((2, 1))"),
        (BOX, "[0.0, 1]"),
        (DISCRETE, "np.array([1])"),
        (DISCRETE, "1.0"),
        (f"spaces.Dict(a={BOX})", "{'a': (0, 0), 'note': 'text'}"),
    ],
)
def test_misshapen_observations_train(space, observation, engine):
    write_sampler(space, DISCRETE, observation)
    result = train_task("ppo.batch_size=32", "env.max_episode_steps=5", engine=engine)
    assert result.status == "done"


@pytest.mark.parametrize("engine", ENGINES)
def test_mislabelled_dtype_trains_as_correct_label(engine):
    results = []
    for dtype in ("np.int32", "np.float32"):
        observation = "self.np_random.uniform(-1, 1, 2).astype(np.float32)"
        write_sampler(f"spaces.Box(-1, 1, (2,), {dtype})", BOX, observation)
        results.append(train_task("ppo.batch_size=32", "normalize=false", engine=engine))
    assert results[0].curve == results[1].curve


def test_frame_stack_wrapper_gets_copies_of_reused_array():
    write_env("""
        class Task(Base):
            state = np.zeros(1, np.float32)
            def get_observation(self):
                self.state[0] = self.step_count
                return self.state
    """)
    wrappers = "env.wrappers=[{_target_:FrameStackObservation,stack_size:3}]"
    source = resolve_source(config := make_config("env=task.py:Task", wrappers))
    with use_source_snapshot(source), make_env(config, source) as env:
        env.reset()
        env.step(0)
        assert env.step(0)[0].ravel().tolist() == [0, 1, 2]


def test_integer_actions_are_rounded():
    space, convert = adapt_actions(spaces.Box(-2, 2, (4,), np.int32))
    assert space == spaces.Box(-2, 2, (4,), np.float32)
    action = convert(np.float32([-1.6, -0.4, 0.9, 2]))
    assert (action.dtype, action.tolist()) == (np.int32, [-2, 0, 1, 2])


def test_observations_are_shifted_flattened_and_renamed():
    grid = spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[1, 1], [-2, 0]])
    image = spaces.Box(0, 255, (2, 1, 1), np.uint8)
    space, convert = adapt_observations(spaces.Dict({"a.b": grid, "image": image}))
    observation = convert({"a.b": [[2, 1], [1, 4]], "image": np.uint8([[[255]], [[51]]])})
    assert observation in space
    assert observation["key_a_b"].tolist() == [1, 0, 3, 4]
    assert observation["image"] == pytest.approx([1, 0.2])


def test_renamed_keys_cover_module_dict_attributes():
    keys = dir(torch.nn.ModuleDict())
    adapted = adapt_observations(spaces.Dict({key: spaces.Discrete(2) for key in keys})).space
    assert len(torch.nn.ModuleDict({key: torch.nn.Flatten() for key in adapted})) == len(keys)


def test_adapted_policy_runs_in_stock_sb3(project):
    write_sampler(*SPACES[0])
    (project / "model.zip").write_bytes(
        train_task("ppo.batch_size=32", "normalize=false", engine="sb3").model
    )
    namespace = {}
    exec((project / "task.py").read_text(), namespace)
    env = SpaceAdapter(gymnasium.wrappers.TimeLimit(namespace["Task"](), 5))
    action, _ = PPO.load("model.zip", env=env).predict(env.reset()[0])
    assert env.step(action)[1] == action.sum()
