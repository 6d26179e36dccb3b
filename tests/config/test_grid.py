import re
from functools import partial

import numpy as np
import pytest
import torch
from grids import list_ids, list_values, make_cell

from gaesweep import InputError
from gaesweep.config.grid import expand_grid
from gaesweep.config.presets import list_presets
from gaesweep.config.settings import AutoSeeds


@pytest.mark.parametrize(
    ("override", "key", "expected"),
    [
        ("gae_lambda=1,1.0,0.90,0.9", "gae_lambda", ["1", "0.9"]),
        ("gae_lambda=range(0.7,1.0,0.1)", "gae_lambda", ["0.7", "0.8", "0.9"]),
        ("λ=range(0.9,0.95,0.02)", "gae_lambda", ["0.9", "0.92", "0.94"]),
        ("lambda=0.5", "gae_lambda", ["0.5"]),
        ("steps=1e6,2_000", "steps", ["1000000", "2000"]),
        ("env=glob(Inverted*)", "steps", ["200000", "50000"]),
        ("env=hopper", "env", ["Hopper-v5"]),
        ("env=FrozenLake-v1", "steps", ["100000"]),
        ("env=é/my_env.py:Slider", "env", ["my_env.py:Slider"]),
        ("env.kwargs.goal=1.5,'1.5',null,été", "env.kwargs.goal", ["1.5", '"1.5"', "none", "été"]),
        ("env.kwargs.x=None,'None'", "env.kwargs.x", ["none", '"None"']),
        ("ppo.target_kl=none,0.1", "ppo.target_kl", ["", "0.1"]),
        ("env=~/my_env.py:Slider", "env", ["my_env.py:Slider"]),
        ("+env.kwargs.a.b=1", "env.kwargs.a", ['{"b":1}']),
        ("env.wrappers=[],[ClipAction]", "env.wrappers", ["", '["gymnasium.wrappers:ClipAction"]']),
        (
            "ppo.learning_rate=3e-4,lin_3e-4,lin_0.0003",
            "ppo.learning_rate",
            ["0.0003", "lin_0.0003"],
        ),
        ("ppo.net_arch=[8],{pi:[8],vf:[8]},[]", "ppo.net_arch", ["[8]", "[]"]),
        ("ppo.activation=nn.ReLU,relu,Tanh", "ppo.activation_fn", ["relu", "tanh"]),
        ("normalize=true,false,OBS,reward", "normalize", ["true", "false", "obs", "reward"]),
        ("frame_stack=null,1,4", "frame_stack", ["", "4"]),
        ("ppo={n_steps:8},{n_steps:16,batch_size:4}", "ppo.batch_size", ["64", "4"]),
        ("env={id:hopper},{id:cartpole,max_episode_steps:9}", "steps", ["1000000", "60000"]),
        ("engine=glob(*)", "engine", ["auto", "sb3"]),
    ],
)
def test_axis_values_are_canonical_and_distinct(override, key, expected):
    assert list_values(key, "γ=0.9", override) == expected


@pytest.mark.parametrize(
    ("text", "seeds"),
    [
        ("3", [0, 1, 2]),
        ("int(2.5)", [0, 1]),
        ("[100,101]", [100, 101]),
        ("1,2,3,1", [1, 2, 3]),
        ("range(7,8)", [7]),
    ],
)
def test_seeds_are_not_an_axis(text, seeds):
    grid = expand_grid(["gamma=0.9", f"seeds={text}"])
    assert (len(grid.cells), grid.seeds, grid.auto) == (1, seeds, None)


@pytest.mark.parametrize(
    ("overrides", "auto"),
    [
        ("seeds=auto", AutoSeeds("best", 300)),
        ("seeds=auto auto.goal=range auto.max_seeds=7", AutoSeeds("range", 7)),
        ("auto.goal=range", AutoSeeds("range", 300)),
        ("seeds=3 auto.goal=range", None),
    ],
)
def test_auto_seeds_start_with_three(overrides, auto):
    grid = expand_grid(["gamma=0.9", *overrides.split()])
    assert (grid.seeds, grid.auto) == ([0, 1, 2], auto)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("gamma=0.9,1.5", "gamma must be a finite number >= 0 and <= 1, got 1.5."),
        ("gamma=0,9", "write decimals with a point"),
        ("gamma=[0.9,0.99]", "without brackets"),
        ("steps=100,000", "write 100000"),
        ("seeds=1,000", "seeds must be an integer"),
        ("gamma=nan", "gamma must be"),
        ("gamma=true", "gamma must be"),
        ("gamma=", "gamma= has no value"),
        ("gamma=0.9,", "Cannot parse gamma=0.9,"),
        ("gamma=float(a)", "could not convert string to float"),
        ("env.kwargs.shape=(3,1)", "${tuple:A,B}"),
        ("gamma 0.9", "Expected KEY=VALUE"),
        ("gama=0.9", "did you mean gamma?"),
        ("+gama=0.9", "did you mean gamma?"),
        ("n_steps=8", "did you mean ppo.n_steps?"),
        ("env.goal=8", "did you mean env.kwargs.goal?"),
        ("ppo=fast", "ppo must be a mapping"),
        ("lambda=0.9 λ=1", "gae_lambda is given twice"),
        ("ppo.net_arch=64,64", "ppo.net_arch=[64,64]"),
        ("ppo.use_sde=1", "ppo.use_sde must be a valid boolean, got 1."),
        ("normalize=both", "'obs' or 'reward', got both."),
        ("auto.goal=best,range", "auto.goal must be one value"),
        ("auto.max_seeds=2", "auto.max_seeds must be an integer >= 3"),
        ("gae_lambda=range(1,0,0.1)", "is empty"),
        ("gae_lambda=range(0,1,0)", "is empty"),
        ("gae_lambda=interval(0,1)", "use range"),
        ("env=glob(zz*)", "matches nothing"),
        ("env=my_env.py", "my_env.py:Class"),
        ("env.kwargs.a=1 env.kwargs.a.b=2", "a is set, and is not a mapping"),
        ("steps=1000.5", "steps must be an integer"),
        ("steps=???", "it must be given"),
        ("seeds=0", "seeds must be auto, a count"),
        ("seeds=[-1]", "seeds must be"),
        ("sweep=nope", "sweep must be one of"),
        ("~gamma", "Cannot delete gamma"),
        ("ppo.batch_size=1", "ppo.normalize_advantage=false"),
        ("seeds=1e9", "the limit is 100,000 runs"),
        ("gamma=range(0,1,1e-12)", "the limit is 100,000 runs"),
        ("gamma=range(0,1,0.001) gae_lambda=range(0,1,0.001)", "makes 5,000,000 runs"),
        ("a=range(1000) b=range(1000) env.kwargs.x=${a}${b}", "the limit is 100,000 runs"),
        ("hydra/launcher=submitit_slurm", "--scheduler"),
        ("hydra.launcher.n_jobs=4", "-j N"),
        ("hydra.job.chdir=true", "--out DIR"),
    ],
)
def test_invalid_override_raises_one_line(overrides, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        expand_grid(overrides.split())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("as_mapping", [False, True])
def test_setting_length_is_limited_to_csv_field_size(as_mapping):
    def expand_with_text(length):
        settings = {"env.kwargs.text": "x" * length}
        return expand_grid(settings if as_mapping else ["env.kwargs.text=" + "x" * length])

    assert len(expand_with_text(131_072).cells[0].columns["env.kwargs.text"]) == 131_072
    with pytest.raises(InputError, match="text must be at most 131,072 characters"):
        expand_with_text(131_073)


def test_default_grid_applies_until_gamma_or_lambda_is_given():
    assert len(expand_grid([]).cells) == len(expand_grid(["env=CartPole-v1"]).cells) > 6
    grid = expand_grid(["gae_lambda=0.5"])
    assert [(cell.gamma, cell.value_lambda) for cell in grid.cells] == [(0.99, None)]
    assert grid.seeds == [0, 1, 2, 3, 4]


def test_precedence_is_overrides_then_sweep_then_environment():
    assert set(list_values("steps", "sweep=lambda", "env=Hopper-v5")) == {"1000000"}
    assert list_values("gamma", "sweep=quick", "λ=1") == ["0.9", "0.99"]
    assert list_values("steps", "sweep=lambda", "env=hopper", "steps=99", "λ=1") == ["99"]


@pytest.mark.parametrize("sweep", list_presets("sweep"))
def test_sweep_preset_expands(sweep):
    assert len(expand_grid([f"sweep={sweep}"]).cells) > 1


def test_hydra_keys_with_a_meaning_are_accepted():
    hydra = ["-m", "--multirun", "hydra.mode=MULTIRUN", "hydra/job_logging=disabled"]
    grid = expand_grid([*hydra, "hydra.sweeper.params.γ=0.5,1", "hydra.sweep.dir=out/${steps}"])
    assert [cell.gamma for cell in grid.cells] == [0.5, 1]
    assert (grid.overrides, str(grid.output_directory)) == (["gamma=0.5,1"], "out/100000")


def test_mapping_gives_the_cells_of_its_overrides():
    settings = {
        "env": {"id": "cartpole", "kwargs": {"code": "007", "text": "a, b", "size": (3, 1)}},
        "env.kwargs.goal": "choice(1,2)",
        "env.kwargs.weights": np.array([0.5, 1]),
        "γ": np.arange(0.8, 0.89, 0.05),
        "lambda": "range(0.8,1,0.1)",
        "seeds": range(3, 5),
        "ppo": {"net_arch": [8, 8], "activation_fn": torch.nn.ReLU, "n_epochs": np.int64(2)},
    }
    overrides = [
        *("env=CartPole-v1", "env.kwargs={code:'007',text:'a, b',size:${tuple:3,1}}"),
        *("env.kwargs.goal=1,2", "env.kwargs.weights=[0.5,1]", "gamma=0.8,0.85", "λ=0.8,0.9"),
        *("seeds=3,4", "ppo={net_arch:[8,8],activation_fn:relu,n_epochs:2}"),
    ]
    grid = expand_grid(settings)
    assert len(grid.cells) == 8
    assert list_ids(grid) == list_ids(expand_grid(overrides))
    assert list_ids(grid) == list_ids(expand_grid(grid.overrides))


class Maze:
    pass


def test_mapping_names_each_class_and_factory():
    envs = [Maze, partial(Maze), lambda: Maze(), lambda: Maze(), "CartPole-v1"]
    wrapper = {"_target_": Maze, "scale": 2}
    grid = expand_grid({"env": envs, "env.wrappers": [wrapper], "gamma": 0.9})
    assert [grid.objects.get(cell.env.id, cell.env.id) for cell in grid.cells] == envs
    assert len({cell.id for cell in grid.cells}) == 5
    assert grid.cells[0].env.wrappers == [{"_target_": f"{__name__}:Maze", "scale": 2}]


@pytest.mark.parametrize(
    "settings",
    [{"env": Maze()}, {"env.kwargs.x": Maze}, {"ppo.learning_rate": abs}, {"gamma": {0.9}}],
)
def test_mapping_rejects_values_that_cannot_be_stored(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} cannot be of type"):
        expand_grid(settings)


def test_new_keys_stay_out_of_the_id_at_their_defaults():
    same = make_cell("frame_stack=1", "env.info_keys=cost", "env.data_files=a.txt,b.txt")
    assert (same.env.info_keys, same.env.data_files) == (["cost"], ["a.txt", "b.txt"])
    assert same.id == make_cell().id != make_cell("frame_stack=2").id
