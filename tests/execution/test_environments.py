"""What a sweep reuses, refuses and warns of, given the user's environment."""

import logging
from pathlib import Path

import pytest
from sweeping import read_rows, use_inline_workers
from user_projects import write_env, write_files

import gaesweep
from gaesweep import InputError
from gaesweep.storage import writing

SETTINGS = ["gamma=0.9", "seeds=1", "steps=64", "ppo.n_steps=64", "ppo.n_epochs=1", "engine=sb3"]
READER = """
    class Task(Base):
        def __init__(self, path="reward.txt"):
            self.path = Path(__file__).with_name(path)
        def compute_reward(self, action):
            return float(self.path.read_text()) if self.step_count == 9 else 0.0
"""


@pytest.fixture
def sweep(project, monkeypatch):
    """Return a function that runs a sweep, and gives its count of new runs and current scores."""
    trained_run_ids = use_inline_workers(monkeypatch)

    def run_sweep(*overrides):
        trained_run_ids.clear()
        settings = dict(text.split("=", 1) for text in (*SETTINGS, *overrides))
        runs = gaesweep.run(
            [f"{k}={v}" for k, v in settings.items()], out="sweep", report=False
        ).runs
        return len(trained_run_ids), sorted(runs["eval_return"][~runs["superseded"]])

    return run_sweep


def test_data_edit_supersedes_and_comment_does_not(sweep):
    write_env(READER)
    write_files({"reward.txt": "1"})
    assert sweep("env=task.py:Task") == (1, [1])
    write_env(READER + "    # a comment\n")
    assert sweep("env=task.py:Task") == (0, [1])
    write_files({"reward.txt": "2"})
    assert sweep("env=task.py:Task") == (1, [2])
    write_files({"reward.txt": "1"})
    assert sweep("env=task.py:Task") == (0, [1])


@pytest.mark.parametrize("arguments", [[], ["env.kwargs.path=reward.txt"]], ids=["late", "probed"])
def test_data_edit_in_mid_sweep_mislabels_no_run(sweep, monkeypatch, arguments):
    write_env(READER)
    write_files({"reward.txt": "1"})
    store_run = writing.store_run

    def store_run_and_edit(*args, **kwargs):
        Path("reward.txt").write_text("22")
        return store_run(*args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(writing, "store_run", store_run_and_edit)
        sweep("env=task.py:Task", "seeds=3", *arguments)
    rows = read_rows(Path("sweep"))
    assert {row["eval_return"] for row in rows if row["status"] == "done"} == {"1"}
    assert "reward.txt changed" in rows[-1]["error"]
    assert sweep("env=task.py:Task", "seeds=3", *arguments) == (3, [22] * 3)


def test_existing_log_fails_no_run(sweep):
    write_env("""
        class Task(Base):
            def compute_reward(self, action):
                if self.step_count == 10:
                    Path("log.txt").write_text(self.log + "x")
                return 1.0
            def __init__(self): self.log = Path("log.txt").read_text()
    """)
    write_files({"log.txt": ""})
    assert sweep("env=task.py:Task", "seeds=2") == (2, [10, 10])
    assert sweep("env=task.py:Task", "seeds=2") == (0, [10, 10])


def test_arguments_that_name_other_files_coexist(sweep):
    write_env(READER)
    write_files({"a.txt": "1", "b.txt": "2"})
    sweep("env=task.py:Task", "env.kwargs.path=a.txt")
    assert sweep("env=task.py:Task", "env.kwargs.path=b.txt") == (1, [1, 2])
    write_files({"a.txt": "3"})
    assert sweep("env=task.py:Task", "env.kwargs.path=a.txt") == (1, [2, 3])


def test_copies_with_other_late_data_are_two_environments(sweep):
    for name, reward in (("easy", "1"), ("hard", "2")):
        write_env(READER, f"{name}/task.py")
        write_files({f"{name}/reward.txt": reward})
    assert sweep("env=easy/task.py:Task,hard/task.py:Task") == (2, [1, 2])
    assert sweep("env=easy/task.py:Task,hard/task.py:Task") == (0, [1, 2])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env.info_keys=[cots]"], "has no 'cots'"),
        (["env=task.py:Endless"], "no episode ended"),
        (["env=FrozenLake-v1", "frame_stack=2"], "frame_stack needs Box"),
        (["ppo.use_sde=true"], "needs continuous actions"),
        ([f"ppo.net_arch={[8192] * 32}"], r"GiB.*reduce ppo\.net_arch"),
        (["env=task.py:Wide", "ppo.n_steps=1e6"], r"GiB.*reduce ppo\.n_steps"),
    ],
)
def test_refusal_precedes_any_write(sweep, monkeypatch, overrides, message):
    monkeypatch.setattr("gaesweep.execution.memory.get_total_memory", lambda: 16 * 2**30)
    write_env("""
        class Endless(Base):
            def step(self, action): return self.get_observation(), 0, False, False, {}
        class Wide(Base):
            observation_space = spaces.Box(-1, 1, (3760,))
            def get_observation(self): return np.zeros(3760, np.float32)
    """)
    with pytest.raises(InputError, match=message):
        sweep("env=task.py:Base", *overrides)
    assert not Path("sweep").exists()


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("action_masks(self): return [True, True]", ["action_masks"]),
        ("compute_reward(self, action): return np.random.default_rng().random()", ["seed"]),
        ("compute_reward(self, action): return self.step_count // 9 * os.urandom(1)[0]", ["seed"]),
        (
            "__init__(self): self.compute_reward = self.np_random.random(2).item",
            ["seed"],
        ),
        ("compute_reward(self, action): return next(COUNTER)", []),
    ],
)
def test_warnings_precede_training(sweep, caplog, method, expected):
    write_env(f"COUNTER = iter(range(10**9))\nclass Task(Base):\n    def {method}")
    with caplog.at_level(logging.WARNING, "gaesweep.execution.environments"):
        sweep("env=task.py:Task")
    messages = [r.getMessage() for r in caplog.records if r.name.endswith(".environments")]
    assert [
        word for word in ("action_masks", "seed") for text in messages if word in text
    ] == expected


def test_worker_memory_is_flat_with_large_module(project):
    write_env("""
        import psutil
        TABLE = np.ones(200 * 2**20, np.uint8)
        class Task(Base):
            def __init__(self):
                self.mebibytes = psutil.Process().memory_info().rss / 2**20
            def compute_reward(self, action):
                return self.mebibytes if self.step_count == 1 else 0
    """)
    settings = [text.replace("seeds=1", "seeds=4") for text in SETTINGS]
    gaesweep.run(["env=task.py:Task", *settings], out="sweep", jobs=1, report=False)
    sizes = [float(row["initial_return"]) for row in read_rows(project / "sweep")]
    assert len(sizes) == 4 and min(sizes) > 200 and max(sizes) - min(sizes) < 100
