"""A real Dask scheduler and workers on loopback."""

import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import dask
import psutil
import pytest
import worker_jobs
from clusters import start_loopback_cluster
from sweeping import TINY, TOYS, have_exited, read_rows_and_curves, wait_until
from worker_jobs import make_job

from gaesweep import run
from gaesweep.execution.cluster import ClusterWorkers
from gaesweep.execution.events import AttemptStarted, RolloutEnded
from gaesweep.execution.local import Worker


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address and two worker processes."""
    processes, scheduler_file = [], tmp_path / "scheduler.json"

    def start_process(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", *arguments]
        processes.append(psutil.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    start_process("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
    try:
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        start_process("worker", address, "--nthreads", "1", "--no-nanny")
        start_process("worker", address, "--nthreads", "1")
        yield address, processes[1:]
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                for member in [process, *process.children(recursive=True)]:
                    member.kill()


@pytest.fixture
def adaptive_cluster():
    """It has no worker until a task waits for one."""
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "100ms"}),
        start_loopback_cluster(0) as local_cluster,
    ):
        local_cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        yield local_cluster


def test_tables_equal_local_ones_with_killed_worker_and_no_shared_file(cluster, tmp_path):
    (address, workers), out = cluster, tmp_path / "cluster"
    (tmp_path / "source").mkdir()
    shutil.copy(TOYS, tmp_path / "source/sibling.py")
    (tmp_path / "source/my_env.py").write_text("from sibling import Slider")
    env = [f"env={tmp_path}/source/my_env.py:Slider", "env.kwargs.delay=1e-4"]
    overrides = [*env, *TINY, "gae_lambda=0.5,1", "seeds=auto", "auto.max_seeds=4"]
    run(overrides, out=tmp_path / "local", jobs=1, report=False)

    with ThreadPoolExecutor(1) as thread:
        sweep = thread.submit(run, overrides, out=out, scheduler=address, report=False)
        wait_until(lambda: sweep.done() or (out / "sweep.yaml").exists())
        shutil.rmtree(tmp_path / "source")
        wait_until(lambda: sweep.done() or workers[0].children())  # it has started a run
        orphans = workers[0].children(recursive=True)
        assert not sweep.done(), sweep.result()
        workers[0].kill()
        sweep.result(timeout=300)
    assert read_rows_and_curves(out) == read_rows_and_curves(tmp_path / "local")
    wait_until(lambda: have_exited(orphans), 30)


def test_adaptive_cluster_scales_up_from_no_worker(adaptive_cluster, tmp_path):
    overrides = [f"env={TOYS}:Slider", *TINY, "gamma=1", "seeds=2"]
    address = adaptive_cluster.scheduler_address
    results = run(overrides, out=tmp_path, scheduler=address, report=False, time_limit="5m")
    assert results.runs["status"].tolist() == ["done", "done"]


def test_job_has_local_hash_seed_live_events_and_ends_on_close(adaptive_cluster, tmp_path):
    steps, gate_path, pid_path = [], tmp_path / "gate", tmp_path / "pids"

    def handle_event(event):
        if isinstance(event, RolloutEnded):
            steps.append(event.step)
            gate_path.touch()

    set_job = make_job(worker_jobs.list_set_of_strings)
    with closing(ClusterWorkers(adaptive_cluster.scheduler_address)) as workers:
        with closing(Worker()) as worker:
            assert workers.submit(set_job).result(60).value == worker.run_job(set_job).value
        event_job = make_job(worker_jobs.emit_steps, range(200), gate_path, timeout=60)
        assert workers.submit(event_job, handle_event).result(90).error == ""
        assert steps == list(range(200))

        workers.submit(
            make_job(worker_jobs.start_subprocesses, pid_path, worker_jobs.hang_with_gil)
        )
        wait_until(lambda: pid_path.exists() and pid_path.read_text())
        processes = [psutil.Process(int(pid)) for pid in pid_path.read_text().split()]
    wait_until(lambda: have_exited(processes), 30)


def test_lost_workers_count_only_against_job_that_was_running(adaptive_cluster):
    scheduler, events = adaptive_cluster.scheduler, []
    scheduler.allowed_failures = 0
    with closing(ClusterWorkers(adaptive_cluster.scheduler_address)) as workers:
        running = workers.submit(make_job(signal.pause), events.append)
        queued = workers.submit(make_job(divmod, 7, 2))
        for attempt_count in range(1, 5):
            wait_until(lambda: events == [AttemptStarted()] * attempt_count, 60)  # noqa: B023
            [address] = scheduler.workers
            adaptive_cluster.sync(scheduler.remove_worker, address, stimulus_id="test")
        assert "4 workers were lost" in running.result(60).error
        assert queued.result(60).value == (3, 1)
