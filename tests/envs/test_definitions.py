"""Objects defined in `__main__`: their identity, and their copies."""

import os
import subprocess
import sys
from types import ModuleType

import gymnasium
import pytest
from user_projects import BASE, make_config, resolve_source, write_files

from gaesweep import InputError
from gaesweep.envs.building import make_env
from gaesweep.envs.definitions import collect_definitions
from gaesweep.envs.importing import use_source_snapshot

NOTEBOOK = f"""{BASE}
import dataclasses, enum, functools, threading
import numba, pandas, torch

class Color(enum.Enum):
    RED, GREEN, BLUE = 1, 2, 3

@dataclasses.dataclass
class Prices:
    unit: float = 0.5
    history: list[float] = dataclasses.field(default_factory=list)

@functools.cache
def get_bonus():
    return 10

@numba.njit
def double(x):
    return 2 * x

SCALE, UNUSED = 2, 0
NAMES, COLORS = {{"a", "b", "c", "d"}}, {{Color.RED, Color.GREEN}}
TABLE, WEIGHTS = pandas.DataFrame({{"price": [1.0, 2.0]}}), torch.ones(2)
LOCK = threading.Lock()

class Task(Base):
    '''The task.'''
    @property
    def size(self):
        return len(NAMES) + len(COLORS)

    def compute_reward(self, action):
        assert double.py_func(Prices().unit) == float(WEIGHTS[0])
        return SCALE * (self.size + TABLE.price[0]) + get_bonus()  # the reward

def make_task(offset=1):
    class Shifted(gymnasium.RewardWrapper):
        def reward(self, reward):
            return reward + offset
    return Shifted(Task())
"""


@pytest.fixture
def define(project, monkeypatch):
    """Return a function that runs code as a new `__main__`."""
    registry = dict(gymnasium.registry)

    def run_as_main(code):
        monkeypatch.setitem(sys.modules, "__main__", module := ModuleType("__main__"))
        exec(compile(code, f"<cell {id(module)}>", "exec"), vars(module))
        return module

    yield run_as_main
    gymnasium.registry.clear()
    gymnasium.registry.update(registry)


def collect_targets(*targets):
    return collect_definitions(targets, {}, lambda spec: spec.id == "CartPole-v1")


def compute_first_reward(target):
    source = resolve_source(config := make_config(f"env={target}"), collect_targets(target))
    with use_source_snapshot(source), make_env(config, source) as env:
        env.reset()
        return env.step(0)[1]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("class Task", "# a comment\n\n\nclass Task", True),
        ("The task.", "Another docstring.", True),
        ("SCALE, UNUSED = 2, 0", "SCALE, UNUSED = 2, 1", True),
        ("SCALE, UNUSED", "Base.action_space.sample()\nSCALE, UNUSED", True),
        ("SCALE, UNUSED = 2, 0", "SCALE, UNUSED = 3, 0", False),
        ("+ get_bonus()", "- get_bonus()", False),
        ("return 10", "return 11", False),
        ("2 * x", "3 * x", False),
        ("= 0.5", "= 0.25", False),
        ("[1.0, 2.0]", "[1.0, 3.0]", False),
        ("torch.ones", "torch.zeros", False),
        ("Color.GREEN}", "Color.BLUE}", False),
        ("offset=1", "offset=2", False),
        ("reward + offset", "reward * offset", False),
        ("self.step_count == 10", "self.step_count == 11", False),
    ],
)
def test_digest_follows_what_the_definition_uses(define, old, new, is_same):
    assert old in NOTEBOOK
    define(NOTEBOOK)
    before = collect_targets("__main__:make_task").digest
    define(NOTEBOOK.replace(old, new))
    assert (collect_targets("__main__:make_task").digest == before) == is_same


def test_digest_is_independent_of_process(project):
    code = f"""{BASE}
import enum
from gaesweep.envs.definitions import collect_definitions
Color = enum.Enum("Color", "RED GREEN BLUE")
def make_task():
    return COLORS, "x" in {{"a", "b", "c", "d"}}, Base()
COLORS = set(Color)
print(collect_definitions(["__main__:make_task"], {{}}, bool).digest)
"""
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "123"
    }
    assert len(digests) == 1


def test_copy_leaves_original_class_unchanged(define):
    notebook = define(NOTEBOOK)
    assert compute_first_reward("__main__:make_task") == 25
    notebook.SCALE = 0
    assert notebook.Task().compute_reward(0) == 10


@pytest.mark.parametrize("entry_point", ["Task", "'__main__:Task'"])
def test_registered_ids_travel_with_their_entry_points(define, entry_point):
    define(
        f"{NOTEBOOK}\ngymnasium.register('Task-v0', {entry_point})\n"
        "gymnasium.register('Outer-v0', lambda: gymnasium.make('Task-v0'))"
    )
    definitions = collect_targets("Outer-v0")
    define("")
    del gymnasium.registry["Task-v0"], gymnasium.registry["Outer-v0"]
    source = resolve_source(config := make_config("env=Outer-v0"), definitions)
    with use_source_snapshot(source), make_env(config, source) as env:
        env.reset()
        assert env.step(0)[1] == 24
    assert "Task-v0" not in gymnasium.registry
    assert collect_targets("CartPole-v1") is None


def test_snapshot_includes_modules_that_definition_imports(define):
    write_files({"tuning.py": "REWARD = 4"})
    define(
        f"{BASE}class Task(Base):\n"
        "    def compute_reward(self, action):\n"
        "        import tuning\n"
        "        return tuning.REWARD\n"
    )
    assert collect_targets("__main__:Task").modules.count("tuning") == 1
    assert compute_first_reward("__main__:Task") == 4


def test_unpicklable_global_is_named(define):
    define(NOTEBOOK.replace("return 10", "return LOCK"))
    with pytest.raises(InputError, match="it uses LOCK"):
        collect_targets("__main__:Task")
    with pytest.raises(InputError, match="Absent is not defined"):
        collect_targets("__main__:Absent")
