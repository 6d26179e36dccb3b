import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import toy_envs
from user_projects import make_config, resolve_source, write_env, write_files

from gaesweep.envs.building import make_env
from gaesweep.envs.importing import use_source_snapshot
from gaesweep.envs.snapshot import create_snapshot

FILES = {
    "envs/my_env.py": """
import gymnasium
from toys import Slider

def make(goal=None):
    from tuning.goals import GOAL
    return gymnasium.wrappers.TimeLimit(Slider(goal or GOAL), 9)

""",
    "envs/tuning/goals.py": "GOAL = 2\n",
    "envs/unused.py": "",
    "pack/__init__.py": "",
    "pack/inner.py": "from .toys import Slider\nimport gymnasium\n"
    "gymnasium.register('Inner-v0', 'pack.toys:Slider', max_episode_steps=4, kwargs={'goal': 3})\n",
    "random.py": "from pack.toys import Slider\n",
}


@pytest.fixture(autouse=True)
def files(project):
    write_files(FILES)
    for directory in ("envs", "pack"):
        shutil.copy(toy_envs.__file__, project / directory / "toys.py")


def compute_id():
    return create_snapshot(["envs/my_env.py:make"]).id


@pytest.mark.parametrize(
    ("overrides", "goal", "limit"),
    [
        (["env=envs/my_env.py:make"], 2, 9),
        (["env=envs/my_env.py:make", "env.kwargs.goal=5", "env.max_episode_steps=20"], 5, 20),
        (["env=pack/inner.py:Slider", "env.max_episode_steps=3"], 1, 3),
        (["env=pack.inner:Inner-v0"], 3, 4),
        (["env=random.py:Slider", "env.max_episode_steps=3"], 1, 3),
    ],
)
def test_snapshot_builds_without_files(project, overrides, goal, limit):
    source = create_snapshot((config := make_config(*overrides)).targets)
    for path in list(project.rglob("*.py")):
        path.unlink()
    for _ in range(2):
        with use_source_snapshot(source):
            env = make_env(config, source)
            env.reset()
            assert env.unwrapped.goal == goal
            assert [env.step([0])[3] for _ in range(limit)] == [False] * (limit - 1) + [True]


@pytest.mark.parametrize(
    ("content", "is_same"),
    [
        (b"\xef\xbb\xbfGOAL = 2\r\n", True),
        (b"# the target\n\nGOAL = (\n    2  # metres\n)\n", True),
        (b'"""Tuned goals."""\nGOAL = 2\n', True),
        (b"GOAL = 3\n", False),
        (b"GOAL = 2.0\n", False),
    ],
)
def test_source_id_ignores_comments_and_formatting(content, is_same):
    before = compute_id()
    Path("envs/tuning/goals.py").write_bytes(content)
    assert (compute_id() == before) == is_same


def test_source_id_covers_docstrings_that_code_reads():
    ids = set()
    for docstring in ("ab", "abc"):
        write_files({"envs/tuning/goals.py": f'"""{docstring}"""\nGOAL = len(__doc__)\n'})
        ids.add(compute_id())
    assert len(ids) == 2


def test_source_id_ignores_unimported_and_installed_modules():
    before = compute_id()
    write_files({"envs/unused.py": "x = 1"})
    assert compute_id() == before
    assert create_snapshot(["CartPole-v1", "gymnasium.wrappers:ClipAction"]).id is None


def test_snapshot_includes_module_imported_by_computed_name():
    write_files({"hidden.py": "", "main.py": "from pack.toys import *\n__import__('hid' + 'den')"})
    assert "hidden" in resolve_source(make_config("env=main.py:Slider")).modules


@pytest.mark.parametrize("is_installed", [True, False])
def test_snapshot_excludes_package_installed_on_pythonpath(tmp_path, monkeypatch, is_installed):
    target = tmp_path / "target"
    write_files({target / "grid_world/__init__.py": ""})
    if is_installed:
        write_files({target / "grid_world-1.0.dist-info/RECORD": "grid_world/__init__.py,,\n"})
    monkeypatch.syspath_prepend(target)
    write_env("import grid_world")
    assert ("grid_world" in create_snapshot(["task.py:Base"]).modules) != is_installed


def test_is_local_resolves_symlinked_prefix(tmp_path):
    (tmp_path / "link").symlink_to(Path(os.__file__).parent)
    script = (
        "import sys; from gaesweep.envs.installation import is_local\n"
        "print(*(is_local('x', path) for path in sys.argv[1:]))"
    )
    paths = [tmp_path / "link/json/decoder.py", tmp_path / "decoder.py"]
    output = subprocess.check_output([sys.executable, "-c", script, *paths], cwd=tmp_path)
    assert output.split() == [b"False", b"True"]


def test_snapshot_restores_directory_after_chdir_on_import(project):
    write_files({"data/value.txt": "7"})
    write_env("""
        os.chdir("data")
        class Task(Base):
            def compute_reward(self, action):
                return float(Path("value.txt").read_text())
    """)
    source = resolve_source(config := make_config("env=task.py:Task"))
    for _ in range(2):
        with use_source_snapshot(source), make_env(config, source) as env:
            env.reset()
            assert env.step(0)[1] == 7
        assert Path.cwd() == project
    assert list(source.data_files) == ["data/value.txt"]
