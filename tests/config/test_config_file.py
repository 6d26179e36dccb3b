import pytest
from grids import list_ids, list_values, make_cell
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from gaesweep import InputError
from gaesweep.config.grid import expand_grid

CONFIG = """\
# Étude
env:
  id: my_env.py:Slider
  max_episode_steps: 60
  kwargs:
    goal: 1,  2.5
    code: "007"
    shape: [2, 3]
    noisy: no
  wrappers:
    - ClipAction
    - my_env.py:Bonus: {amount: 1e-2}
γ: [0.9, 0.99]
lambda: range(0.8,1,0.1)
seeds: [7, 8]
steps: 1e4
ppo:
  learning_rate: 1e-3
  net_arch: [32, 32]
"""
ALIAS_LEVELS = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)).encode()
OVERRIDES = [
    "env=my_env.py:Slider",
    "env.max_episode_steps=60",
    "env.kwargs={code:'007',shape:[2,3],noisy:false}",
    "env.kwargs.goal=1,2.5",
    "env.wrappers=[ClipAction,{_target_:my_env.py:Bonus,amount:0.01}]",
    *("gamma=0.9,0.99", "gae_lambda=0.8,0.9", "seeds=7,8", "steps=10000"),
    *("ppo.learning_rate=0.001", "ppo.net_arch=[32,32]"),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_file_gives_the_cells_of_its_overrides(tmp_path, encoding, newline):
    (tmp_path / "a.yaml").write_text(CONFIG, encoding, newline=newline)
    grid = expand_grid([], tmp_path / "a.yaml")
    assert len(grid.cells) == 8
    assert (
        list_ids(grid) == list_ids(expand_grid(OVERRIDES)) == list_ids(expand_grid(grid.overrides))
    )


def test_environment_is_found_in_the_directory_of_the_file(tmp_path):
    (tmp_path / "a.yaml").write_text(CONFIG)
    (tmp_path / "my_env.py").touch()
    cells = expand_grid(["gamma=0.5"], tmp_path / "a.yaml").cells
    assert {cell.gamma for cell in cells} == {0.5}
    assert cells[0].env.targets[::2] == tuple(
        f"{tmp_path}/my_env.py:{n}" for n in ("Slider", "Bonus")
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"gama: 0.9", "did you mean gamma"),
        (b"gamma: 0.9\ngamma: 0.99", "given twice"),
        (b"gamma: 0,9", "decimals with a point"),
        (b"gamma:", "gamma must be"),
        (b"gamma: []", "gamma must be"),
        (b"gamma=0.9", "key: value"),
        (b"ppo:\n\tn_steps: 8", "line 2"),
        (b"# \xe9tude\ngamma: 0.9", "save it as UTF-8"),
        (b"env.kwargs.x: &a [*a]", "contains itself"),
        (b"env.kwargs:\n  reward:\n    weight: 1, 2", "Give it a dotted key"),
        (b"gamma: !!python/name:os.system", "line 1"),
        (b"defaults: [absent]", "absent.yaml, which does not exist"),
        (b"defaults: [a]", "or a cycle"),
        (b"defaults: base", "defaults must be a list"),
        (b"defaults: [{override hydra/sweeper: optuna}]", "seeds=auto"),
        (b"hydra: {launcher: {n_jobs: 2}}", "-j N"),
        (b"a0: &a0 [x, x]\n" + ALIAS_LEVELS, "aliases expand"),
    ],
)
def test_invalid_file_is_named_with_the_cause(tmp_path, content, message):
    (tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises(InputError, match=f"a.yaml.*{message}"):
        expand_grid([], tmp_path / "a.yaml")


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    return directory / "main.yaml"


def test_yaml_merge_keys_and_tuples_are_read(tmp_path):
    text = "env.kwargs:\n  a: &a {x: 1, y: 2}\n  b: {<<: *a, y: 3, on: !!python/tuple [1, [2]]}"
    cell = make_cell(config=write_files(tmp_path, {"main.yaml": text}))
    assert cell.env.kwargs == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3, "on": (1, [2])}}


HYDRA_FILES = {
    "base.yaml": "gamma: 0.5\nsteps: 600\nenv: {id: A-v0, kwargs: {a: 1, nested: {x: 1, y: 2}}}",
    "ppo/small.yaml": "n_steps: 16\nbatch_size: ${.n_steps}",
    "ppo/large.yaml": "defaults: [small]\nn_steps: 512",
    "experiment/long.yaml": "# @package _global_\nsteps: 900\nenv: {kwargs: {nested: {y: 3}}}",
    "arguments/b.yaml": "b: ${gamma}",
}


@pytest.mark.parametrize(
    ("defaults", "overrides"),
    [
        ("[base, {ppo: small}, _self_]", []),
        ("[_self_, base, {ppo: large}]", []),
        ("[base, {ppo: small}, {experiment: long}, {optional absent: x}, _self_]", []),
        ("[base, {ppo: small}, {arguments@env.kwargs: b}, _self_]", ["gamma=0.25"]),
        ("[base, {ppo: small}, _self_, {experiment: null}]", ["ppo=large", "experiment=long"]),
        ("[base, {ppo: small}, _self_, {override ppo: large}]", []),
        ("[base, ppo/large, _self_, {override hydra/job_logging: disabled}]", []),
        ("[base, {ppo: small}, _self_]", ["env.kwargs={nested:{x:7}}", "~env.kwargs.a"]),
        ("[base, {ppo: small}, _self_]", ["env.kwargs.nested=null", "++env.kwargs.c=[1]"]),
    ],
)
def test_defaults_list_composes_as_in_hydra(tmp_path, defaults, overrides):
    config = write_files(tmp_path, {**HYDRA_FILES, "main.yaml": f"defaults: {defaults}\ngamma: 1"})
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        expected = OmegaConf.to_container(compose("main", overrides), resolve=True)
    grid = expand_grid(overrides, config)
    [cell] = grid.cells
    assert expected == {
        "gamma": cell.gamma,
        "steps": cell.steps,
        "env": {"id": cell.env.id, "kwargs": cell.env.kwargs},
        "ppo": {"n_steps": cell.ppo.n_steps, "batch_size": cell.ppo.batch_size},
    }
    assert list_ids(expand_grid(grid.overrides)) == list_ids(grid)


def test_defaults_list_selects_presets(tmp_path):
    config = write_files(tmp_path, {"main.yaml": "defaults: [{env: hopper}, {sweep: lambda}]"})
    assert list_ids(expand_grid([], config)) == list_ids(
        expand_grid(["env=hopper", "sweep=lambda"])
    )
    assert set(list_values("env", "env=ant,swimmer", config=config)) == {"Ant-v5", "Swimmer-v5"}


def test_hydra_sweeper_params_are_axes(tmp_path):
    text = """\
gamma: 0.5
steps: ???
hydra:
  mode: MULTIRUN
  sweep: {dir: "out/${now:%Y}", subdir: "${hydra.job.num}"}
  sweeper:
    params:
      gamma: 0.9,0.99
      +env.kwargs.g: range(1,3)
"""
    config = write_files(tmp_path, {"main.yaml": text})
    assert list_values("gamma", "steps=99", config=config) == ["0.9", "0.99"] * 2
    with pytest.raises(InputError, match=r"main\.yaml: steps is"):
        expand_grid([], config)
