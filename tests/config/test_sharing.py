"""A real sweep with a secret and absolute paths, and a search of every byte of its directory."""

import shlex
import zipfile

import pytest
from sweeping import read_rows, use_inline_workers

import gaesweep
from gaesweep.analysis.policy_evaluation import evaluate_cells
from gaesweep.config.grid import expand_grid

TOKEN = "tk-4471-never-stored"
ENVIRONMENT = """\
import gymnasium
import numpy as np

class Service(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (3,))

    def __init__(self, token, table, fail_after):
        assert token.startswith("tk-")
        self.token, self.table, self.remaining = token, table, fail_after
        with open(table) as file:
            self.reward = float(file.read())

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(3, np.float32), {}

    def step(self, action):
        self.remaining -= 1
        if self.remaining == 0:
            raise ConnectionError(f"401 for {self.token!r} while reading {self.table}")
        return np.zeros(3, np.float32), self.reward, False, False, {"token": self.token}
"""


def read_all_bytes(directory):
    for path in filter(lambda path: path.is_file(), directory.rglob("*")):
        yield path.name, path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from ((name, archive.read(name)) for name in archive.namelist())


def test_sweep_directory_holds_no_secret_or_absolute_path(tmp_path, monkeypatch):
    project, out = tmp_path / "project", tmp_path / "work" / "sweep"
    project.mkdir(), out.parent.mkdir()
    (project / "service.py").write_text(ENVIRONMENT)
    (project / "reward.txt").write_text("2")
    monkeypatch.chdir(out.parent)
    monkeypatch.setenv("SERVICE_TOKEN", TOKEN)
    trained_run_ids = use_inline_workers(monkeypatch)
    overrides = [
        *(f"env={project}/service.py:Service", "env.max_episode_steps=4"),
        *("env.kwargs.token=${oc.env:SERVICE_TOKEN}", f"env.kwargs.table={project}/reward.txt"),
        *("env.kwargs.fail_after=-1,590", f"env.data_files={project}/reward.txt"),
        "env.wrappers=[{_target_:ReshapeObservation,shape:${tuple:3,1}}]",
        *(
            "gamma=0.9",
            "seeds=1",
            "steps=600",
            "engine=sb3",
            "ppo={n_steps:300,n_epochs:1,batch_size:100}",
        ),
    ]
    results = gaesweep.run(overrides, out=out)

    done, failed = sorted(read_rows(out), key=lambda row: row["status"])
    assert (done["status"], float(done["eval_return"])) == ("done", 8)
    assert "401 for '${oc.env:SERVICE_TOKEN}'" in failed["error"]
    contents = list(read_all_bytes(out))
    assert {"report.html", "sweep.yaml", "data"} <= {name for name, _ in contents}
    for private in (TOKEN, tmp_path.name):
        assert [name for name, content in contents if private.encode() in content] == []

    [command] = results.tables.manifest.commands
    recorded = shlex.split(command.format_command_line())[2:]
    assert expand_grid(recorded).cells == expand_grid(overrides).cells
    gaesweep.run(recorded, out=out, report=False)
    assert trained_run_ids.count(done["run_id"]) == 1

    monkeypatch.chdir(tmp_path)
    trained = gaesweep.load(out, only=["env.kwargs.fail_after=-1"])
    assert evaluate_cells(trained, 1)[0].mean.value == 8
    monkeypatch.setenv("SERVICE_TOKEN", "tk-rotated")
    with pytest.raises(gaesweep.InputError, match=r"oc\.env:SERVICE_TOKEN"):
        evaluate_cells(trained, 1)
