"""Structs, kernels and their cache. These tests pin the uses of Numba's private API."""

import copy
import errno
import fcntl
import gc
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from numba.core import event

from gaesweep.algorithms.compiled import jit
from gaesweep.algorithms.compiled.cache import get_cache_directory
from gaesweep.algorithms.compiled.jit import Kernel, list_loaded_kernels, load_kernels
from gaesweep.algorithms.compiled.structs import DoubleMatrix, StridedMatrix, Struct


class Term(Struct):
    weight: float
    is_used: bool
    matrix: StridedMatrix


class Sum(Struct):
    terms: list[Term]
    transform: Callable[[int], int]
    rng: np.random.Generator
    draws: DoubleMatrix
    count: int
    total: float


@Kernel
def double_value(value: int) -> int:
    return 2 * value


@Kernel
def add_terms(record: Sum) -> bool:
    for term in record.terms:
        if term.is_used:
            record.total += term.weight * term.matrix[term.matrix.shape[0] - 1, 1]
            record.count = record.transform(double_value(record.count))
        term.is_used = not term.is_used
    record.draws[1, 0], record.draws[1, 1] = record.rng.random(), record.rng.random()
    return record.total > 0


def test_kernel_reads_and_assigns_every_kind_of_field():
    matrix = np.arange(12, dtype=np.float32).reshape(3, 4)
    terms = [
        Term(weight=weight, is_used=weight > 0, matrix=view)
        for weight, view in [(0.5, matrix), (-1, matrix), (100, matrix.T)]
    ]
    rng, draws = np.random.default_rng(5), np.zeros((2, 2))
    record = Sum(terms=terms, transform=double_value, rng=rng, draws=draws, count=1, total=0)
    assert add_terms(record) is True
    assert (record.total, record.count) == (0.5 * 9 + 100 * 7, 16)
    assert [term.is_used for term in terms] == [False, True, False]
    assert [*draws[1], rng.random()] == np.random.default_rng(5).random(3).tolist()

    call, record.total = add_terms.bind(record), 0
    del record, terms, matrix
    gc.collect()
    assert call() is False


@pytest.mark.parametrize(
    "draws", [np.zeros((2, 2), np.float32), np.zeros(4), np.zeros((2, 4))[:, ::2]]
)
def test_struct_refuses_an_array_of_the_wrong_type(draws):
    rng = np.random.default_rng(0)
    with pytest.raises(TypeError, match="draws must be of type"):
        Sum(terms=[], transform=double_value, rng=rng, draws=draws, count=1, total=0)


def test_struct_refuses_missing_fields_and_copying():
    with pytest.raises(TypeError, match="takes"):
        Term(weight=1)
    with pytest.raises(TypeError, match="raw pointers"):
        copy.deepcopy(Term(weight=1, is_used=True, matrix=np.zeros((1, 1), np.float32)))


def increment_value(value: int) -> int:
    return value + 1


def decrement_value(value: int) -> int:
    return value - 1


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    get_cache_directory.cache_clear()
    yield tmp_path
    get_cache_directory.cache_clear()


def load_and_check_kernel():
    """Load a new kernel, as a new process would, and return whether that had to compile it."""
    with event.install_recorder("numba:compile") as recorder:
        assert Kernel(increment_value)(41) == 42
    return bool(recorder.buffer)


def test_cache_entry_is_reused(cache_root):
    assert [load_and_check_kernel(), load_and_check_kernel()] == [True, False]


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:],
    ],
)
def test_corrupt_cache_entry_is_compiled_again_and_replaced(cache_root, corrupt):
    load_and_check_kernel()
    path = Kernel(increment_value)._cache_path
    path.write_bytes(corrupt(path.read_bytes()))
    assert [load_and_check_kernel(), load_and_check_kernel()] == [True, False]


def make_failing_function(error_number):
    def fail(*args, **kwargs):
        raise OSError(error_number, os.strerror(error_number))

    return fail


def test_full_cache_disk_leaves_no_partial_file(cache_root, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", make_failing_function(errno.ENOSPC))
    assert [load_and_check_kernel(), load_and_check_kernel()] == [True, True]
    assert {path.suffix for path in cache_root.glob("gaesweep/*/*")} <= {".lock"}


def test_unusable_cache_directory_is_ignored(cache_root):
    (cache_root / "gaesweep").write_text("not a directory")
    assert load_and_check_kernel()


@pytest.mark.parametrize("error_number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_cache_works_without_flock(cache_root, monkeypatch, error_number):
    monkeypatch.setattr(fcntl, "flock", make_failing_function(error_number))
    assert [load_and_check_kernel(), load_and_check_kernel()] == [True, False]


def test_locked_kernel_is_left_for_last_and_compiled_after_the_timeout(cache_root, monkeypatch):
    monkeypatch.setattr(jit, "LOCK_TIMEOUT", 0.1)
    locked, free = Kernel(increment_value), Kernel(decrement_value)
    with FileLock(f"{locked._cache_path}.lock"):
        load_kernels([locked.name, free.name, "unknown.kernel"])
    assert {locked.name, free.name} <= list_loaded_kernels()
    assert free._cache_path.stat().st_mtime_ns < locked._cache_path.stat().st_mtime_ns
    assert (locked(1), free(1)) == (2, 0)


def test_eligibility_of_a_space_imports_neither_torch_nor_numba():
    script = (
        "import sys; from gymnasium.spaces import Box, Dict, Discrete\n"
        "from gaesweep.algorithms.compiled.eligibility import find_unsupported_feature as find\n"
        "print(find(Dict(a=Discrete(2))), bool(find(Dict(a=Box(0, 255, (36, 36, 3), 'uint8')))))\n"
        "print({'torch', 'numba'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["None", "True", "set()"]
