import logging
import re
from collections import OrderedDict

import pytest
import torch
import yaml
from grids import list_ids, make_cell

from gaesweep import InputError
from gaesweep.config.grid import expand_grid
from gaesweep.config.zoo import convert_zoo_entry, read_zoo_yaml

ENTRIES = """\
default:
  n_timesteps: !!float 7e3
  policy: MlpPolicy
atari:
  n_timesteps: 900
  policy: CnnPolicy
  frame_stack: 3
  env_wrapper: [stable_baselines3.common.atari_wrappers.AtariWrapper]
Pendulum-v1: &shared
  n_timesteps: !!float 5e4
  policy: 'MlpPolicy'
  n_envs: 2
  gamma: 0.93
  gae_lambda: 0.85
  learning_rate: lin_2e-3
  clip_range_vf: -1
  use_sde: True
  normalize: "{'norm_obs': False, 'norm_reward': True, 'clip_obs': 10}"
  policy_kwargs: "dict(log_std_init=-1.5,
                       activation_fn=nn.GELU, use_expln=False,
                       net_arch=dict(pi=[16] * 2, vf=[32]),
                       )"
Swimmer-v4:
  <<: *shared
  normalize: true
  policy_kwargs: {net_arch: [{pi: [4]}]}
  env_kwargs: {reset_noise_scale: 0.2, max_episode_steps: 70}
  monitor_kwargs: dict(info_keywords=("x_position",))
  env_wrapper:
    - gymnasium.wrappers.ClipAction
    - gymnasium.wrappers.ClipReward: {max_reward: 1}
MiniGrid-Empty-5x5-v0:
  n_timesteps: 800
  env_wrapper: minigrid.wrappers.FlatObsWrapper
  normalize: {norm_reward: false}
"""
SHARED = "steps=5e4 n_envs=2 gamma=0.93 λ=0.85 ppo.learning_rate=lin_0.002 ppo.use_sde=true"


@pytest.fixture
def zoo_file(tmp_path):
    (tmp_path / "ppo.yml").write_text(ENTRIES)
    return tmp_path / "ppo.yml"


@pytest.mark.parametrize(
    ("env", "overrides"),
    [
        (
            "Pendulum-v1",
            f"{SHARED} normalize=reward ppo.log_std_init=-1.5 ppo.activation_fn=gelu "
            "ppo.net_arch={pi:[16,16],vf:[32]}",
        ),
        (
            "Swimmer-v4",
            f"env=Swimmer-v4 {SHARED} ppo.net_arch={{pi:[4],vf:[]}} env.max_episode_steps=70 "
            "env.kwargs.reset_noise_scale=0.2 env.info_keys=x_position "
            "env.wrappers=[ClipAction,{ClipReward:{max_reward:1}}]",
        ),
        (
            "MiniGrid-Empty-5x5-v0",
            "env=minigrid:MiniGrid-Empty-5x5-v0 steps=800 normalize=obs "
            "env.wrappers=minigrid.wrappers:FlatObsWrapper",
        ),
        (
            "ALE/Pong-v5",
            "env=ale_py:ALE/Pong-v5 steps=900 normalize=false frame_stack=3 "
            "env.wrappers=stable_baselines3.common.atari_wrappers:AtariWrapper",
        ),
        ("hopper", "env=Hopper-v5 steps=7000 normalize=false"),
        ("PendulumNoVel-v1", "env=rl_zoo3.import_envs:PendulumNoVel-v1 steps=7000 normalize=false"),
    ],
)
def test_entry_gives_the_cell_of_its_overrides(zoo_file, env, overrides):
    assert make_cell(f"zoo={zoo_file}", f"env={env}") == make_cell(*overrides.split())


def test_axes_and_overrides_go_over_each_environments_entry(zoo_file):
    grid = expand_grid([f"zoo={zoo_file}", "env=Pendulum-v1,ant", "sweep=lambda", "n_envs=3"])
    assert {(c.env.id, c.gamma, c.steps, c.n_envs) for c in grid.cells} == {
        ("Pendulum-v1", 0.93, 50_000, 3),
        ("Ant-v5", 0.99, 7000, 3),
    }
    assert len(grid.cells) == 2 * len(expand_grid(["sweep=lambda"]).cells)
    assert list_ids(expand_grid(grid.overrides)) == list_ids(grid)


def test_fallback_names_the_closest_entry(zoo_file, caplog):
    with caplog.at_level(logging.WARNING):
        assert make_cell(f"zoo={zoo_file}", "env=Swimmer-v5").steps == 7000
    assert f"{zoo_file}:Swimmer-v4" in caplog.text
    cell = make_cell(f"zoo={zoo_file}:Swimmer-v4", "env=Swimmer-v5")
    assert (cell.env.id, cell.steps) == ("Swimmer-v5", 50_000)
    assert make_cell(f"zoo={zoo_file}:Swimmer-v4").env.id == "Swimmer-v4"


def test_config_of_a_log_directory_is_read_without_importing(tmp_path):
    policy_kwargs = {"activation_fn": torch.nn.LeakyReLU, "net_arch": (8, 4)}
    entry = OrderedDict(n_timesteps=600.0, policy_kwargs=policy_kwargs, callback=[print])
    (tmp_path / "config.yml").write_text(yaml.dump(entry))
    converted = convert_zoo_entry(read_zoo_yaml(tmp_path / "config.yml"))
    assert converted.unsupported == {"callback": ["builtins.print"]}
    expected = {"steps": 600, "ppo.activation_fn": "leaky_relu", "ppo.net_arch": [8, 4]}
    assert converted.settings == {"normalize": False, **expected}
    del entry["callback"]
    (tmp_path / "config.yml").write_text(yaml.dump(entry))
    assert make_cell(f"zoo={tmp_path / 'config.yml'}", "env=CartPole-v1").ppo.net_arch == [8, 4]


def test_config_of_a_log_directory_takes_its_arguments(tmp_path):
    (tmp_path / "config.yml").write_text(yaml.dump(OrderedDict(n_timesteps=600.0, n_envs=2)))
    zoo = f"zoo={tmp_path / 'config.yml'}"
    with pytest.raises(InputError, match=r"config\.yml does not name its environment"):
        make_cell(zoo)
    arguments = OrderedDict(env="CartPole-v1", n_timesteps=900, hyperparams={"n_envs": 3})
    arguments["env_kwargs"] = {"sutton_barto_reward": True}
    (tmp_path / "args.yml").write_text(yaml.dump(arguments))
    expected = "env=CartPole-v1 steps=900 n_envs=3 env.kwargs.sutton_barto_reward=true"
    assert make_cell(zoo) == make_cell(*expected.split(), "normalize=false")
    assert make_cell(zoo, "env=CartPole-v0").n_envs == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Pendulum-v1: {policy_kwargs: \"open('marker', 'w')\"}", "Cannot parse policy_kwargs"),
        ("Pendulum-v1: {policy_kwargs: 'dict(net_arch=[8] * 10**9)'}", "Cannot parse policy_kw"),
        ("Pendulum-v1: {policy_kwargs: 'dict(use_expln=True)'}", "of policy_kwargs.use_expln"),
        ("Pendulum-v1: {policy_kwargs: 'dict(activation_fn=nn.Mish)'}", "activation_fn must be"),
        ("Pendulum-v1: {normalize: 'dict(clip_obs=5)'}", "of normalize.clip_obs"),
        ("Pendulum-v1: {policy: MlpLstmPolicy, tau: 1}", "no equivalent of policy, tau"),
        ("Pendulum-v1: {gamma: 2}", "entry Pendulum-v1: gamma must be"),
        ("Pendulum-v1: 3", "expected a mapping"),
        ("A-v0: {}\nB-v0: {}", "has no entry Pendulum-v1"),
        ("Pendulum-v1: [", "line 2"),
        ("", "expected a mapping"),
    ],
)
def test_invalid_file_is_named_with_the_cause(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ppo.yml").write_text(text)
    with pytest.raises(InputError, match=f"^--zoo ppo.yml.*{re.escape(message)}"):
        expand_grid(["zoo=ppo.yml"])
    assert [path.name for path in tmp_path.iterdir()] == ["ppo.yml"]
