import atexit
import os
import tempfile

import pytest
from hypothesis import settings

# Before NumPy and torch load: test processes run side by side, and the networks are tiny.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Source snapshots would otherwise go to the developer's own data directory.
_data_directory = tempfile.TemporaryDirectory(prefix="gaesweep-tests-")
atexit.register(_data_directory.cleanup)
os.environ["XDG_DATA_HOME"] = _data_directory.name

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working directory, with a user data directory of its own beside it."""
    directory = tmp_path / "project"
    directory.mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user_data"))
    return directory
