"""A sweep holds none of the user's paths or code, and still rebuilds its environments."""

import base64
import re
import shutil
import sys
import zipfile
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml
from sweeping import read_rows, use_inline_workers
from user_projects import BASE, write_env, write_files

import gaesweep
from gaesweep import InputError
from gaesweep.envs.snapshot import create_snapshot
from gaesweep.training.models import load_run

SECRET = "sk-test-5ec4e7"
CODE = f"""
    from settings import connect
    os.chdir(Path(__file__).with_name("data"))

    class Interval(spaces.Box): pass

    class Task(Base):
        observation_space = Interval(-1, 1, (1,))
        def __init__(self, table, fails=False):
            self.fails = fails
        def compute_reward(self, action):
            if self.fails and self.step_count == 9:
                connect("{SECRET}", os.path.abspath("absent.txt"))
            return float(Path("reward.txt").read_text()) if self.step_count == 9 else 0.0
"""
SETTINGS = ["gamma=0.9", "seeds=1", "steps=64", "ppo.n_steps=64", "ppo.n_epochs=1", "engine=sb3"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A directory with a project, its sweep and the user's data, and a pristine copy of it."""
    root = tmp_path_factory.mktemp("private_root")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(root)
        monkeypatch.setenv("XDG_DATA_HOME", str(root / "user_data"))
        use_inline_workers(monkeypatch)
        write_env(CODE, "project/task.py")
        write_files(
            {
                "project/settings.py": f"KEY = '{SECRET}'\ndef connect(key, path): open(path)\n",
                "project/data/reward.txt": "3",
                "tables/table.csv": "",
            }
        )
        monkeypatch.chdir("project")
        overrides = [
            f"env={root}/project/task.py:Task",
            f"env.kwargs.table={root}/tables/table.csv",
            "env.kwargs.fails=false,true",
            f"env.data_files=[{root}/tables]",
            "env.max_episode_steps=20",
            "ppo.learning_rate=lin_0.001",
        ]
        gaesweep.run([*overrides, *SETTINGS], out=root / "project/sweep")
    return root, shutil.copytree(root, tmp_path_factory.mktemp("backup") / "root")


@pytest.fixture
def root(trained, monkeypatch):
    root, backup = trained
    shutil.rmtree(root)
    shutil.copytree(backup, root)
    monkeypatch.chdir(root / "project")
    monkeypatch.setenv("XDG_DATA_HOME", str(root / "user_data"))
    return root


def compute_return(sweep_directory="sweep"):
    [run_id] = [r["run_id"] for r in read_rows(Path(sweep_directory)) if r["status"] == "done"]
    directory = Path.cwd()
    with load_run(sweep_directory, run_id).make_env() as env:
        env.reset()
        episode_return = sum(env.step(0)[1] for _ in range(10))
        assert Path.cwd() == directory
    assert Path.cwd() == directory and "task" not in sys.modules
    return episode_return


def list_contents(directory):
    """Yield the bytes of every file, zip member and base64 string in `directory`."""
    for path in filter(Path.is_file, directory.rglob("*")):
        yield path.name, path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for name in archive.namelist():
                    yield name, (content := archive.read(name))
                    for encoded in re.findall(rb'":serialized:": "([^"]*)"', content):
                        yield f"{name} pickle", base64.b64decode(encoded)


def test_sweep_directory_holds_no_path_or_source(root):
    contents = list(list_contents(root / "project/sweep"))
    names = {Path(name).suffix or name for name, _ in contents}
    assert names >= {".txt", ".zip", ".pkl", ".yaml", ".html", ".json", "data pickle"}
    package = Path(gaesweep.__file__).parents[1]
    forbidden = [
        SECRET,
        "step_count",
        "private_root",
        str(package),
        sys.prefix,
        sys.base_prefix + "/",
    ]
    leaks = [(name, t) for name, content in contents for t in forbidden if t.encode() in content]
    assert leaks == []


def test_snapshot_rebuilds_after_edit_from_any_directory(root, monkeypatch):
    write_files({"task.py": "raise SystemExit", "settings.py": ""})
    monkeypatch.chdir(root)
    assert compute_return("project/sweep") == 3
    assert (root / "user_data/gaesweep").stat().st_mode & 0o077 == 0


def test_working_files_replace_missing_snapshot_if_they_match(root, monkeypatch):
    shutil.rmtree(root / "user_data/gaesweep/snapshots")
    monkeypatch.chdir(shutil.move(root / "project", root / "received"))
    write_files({"task.py": "# reviewed\n" + Path("task.py").read_text()})
    assert compute_return() == 3
    write_files({"settings.py": "def connect(key, path): pass"})
    with pytest.raises(InputError, match="no snapshot of its source"):
        compute_return()


def test_changed_data_file_is_refused(root):
    write_files({"data/reward.txt": "4"})
    with pytest.raises(InputError, match=r"reward\.txt is missing or has changed"):
        compute_return()


def test_source_in_format_1_cell_file_rebuilds(root):
    write_files({"task.py": BASE + "class Interval(spaces.Box): pass\nTask = lambda **_: Base()"})
    source = asdict(create_snapshot([f"{root}/project/task.py:Task"]))
    for path in Path("sweep/models").glob("*.yaml"):
        cell = yaml.safe_load(path.read_text())["cell"]
        stored = {key: source[key] for key in ("modules", "files", "roots")}
        path.write_text(yaml.safe_dump({"cell": cell, "source": stored}))
    Path("task.py").unlink()
    assert compute_return() == 10
