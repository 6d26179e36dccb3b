"""The real command, with real workers, signals and crashes."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from sweeping import (
    SLIDER,
    TINY,
    have_exited,
    read_rows,
    read_rows_and_curves,
    run_cli,
    start_cli,
    wait_until,
)

from gaesweep import run
from gaesweep.execution.status import read_status

SLOW = [*SLIDER, "env.kwargs.delay=1e-4", "gae_lambda=0.5,1", "seeds=6"]
HANGING = [*SLIDER, "gamma=1", "env.kwargs.fault=hang"]


def count_done(sweep_directory):
    is_started = (sweep_directory / "sweep.yaml").exists()
    return read_status(sweep_directory).counts["done"] if is_started else 0


def test_signals_lose_no_run_and_leave_no_process(tmp_path):
    out, rng = tmp_path / "out", random.Random(0)
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        initial_count = count_done(out)
        sweep = start_cli("run", *SLOW, "--out", out, "-j", 1)
        wait_until(lambda: any(out.glob("pending/*.json")) and count_done(out) > initial_count)  # noqa: B023
        workers, done_count = sweep.children(recursive=True), count_done(out)
        time.sleep(rng.uniform(0, 0.2))
        # Ctrl-C reaches the whole process group; the other signals, the driver alone.
        (os.killpg if number == signal.SIGINT else os.kill)(sweep.pid, number)
        _, stderr = sweep.communicate(timeout=30)
        wait_until(lambda: have_exited(workers), 30)  # noqa: B023
        assert workers and done_count <= count_done(out) < 12
        if number != signal.SIGKILL:
            assert sweep.returncode == 128 + number and "Traceback" not in stderr
            assert stderr.splitlines()[-1].startswith("  gaesweep run env=")

    run(SLOW, out=out, jobs=1, report=False)
    run(SLOW, out=tmp_path / "undisturbed", jobs=2, report=False)
    assert read_rows_and_curves(out) == read_rows_and_curves(tmp_path / "undisturbed")
    assert not (out / "pending").exists()


@pytest.mark.parametrize("module", ["typer", "numpy", "yaml"])
def test_ctrl_c_during_import_prints_one_line(tmp_path, module):
    # `python -m` finds this file first. Native modules wrap an interrupt in the same way.
    (tmp_path / f"{module}.py").write_text(
        "import signal\ntry:\n    signal.raise_signal(signal.SIGINT)\n"
        "except KeyboardInterrupt as error:\n    raise ImportError from error"
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)
    result = run_cli("run", *SLIDER, "-j", 1, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (130, "Stopped.\n")


def test_second_ctrl_c_exits_without_cleanup():
    script = (
        "import signal; from gaesweep.execution.signals import exit_on_signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with exit_on_signal():\n"
        "    try:\n        signal.raise_signal(signal.SIGINT)\n"
        "    finally:\n"
        "        print('cleaning', flush=True); signal.raise_signal(signal.SIGINT); print('clean')"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (130, "cleaning\n", "Stopped.\n")


def test_running_sweep_locks_its_directory_and_stops_when_it_is_deleted(tmp_path):
    out = tmp_path / "out"
    arguments = ["run", *HANGING, "--out", out, "-j", 1]
    sweep = start_cli(*arguments)
    try:
        wait_until((out / "sweep.yaml").exists)
        second = run_cli(*arguments)
        assert (second.returncode, "another sweep is running" in second.stderr) == (2, True)
        status = json.loads(run_cli("status", out, "--json").stdout)
        assert (status["running"], status["counts"]["missing"]) == (True, 5)
        workers = sweep.children(recursive=True)
        shutil.rmtree(out)
        _, stderr = sweep.communicate(timeout=30)
    finally:
        if sweep.poll() is None:
            sweep.terminate()
    assert (sweep.returncode, "was deleted" in stderr, out.exists()) == (1, True, False)
    assert "are saved" not in stderr
    wait_until(lambda: have_exited(workers), 30)


def test_time_limit_without_finished_run_exits_with_1(tmp_path):
    result = run_cli("run", *HANGING, "--out", tmp_path, "-j", 1, "--time-limit", "0.1s")
    assert result.returncode == 1 and "To continue:\n  gaesweep run " in result.stderr
    assert "Traceback" not in result.stderr


def test_each_kind_of_failure_ends_only_its_run(tmp_path):
    errors = {
        "raise": "ZeroDivisionError: the slider jammed",
        "nan_reward": "NaN or infinity",
        "exit": "exited with status 9",
        "segfault": "Segmentation fault",
        "killed": "lack of memory",
        "hang": "timed out after 4 s",
        "harmless": "",
    }
    faults = f"env.kwargs.fault={','.join(errors)}"
    result = run_cli(
        "run", *SLIDER, faults, "gamma=1", "seeds=1", "--timeout", 4, "--out", tmp_path, "-j", 1
    )
    assert result.returncode == 1
    rows = {row["env.kwargs.fault"]: row for row in read_rows(tmp_path)}
    for fault, error in errors.items():
        status = {"harmless": "done", "nan_reward": "diverged"}.get(fault, "failed")
        assert (rows[fault]["status"], error in rows[fault]["error"]) == (status, True)
        assert error in result.stderr
    for fault in ("raise", "segfault", "hang"):
        assert "toy_envs.py" in (tmp_path / f"errors/{rows[fault]['run_id']}.txt").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gama=0.9"], "gamma?"),
        (["env=CartPole-v1", "ppo.use_sde=true"], "continuous actions"),
        (["-j", 0], "-j must be"),
        (["--scheduler", "tls://127.0.0.1:1", "gamma=1"], "TLS credentials"),
        (["--scheduler", "tcp://127.0.0.1:port", "gamma=1"], "tcp://HOST:PORT"),
    ],
)
def test_invalid_argument_prints_one_line_and_writes_nothing(tmp_path, arguments, message):
    result = run_cli("run", *arguments, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert (result.returncode, message in line) == (2, True), line
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "arguments", "message", "traceback_files"),
    [
        ("def Env():\n    return 1 / 0", [], "line 2, in Env\n    return 1 / 0", {"my_env.py"}),
        ("def Env(:", [], "SyntaxError", {"my_env.py"}),
        ("import ctypes\nctypes.CDLL(None).exit(0)", [], "exited with status 0", set()),
        ("import time\ntime.sleep(99)", ["--timeout", 1], "timed out", None),
    ],
)
def test_broken_environment_writes_nothing(tmp_path, source, arguments, message, traceback_files):
    (tmp_path / "my_env.py").write_text(source)
    result = run_cli("run", "env=my_env.py:Env", *arguments, "-j", 1, cwd=tmp_path)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    files = {os.path.basename(path) for path in re.findall('File "(.*?)"', result.stderr)}
    if traceback_files is None:  # a timeout shows the whole stack
        assert "my_env.py" in files
    else:
        assert files == traceback_files
    assert [path.name for path in tmp_path.iterdir()] == ["my_env.py"]


def test_missing_extra_names_its_install_command(tmp_path):
    (tmp_path / "mujoco.py").write_text("raise ImportError")  # `python -m` finds this first
    result = run_cli("run", "env=Hopper-v5", "-j", 1, cwd=tmp_path)
    assert (result.returncode, "pip install '.[mujoco]'" in result.stderr) == (2, True)


def test_dry_run_lists_runs_and_estimates_their_time(tmp_path):
    # Each run sleeps for 1,000 s in all.
    environment = [SLIDER[0], TINY[0], "env.kwargs.delay=0.01", "steps=1e5", "ppo.n_steps=64"]
    arguments = [*environment, "gae_lambda=0,1", "seeds=[7]", "-j", 1, "--dry-run"]
    *lines, total, estimate = run_cli("run", *arguments, cwd=tmp_path).stdout.splitlines()
    assert [line.split()[2:] for line in lines[1:]] == [
        [f"gae_lambda={value}", "gamma=0.99", "seed=7"] for value in (0, 1)
    ]
    assert total == "2 runs in results/sweeps/Slider: 0 reused, 2 to train."
    number, unit = re.fullmatch(r"Estimated time: (\S+) (min|h) on 1 worker.", estimate).groups()
    assert float(number) * {"min": 60, "h": 3600}[unit] >= 1950  # load can only add to it
    assert not any(tmp_path.iterdir())


def test_script_needs_no_main_guard_and_imports_no_torch(tmp_path):
    overrides = [*SLIDER, "gamma=1", "seeds=1"]
    (tmp_path / "script.py").write_text(
        f"import sys, gaesweep\nresults = gaesweep.run({overrides}, out='out')\n"
        "print(len(results.curves), {'torch', 'numba'} & set(sys.modules))"
    )
    stdout = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert stdout == "50 set()\n"
    assert (tmp_path / "out/report.html").exists()
