import os
import re
import subprocess
import sys
from urllib.parse import quote

import pytest
import yaml
from grids import list_ids, make_cell
from omegaconf import OmegaConf

from gaesweep import InputError
from gaesweep.config.grid import expand_grid
from gaesweep.config.internals import use_resolvers
from gaesweep.config.settings import Cell

SECRET = "sk-live/9f'8e\\7d6c"


def reload_cell(cell):
    return Cell.from_dict(yaml.safe_load(yaml.safe_dump(cell.to_dict())))


def get_stored_text(grid):
    cells = [(c.to_dict(), c.columns, c.env.key, str(c.env)) for c in grid.cells]
    return yaml.safe_dump([grid.overrides, cells], width=10**6)


@pytest.mark.parametrize(
    ("variable", "expected"), [(None, False), ("false", False), ("true", True)]
)
def test_environment_variable_is_decoded(tmp_path, monkeypatch, variable, expected):
    if variable:
        monkeypatch.setenv("SLIPPERY", variable)
    expression = "${oc.decode:${oc.env:SLIPPERY,false}}"
    (tmp_path / "a.yaml").write_text(f"env:\n  kwargs:\n    is_slippery: {expression}\n")
    from_file = make_cell(config=tmp_path / "a.yaml")
    assert from_file.env.kwargs["is_slippery"] is expected
    assert from_file.id == make_cell(f"env.kwargs.is_slippery={expression}").id


@pytest.mark.parametrize(
    "expression",
    [
        *("${gamma}", "g${gamma}-${ppo.n_steps}", "${env.kwargs.sizes.1}", "${.sizes}"),
        *("${oc.select:absent,7}", "${oc.decode:'[1,{a:${gamma}}]'}", r"\${gamma}"),
        *("${oc.env:GAESWEEP_ABSENT,null}", "${oc.create:{a:1}}", "${oc.dict.keys:auto}"),
    ],
)
def test_interpolation_matches_omegaconf(expression):
    settings = {
        "gamma": 0.5,
        "ppo": {"n_steps": 16},
        "auto": {"goal": "best", "max_seeds": 100},
        "env": {"kwargs": {"sizes": [3, 4], "x": expression}},
    }
    expected = OmegaConf.to_container(OmegaConf.create(settings), resolve=True)["env"]["kwargs"]
    assert expand_grid(settings).cells[0].env.kwargs == expected
    overrides = ["gamma=0.5", "ppo.n_steps=16", "env.kwargs.sizes=[3,4]"]
    assert make_cell(*overrides, f"env.kwargs.x={expression}").env.kwargs == expected


def test_reference_follows_an_axis():
    wrappers = "env.wrappers=[{_target_:NormalizeReward,gamma:${γ}}]"
    grid = expand_grid(["gamma=0.9,1", "λ=0,0.5", "value_lambda=${gae_lambda},0.5", wrappers])
    assert [(c.env.wrappers[0]["gamma"], c.gae_lambda, c.value_lambda) for c in grid.cells] == [
        (gamma, *lambdas) for gamma in (0.9, 1) for lambdas in ((0, 0), (0, 0.5), (0.5, 0.5))
    ]
    assert (
        grid.cells[0].id
        == expand_grid(["gamma=0.9", "λ=0", "value_lambda=0", wrappers.replace("${γ}", "0.9")])
        .cells[0]
        .id
    )


def test_variable_links_settings(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "size: 32, 64\ntask: hopper\nwidths: [8, 8]\nenv: ${task}\ngamma: 0.9\n"
        "ppo:\n  n_steps: ${size}\n  batch_size: ${size}\n  net_arch: ${widths}\n"
    )
    grid = expand_grid([], tmp_path / "a.yaml")
    assert [(c.steps, c.ppo.n_steps, c.ppo.batch_size, c.ppo.net_arch) for c in grid.cells] == [
        (10**6, size, size, [8, 8]) for size in (32, 64)
    ]
    assert list_ids(expand_grid(grid.overrides)) == list_ids(grid)


def test_hyperparameters_and_seeds_read_environment_variables(monkeypatch):
    monkeypatch.setenv("COUNT", "2")
    grid = expand_grid(["gamma=0.9", "seeds=${oc.env:COUNT}", "n_envs=${oc.env:COUNT}"])
    assert list_ids(grid) == list_ids(expand_grid(["gamma=0.9", "seeds=2", "n_envs=2"]))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("env.kwargs.x=${absent}", "env.kwargs.x: Interpolation key 'absent' not found"),
        ("env.kwargs.x=${oc.env:GAESWEEP_ABSENT}", "'GAESWEEP_ABSENT' not found"),
        ("env.kwargs.x=${nope:1}", "Unsupported interpolation type nope"),
        ("env.kwargs.x='${gamma'", "Cannot resolve the interpolation in env.kwargs.x"),
        ("gamma=${gae_lambda} gae_lambda=${gamma}", "Recursive interpolation"),
        ("gamma=${oc.env:MAPPING}", "got '${oc.env:MAPPING}'."),
        ("gamma=${steps}", "got 100000. "),
        ("gamma=0.9,1 seeds=${gamma}", "Cannot resolve the interpolation in seeds"),
        ("env.kwargs=${oc.decode:${oc.env:MAPPING}}", "each argument its own interpolation"),
        ("env.kwargs.x=${directory:d000000000000}/a", "not registered for this user"),
    ],
)
def test_invalid_interpolation_raises_one_line(monkeypatch, overrides, message):
    monkeypatch.setenv("MAPPING", "{a:1}")
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        expand_grid(overrides.split())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "overrides",
    [
        "env.kwargs.token=${oc.env:TOKEN}",
        "env.kwargs.auth={headers:['Bearer:${oc.env:TOKEN}'],1:2}",
        "env.kwargs.pair=${tuple:user,${oc.env:TOKEN}}",
        "token=${oc.env:TOKEN} env.kwargs.a=${token} env.kwargs.b=${env.kwargs.a}-${gamma}",
        "env.wrappers=[{my.Wrapper:{token:${oc.env:TOKEN}}}]",
    ],
)
def test_secret_is_stored_as_its_expression_and_hash(monkeypatch, overrides):
    monkeypatch.setenv("TOKEN", SECRET)
    grid = expand_grid(["gamma=0.9", *overrides.split()])
    [cell] = grid.cells
    assert "sk-live" in str([cell.env.kwargs, cell.env.wrappers])
    assert "sk-live" not in get_stored_text(grid) + repr(cell)
    assert (reload_cell(cell), reload_cell(cell).id) == (cell, cell.id)

    monkeypatch.setenv("TOKEN", "another")
    assert expand_grid(grid.overrides).cells[0].id != cell.id
    with pytest.raises(InputError, match="does not have the value that it had in training"):
        reload_cell(cell)
    monkeypatch.delenv("TOKEN")
    with pytest.raises(InputError, match="'TOKEN' not found"):
        reload_cell(cell)


def test_redaction_covers_quoted_and_partial_values(monkeypatch):
    monkeypatch.setenv("TOKEN", f"{SECRET}\nsecond-line")
    monkeypatch.setenv("LEVEL", "1")
    monkeypatch.setenv("LOGIN", "{password:hunter2}")
    env = make_cell(
        "env.kwargs.url=a?${oc.env:TOKEN}",
        "env.kwargs.level=${oc.env:LEVEL}",
        "env.kwargs.login=${oc.decode:${oc.env:LOGIN}}",
    ).env
    token = os.environ["TOKEN"]
    text = env.redact(f"{token!r} {quote(token)} {SECRET} second-line hunter2 level 1, line 12")
    assert not re.search("sk-live|second|hunter2", text)
    assert text.endswith("level ${oc.env:LEVEL}, line 12")
    assert env.redact(text) == text


def test_tuple_survives_storage_and_differs_from_a_list():
    cell = make_cell("env.wrappers=[{_target_:ReshapeObservation,shape:${tuple:3,1}}]")
    assert reload_cell(cell).env.wrappers[0]["shape"] == (3, 1)
    assert cell.id != make_cell("env.wrappers=[{_target_:ReshapeObservation,shape:[3,1]}]").id


@pytest.mark.parametrize("working_directory", ["project", "elsewhere"])
def test_absolute_paths_are_not_stored(tmp_path, monkeypatch, working_directory):
    project = tmp_path / "project"
    (tmp_path / working_directory).mkdir()
    monkeypatch.chdir(tmp_path / working_directory)
    grid = expand_grid(
        {
            "gamma": 0.9,
            "env": f"{project}/my_env.py:Slider",
            "env.kwargs": {"levels": [project / "a b.txt"], "topic": "/robot/cmd_vel"},
            "env.kwargs.logs": f"{project}/logs/",
            "env.kwargs.table": f"{project}/${{gamma}}/${{oc.env:GAESWEEP_ABSENT,a}}.csv",
            "env.kwargs.cache": "${hydra:runtime.cwd}/cache",
            "env.wrappers": [{f"{project}/my_env.py:Bonus": {"file": project / "b.txt"}}],
            "env.data_files": [project / "c.txt", f"!{project}/d.txt"],
        }
    )
    [cell] = grid.cells
    assert cell.env.kwargs["table"] == f"{project}/0.9/a.csv"
    assert cell.columns["env.kwargs.topic"] == "/robot/cmd_vel"
    assert tmp_path.name not in get_stored_text(grid) + cell.env.redact(f"no {project}/b.txt")
    [again] = expand_grid(grid.overrides).cells
    assert (again.id, again.env.kwargs) == (cell.id, cell.env.kwargs)
    paths = [*again.env.targets, *(x.removeprefix("!") for x in again.env.data_files)]
    assert {os.path.dirname(os.path.abspath(path)) for path in paths} == {str(project)}
    monkeypatch.chdir(tmp_path)
    reloaded = reload_cell(cell).env
    assert (reloaded.kwargs, reloaded.targets) == (cell.env.kwargs, cell.env.targets)


HYDRA_APPLICATION = """
import hydra
from hydra import version
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

def get_state():
    config = OmegaConf.create({"a": "${tuple:1}", "b": "${hydra:job.name}"})
    return version.getbase(), GlobalHydra.instance().hydra, HydraConfig.get(), config.a, config.b

@hydra.main(version_base="1.2")
def main(_):
    OmegaConf.register_new_resolver("tuple", lambda value: "mine")
    OmegaConf.register_new_resolver("double", lambda value: 2 * value)
    before = get_state()
    from gaesweep.config.grid import expand_grid
    cell = expand_grid(["env=hopper", "env.kwargs.x=${tuple:${double:2}}"]).cells[0]
    print(cell.env.kwargs, get_state() == before, OmegaConf.has_resolver("directory"))

main()
"""


def test_hydra_state_of_the_caller_is_unchanged(tmp_path):
    (tmp_path / "application.py").write_text(HYDRA_APPLICATION)
    output = subprocess.check_output([sys.executable, "application.py"], cwd=tmp_path, text=True)
    assert output == "{'x': (4,)} True False\n"


def test_interpolation_is_resolved_once_for_unrelated_axes():
    calls = []
    with use_resolvers({"count": lambda value: calls.append(value) or value}):
        grid = expand_grid(["gamma=0.5,1", "λ=range(0,1,0.1)", "env.kwargs.x=${count:${gamma}}"])
    assert calls == [0.5, 1]
    assert len(grid.cells) == 20 and all(c.env.kwargs == {"x": c.gamma} for c in grid.cells)


@pytest.mark.parametrize("prefix", ["file://", "file:", "sqlite:///", "--model="])
def test_absolute_path_after_prefix_is_stored_as_alias(prefix, tmp_path):
    value = f"{prefix}{tmp_path}/prices.db"
    grid = expand_grid([f"env.kwargs.source='{value}'"])
    env = grid.cells[0].env
    assert str(tmp_path) not in f"{grid.overrides} {env.columns} {env.to_dict()}"
    assert expand_grid(grid.overrides).cells[0].env.kwargs == env.kwargs == {"source": value}


def test_remote_url_is_stored_as_it_is():
    env = expand_grid(["env.kwargs.source=s3://tmp/data/prices.csv"]).cells[0].env
    assert env.columns["env.kwargs.source"] == "s3://tmp/data/prices.csv"
