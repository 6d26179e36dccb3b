"""Data files: which are found, and when a source keeps its id."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from user_projects import SWEEP_DIRECTORY, make_config, resolve_source, write_env, write_files

from gaesweep import InputError
from gaesweep.envs.building import make_env
from gaesweep.envs.importing import use_source_snapshot
from gaesweep.envs.tracking import FileTracker
from gaesweep.storage.data_records import record_data_files

pytestmark = pytest.mark.usefixtures("project")

READERS = {
    "import": """
        VALUE = float(Path(__file__).with_name("value.txt").read_text())
        class Task(Base): pass
    """,
    "init": """
        class Task(Base):
            def __init__(self): np.loadtxt("value.txt")
    """,
    "late": """
        class Task(Base):
            def compute_reward(self, action):
                return float(Path(__file__).with_name("value.txt").read_text()
                             if self.step_count == 9 else 0)
    """,
    "thread": """
        from concurrent.futures import ThreadPoolExecutor
        class Task(Base):
            def __init__(self):
                with ThreadPoolExecutor() as pool:
                    pool.submit(lambda: os.close(os.open("value.txt", os.O_RDONLY))).result()
    """,
    "library_function_in_thread": """
        from concurrent.futures import ThreadPoolExecutor
        class Task(Base):
            def __init__(self):
                with ThreadPoolExecutor() as pool:
                    pool.submit(np.loadtxt, "value.txt").result()
    """,
    "sqlite_uri": """
        import sqlite3
        class Task(Base):
            def __init__(self): sqlite3.connect("file:value.txt?mode=ro", uri=True).close()
    """,
    "memory_map": """
        class Task(Base):
            def __init__(self): np.memmap("value.txt")
    """,
}


def play_run(config, source, during=lambda: None):
    """Play an episode as a worker does, and record its files as the driver does."""
    with use_source_snapshot(source), FileTracker(config, source) as tracker:
        with make_env(config, source) as env:
            env.reset(seed=0)
            for _ in range(10):
                env.step(0)
        during()
        found = tracker.collect_new_files()
    return record_data_files(SWEEP_DIRECTORY, config, source, found)


def run_sweep(*overrides):
    """Return the source id of a command that trains one run."""
    source = resolve_source(config := make_config(*overrides))
    assert play_run(config, source) is None
    return source.id


@pytest.mark.parametrize("reader", READERS)
def test_source_id_follows_data_file(reader):
    write_env(READERS[reader])
    ids = []
    for value in "112213":
        write_files({"value.txt": value, "unread.txt": str(len(ids))})
        ids.append(run_sweep("env=task.py:Task"))
    assert [ids.index(source_id) for source_id in ids] == [0, 0, 2, 2, 0, 5]


@pytest.mark.parametrize("reader", ["import", "late"])
def test_source_id_differs_for_same_text_with_other_data(reader):
    for name, value in (("easy", "1"), ("hard", "2")):
        write_env(READERS[reader], f"{name}/task.py")
        write_files({f"{name}/value.txt": value})
    ids = [run_sweep(f"env={name}/task.py:Task") for name in ("easy", "hard", "easy")]
    assert ids[0] == ids[2] != ids[1]


@pytest.mark.parametrize("reader", ["import", "late"])
def test_source_id_survives_moving_the_project(reader, project, tmp_path, monkeypatch):
    write_env(READERS[reader])
    write_files({"value.txt": "1"})
    before = run_sweep("env=task.py:Task")
    monkeypatch.chdir(shutil.move(project, tmp_path / "moved"))
    assert run_sweep("env=task.py:Task") == before
    write_files({"value.txt": "2"})
    assert run_sweep("env=task.py:Task") != before


@pytest.mark.parametrize(
    "override",
    [
        "env.kwargs.path=data/a.bin",
        "env.kwargs.path={files:[data/a.bin]}",
        "env.data_files=[data/a.bin]",
        "env.data_files=[data]",
        "env.data_files=[data/*.bin]",
    ],
)
def test_source_id_follows_file_named_in_settings(override):
    write_env("class Task(Base):\n    def __init__(self, path=None): pass")
    ids = []
    for value in "112":
        write_files({"data/a.bin": value})
        ids.append(run_sweep("env=task.py:Task", override))
    assert ids[0] == ids[1] != ids[2]


def test_source_id_follows_file_read_by_native_code():
    write_env("""
        import mujoco
        class Task(Base):
            def __init__(self): mujoco.MjModel.from_xml_path("model.xml")
    """)
    ids = []
    for name in "aab":
        write_files({"model.xml": f'<mujoco model="{name}"/>'})
        ids.append(run_sweep("env=task.py:Task"))
    assert ids[0] == ids[1] != ids[2]


def test_source_id_follows_parts_of_mujoco_model():
    write_env("""
        import mujoco
        class Task(Base):
            def __init__(self): mujoco.MjModel.from_xml_path("robot/scene.xml")
    """)
    arm = '<mujoco><compiler meshdir="assets"/><asset><mesh file="link.obj"/></asset>{}</mujoco>'
    write_files({"robot/scene.xml": '<mujoco><include file="arm.xml"/></mujoco>'})
    faces = "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    ids = []
    for option, height in (("", 1), ("", 1), ("<option/>", 1), ("<option/>", 2)):
        mesh = f"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 {height}\n{faces}"
        write_files({"robot/arm.xml": arm.format(option), "robot/assets/link.obj": mesh})
        ids.append(run_sweep("env=task.py:Task"))
    assert [ids.index(source_id) for source_id in ids] == [0, 0, 2, 3]


@pytest.mark.parametrize(
    "statement",
    ["subprocess.run(['sh', Path('run.sh')], cwd='simulator')", "os.system('sh simulator/run.sh')"],
)
def test_source_id_follows_script_of_subprocess(statement):
    write_env(f"import subprocess\nclass Task(Base):\n    def __init__(self): {statement}")
    ids = []
    for value in "112":
        write_files({"simulator/run.sh": f"GRAVITY={value}"})
        ids.append(run_sweep("env=task.py:Task"))
    assert ids[0] == ids[1] != ids[2]


def test_source_id_follows_module_imported_late():
    write_env("""
        class Task(Base):
            def compute_reward(self, action):
                return __import__("la" + "te").VALUE if self.step_count == 9 else 0
    """)
    ids = []
    for value in ("1", "1", "22"):
        write_files({"late.py": f"VALUE = {value}"})
        ids.append(run_sweep("env=task.py:Task"))
    assert ids[0] == ids[1] != ids[2]


def test_source_id_follows_listing_of_data_directory():
    write_env("""
        class Task(Base):
            def __init__(self): min(Path("levels").glob("*.txt")).read_text()
    """)
    ids = []
    for name in ("1.txt", "notes.md", "2.txt"):
        write_files({f"levels/{name}": ""})
        ids.append(run_sweep("env=task.py:Task"))
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    "statement",
    [
        "Path(path).write_text(Path(path).read_text() + 'x' if os.path.exists(path) else '')",
        "self.step_count == 9 and print(os.urandom(8), file=open(path, 'a'), flush=True)",
        "os.system(f'date +%N > {path}'), Path(path).read_text()",
        "self.step_count == 9 and (os.system('date +%N > out'), Path('out').read_text())",
    ],
)
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_source_id_ignores_files_that_environment_writes(statement):
    write_env(f"""
        class Task(Base):
            def __init__(self, path): self.path = path
            def compute_reward(self, action):
                path = self.path
                {statement}
                return 0.0
    """)
    assert len({run_sweep("env=task.py:Task", "env.kwargs.path=log.txt") for _ in range(3)}) == 1


def test_source_id_follows_file_that_environment_writes_if_missing():
    write_env("""
        class Task(Base):
            def __init__(self):
                if not os.path.exists("value.txt"):
                    Path("value.txt").write_text("1")
                Path("value.txt").read_text()
    """)
    ids = [run_sweep("env=task.py:Task") for _ in range(2)]
    write_files({"value.txt": "2"})
    assert ids[0] == ids[1] != run_sweep("env=task.py:Task")


@pytest.mark.parametrize(
    "statement",
    [
        "Path(self.path).write_text(Path(self.path).read_text() + 'x')",
        "os.system(f'echo x >> {self.path}')",
        "Path('training').exists() and Path(self.path).write_bytes(os.urandom(8))",
    ],
    ids=["read_and_written", "by_subprocess", "after_the_probe"],
)
def test_runs_may_write_existing_log(statement):
    write_env(f"""
        class Task(Base):
            def __init__(self, path): self.path = path
            def compute_reward(self, action):
                if self.step_count == 10:
                    {statement}
                return 0.0
    """)
    write_files({"log.txt": "x"})
    source = resolve_source(config := make_config("env=task.py:Task", "env.kwargs.path=log.txt"))
    write_files({"training": ""})
    assert [play_run(config, source) for _ in range(3)] == [None] * 3
    assert resolve_source(config).id == source.id


@pytest.mark.parametrize("statement", ["np.loadtxt(path)", "pass"], ids=["python", "native"])
def test_run_fails_if_named_file_changed_since_probe(statement):
    write_env(f"class Task(Base):\n    def __init__(self, path): {statement}")
    write_files({"value.txt": "1"})
    source = resolve_source(config := make_config("env=task.py:Task", "env.kwargs.path=value.txt"))
    write_files({"value.txt": "22"})
    with pytest.raises(InputError, match=r"value\.txt changed"):
        play_run(config, source)


def test_source_id_ignores_excluded_file():
    write_env(READERS["init"])
    ids = set()
    for value in "12":
        write_files({"value.txt": value})
        ids.add(run_sweep("env=task.py:Task", "env.data_files=['!value.txt']"))
    assert len(ids) == 1


@pytest.mark.parametrize("reader", ["init", "late"])
def test_run_fails_if_data_changes_while_it_trains(reader):
    write_env(READERS[reader])
    write_files({"value.txt": "1"})
    source = resolve_source(config := make_config("env=task.py:Task"))
    with ThreadPoolExecutor() as editor, pytest.raises(InputError, match=r"value\.txt changed"):
        editor.submit(int).result()  # a thread from before the run is not the environment's
        play_run(config, source, lambda: editor.submit(Path("value.txt").write_text, "22").result())


def test_run_fails_if_data_changed_since_probe():
    write_env(READERS["init"])
    write_files({"value.txt": "1"})
    source = resolve_source(config := make_config("env=task.py:Task"))
    write_files({"value.txt": "22"})
    with pytest.raises(InputError, match=r"value\.txt changed"):
        play_run(config, source)


def test_record_rejects_late_file_that_changed_between_runs(project):
    write_env(READERS["late"])
    write_files({"value.txt": "1"})
    source = resolve_source(config := make_config("env=task.py:Task"))
    assert play_run(config, source) is None
    write_files({"value.txt": "22"})
    assert play_run(config, source) == str(project / "value.txt")


def test_record_hides_path_of_distant_file():
    # Two directories that share only the top of their paths.
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "value.txt")
        write_env(
            READERS["late"].replace('Path(__file__).with_name("value.txt")', f"Path('{path}')")
        )
        ids = []
        for value in "112":
            path.write_text(value)
            ids.append(run_sweep("env=task.py:Task"))
    assert ids[0] == ids[1] != ids[2]
    records = "".join(path.read_text() for path in SWEEP_DIRECTORY.rglob("*.json"))
    assert "value.txt" in records and Path(directory).name not in records


@pytest.mark.parametrize(
    ("value", "expression"),
    [("./acme/prices.txt", "self.path"), ("acme", "f'{self.path}/prices.txt'")],
    ids=["probed", "late"],
)
def test_record_hides_path_from_environment_variable(monkeypatch, value, expression):
    monkeypatch.setenv("DATA", value)
    write_env(f"""
        class Task(Base):
            def __init__(self, path): self.path = path
            def compute_reward(self, action):
                return float(np.loadtxt({expression})) if self.step_count == 9 else 0
    """)
    ids = []
    for text in "1121":
        write_files({"acme/prices.txt": text})
        ids.append(run_sweep("env=task.py:Task", "env.kwargs.path=${oc.env:DATA}"))
    assert ids[0] == ids[1] == ids[3] != ids[2]
    records = [path.read_text() for path in SWEEP_DIRECTORY.rglob("*.json")]
    assert len(records) == 2 and "acme" not in "".join(records)


def test_worker_without_shared_disk_verifies_its_own_copy(project, tmp_path, monkeypatch):
    write_env(READERS["init"], "envs/task.py")
    write_files({"value.txt": "1"})
    source = resolve_source(config := make_config("env=envs/task.py:Task"))
    monkeypatch.chdir(shutil.move(project, tmp_path / "worker"))
    assert play_run(config, source) is None
    write_files({"value.txt": "22"})
    with pytest.raises(InputError, match=r"value\.txt changed"):
        play_run(config, source)
