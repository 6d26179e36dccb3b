"""An RL Zoo entry's policy, checked against the environment's observations."""

import pytest
from sweeping import use_inline_workers
from user_projects import write_env, write_files

import gaesweep
from gaesweep import InputError

CAMERA = """
    class Task(Base):
        def __init__(self, size, is_dict=False):
            image = spaces.Box(0, 255, (size, size, 1), np.uint8)
            self.observation_space = spaces.Dict(image=image) if is_dict else image
            self.observation = self.observation_space.sample()
        def get_observation(self):
            return self.observation
"""


@pytest.fixture
def run_sweep(project, monkeypatch):
    use_inline_workers(monkeypatch)
    write_env(CAMERA)

    def run_entry(policy, kwargs, *overrides):
        entry = f"policy: {policy}, n_timesteps: 64, n_steps: 64, n_epochs: 1"
        write_files({"ppo.yml": f"default: {{{entry}}}"})
        settings = ["zoo=ppo.yml", "env=task.py:Task", f"env.kwargs={{{kwargs}}}", "engine=sb3"]
        return gaesweep.run([*settings, "λ=0.9", "seeds=1", *overrides], out="sweep", report=False)

    return run_entry


@pytest.mark.parametrize(
    ("policy", "kwargs", "selected"),
    [
        ("MlpPolicy", "size:36", "CnnPolicy"),
        ("MlpPolicy", "size:36,is_dict:true", "MultiInputPolicy"),
        ("CnnPolicy", "size:35", "MlpPolicy"),
    ],
)
def test_zoo_policy_with_another_network_is_refused(run_sweep, project, policy, kwargs, selected):
    with pytest.raises(InputError, match=f"has policy: {policy}.*Set policy: {selected}"):
        run_sweep(policy, kwargs)
    assert not (project / "sweep").exists()


@pytest.mark.parametrize(
    ("arguments", "net_arch"),
    [
        (["CnnPolicy", "size:36"], "[]"),
        (["MlpPolicy", "size:36", "env.wrappers=[FlattenObservation]", "normalize=obs"], "[64,64]"),
        (["MlpPolicy", "size:4,is_dict:true"], "[64,64]"),
    ],
)
def test_zoo_policy_with_the_same_network_trains(run_sweep, arguments, net_arch):
    [run] = run_sweep(*arguments).runs.to_dict("records")
    assert (run["status"], run["ppo.net_arch"]) == ("done", net_arch)
