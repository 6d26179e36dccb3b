"""Real worker processes, with jobs that need no Torch."""

import os
import signal
import sys
from contextlib import closing

import psutil
import pytest
import worker_jobs
from sweeping import have_exited, wait_until
from worker_jobs import make_job

from gaesweep.execution.jobs import Job
from gaesweep.execution.local import LocalWorkers, Worker


@pytest.fixture(scope="module")
def worker():
    with closing(Worker()) as shared_worker:
        yield shared_worker


def have_pids_exited(pid_path):
    pids = set(map(int, pid_path.read_text().split()))
    assert len(pids) == 3
    return have_exited(process for process in psutil.process_iter() if process.pid in pids)


def test_job_state_does_not_reach_next_job(worker):
    job = make_job(worker_jobs.read_and_change_state)
    first, *others = (worker.run_job(job).value for _ in range(3))
    assert (first["variable"], first["global"], first["thread_count"]) == (None, False, 1)
    assert others == [first, first]


def test_set_order_is_same_in_every_worker(monkeypatch):
    orders = []
    for seed in ("1", "random"):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        with closing(Worker()) as worker:
            orders.append(worker.run_job(make_job(worker_jobs.list_set_of_strings)).value)
    assert len(orders[0]) == 20 and orders[0] == orders[1]


@pytest.mark.parametrize(
    ("job", "error", "function_in_traceback"),
    [
        (make_job(worker_jobs.exit_natively), "exited with status 0", ""),
        (make_job(worker_jobs.crash), "signal 11", "crash"),
        (make_job(worker_jobs.hang_with_gil, timeout=0.2), "timed out after 0.2 s", "hang_with"),
        (make_job(worker_jobs.kill_worker), "signal 9", ""),
        (make_job(divmod, 1, 0), "ZeroDivisionError", "call_function"),
        (Job(worker_jobs.load_missing_function, ()), "ImportError: no module named torch", ""),
    ],
)
def test_failure_ends_only_its_job(worker, job, error, function_in_traceback):
    result = worker.run_job(job)
    assert result.value is None and error in result.error
    assert function_in_traceback in result.traceback
    assert worker.run_job(make_job(divmod, 7, 2)).value == (3, 1)


def test_timeout_excludes_paused_time(worker):
    result = worker.run_job(make_job(worker_jobs.sleep_while_paused, 1.0, timeout=0.8))
    assert result.error == ""


def test_job_is_retried_after_sigterm(worker, tmp_path):
    assert worker.run_job(make_job(worker_jobs.terminate_once, tmp_path / "x")).value == "retried"


@pytest.mark.parametrize(
    "then", [int, worker_jobs.crash, worker_jobs.exit_natively, worker_jobs.hang_with_gil]
)
def test_subprocesses_end_with_job(worker, tmp_path, then):
    worker.run_job(make_job(worker_jobs.start_subprocesses, tmp_path / "pids", then, timeout=2))
    wait_until(lambda: have_pids_exited(tmp_path / "pids"), 10)


def test_subprocesses_end_on_close(tmp_path):
    pid_path = tmp_path / "pids"
    with closing(LocalWorkers(1)) as workers:
        workers.submit(make_job(worker_jobs.start_subprocesses, pid_path, signal.pause))
        wait_until(lambda: pid_path.exists() and pid_path.read_text())
        assert not have_pids_exited(pid_path)
    wait_until(lambda: have_pids_exited(pid_path), 10)


def test_subprocesses_end_after_driver_is_killed(tmp_path):
    pid_path = tmp_path / "pids"
    script = (
        "from worker_jobs import *; from gaesweep.execution.local import Worker\n"
        f"Worker().run_job(make_job(start_subprocesses, {str(pid_path)!r}, hang_with_gil))"
    )
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with psutil.Popen([sys.executable, "-c", script], env=variables) as driver:
        wait_until(lambda: pid_path.exists() and pid_path.read_text())
        descendants = driver.children(recursive=True)
        driver.kill()
    assert len(descendants) == 4  # the worker, the job, its child and the daemon
    wait_until(lambda: have_exited(descendants), 10)


def test_events_arrive_in_order_while_job_runs(worker, tmp_path):
    steps, gate_path = [], tmp_path / "gate"

    def handle_event(event):
        steps.append(event.step)
        gate_path.touch()

    job = make_job(worker_jobs.emit_steps, range(2000), gate_path, timeout=60)
    assert worker.run_job(job, handle_event).error == ""
    assert steps == list(range(2000))


def test_requested_preload_reaches_later_jobs(worker):
    jobs = [make_job(worker_jobs.ask_for_preload, value) for value in "abc"]
    assert [worker.run_job(job).value for job in jobs] == [[], ["a"], ["a", "b"]]


def test_result_has_each_warning_once(worker):
    result = worker.run_job(make_job(worker_jobs.warn_repeatedly))
    assert result.warnings == ["logged once", "warned once"]


def test_job_output_goes_to_standard_error_once(capfd):
    with closing(Worker()) as worker:
        errors = [worker.run_job(make_job(worker_jobs.print_lines)).error for _ in range(2)]
    assert all(error.startswith("SystemExit: 5") for error in errors)
    assert capfd.readouterr() == ("", "from Python\nfrom C\n" * 2)
