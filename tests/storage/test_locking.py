"""The directory lock, against real processes, with and without `flock`."""

import errno
import fcntl
import os
import socket
import subprocess
import sys

import pytest

from gaesweep import InputError
from gaesweep.storage import locking
from gaesweep.storage.locking import is_locked, lock_directory

LEASE_SECONDS = 1.5
HOLDER = f"""
import fcntl, pathlib, sys
from gaesweep.storage import locking

def fail(*_):
    raise OSError(int(sys.argv[2]), "unsupported")

if int(sys.argv[2]):
    fcntl.flock = fail
locking.LEASE_SECONDS = {LEASE_SECONDS}
with locking.lock_directory(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def disable_flock(monkeypatch, error_number):
    def fail(*_):
        raise OSError(error_number, "unsupported")

    monkeypatch.setattr(locking, "LEASE_SECONDS", LEASE_SECONDS)
    if error_number:
        monkeypatch.setattr(fcntl, "flock", fail)


def start_holder(directory, error_number):
    command = [sys.executable, "-c", HOLDER, directory, str(error_number)]
    holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert holder.stdout.readline() == b"\n"
    return holder


@pytest.mark.parametrize("error_number", [0, errno.ENOSYS, errno.ENOLCK])
def test_lock_excludes_others_until_holder_is_killed(tmp_path, monkeypatch, error_number):
    disable_flock(monkeypatch, error_number)
    with start_holder(tmp_path, error_number) as holder:
        assert is_locked(tmp_path)
        with pytest.raises(InputError, match="another sweep"), lock_directory(tmp_path):
            pass
        holder.kill()
    with lock_directory(tmp_path):
        assert is_locked(tmp_path)
    assert not is_locked(tmp_path)


def test_lease_of_dead_holder_on_another_host_expires(tmp_path, monkeypatch):
    disable_flock(monkeypatch, errno.ENOSYS)
    with start_holder(tmp_path, errno.ENOSYS) as holder:
        holder.kill()
    lease = tmp_path / locking.LEASE
    text = lease.read_text()
    assert socket.gethostname() in text
    lease.write_text(text.replace(socket.gethostname(), "another-host"))
    with lock_directory(tmp_path):
        assert "another-host" not in lease.read_text()


@pytest.mark.parametrize("content", ["", "garbage"])
def test_malformed_lease_expires(tmp_path, monkeypatch, content):
    disable_flock(monkeypatch, errno.ENOSYS)
    for name in (locking.LOCK, locking.LEASE):
        (tmp_path / name).write_text(content)
        os.utime(tmp_path / name, (0, 0))
    with lock_directory(tmp_path):
        assert is_locked(tmp_path)
