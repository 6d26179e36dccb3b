"""`seeds=auto` through the real driver, with scores drawn by seed and simulated workers."""

import random
import time
from collections import Counter
from concurrent.futures import Future

import numpy as np
import pandas as pd
import pytest
from sweeping import read_files, read_rows

import gaesweep
from gaesweep.config.columns import BINS
from gaesweep.config.defaults import DEFAULT_MAX_SEEDS
from gaesweep.execution import driver
from gaesweep.execution.job_functions import load_train
from gaesweep.execution.jobs import JobResult, execute_job
from gaesweep.execution.status import read_status
from gaesweep.reporting.advice import list_next_steps
from gaesweep.stats.allocation import get_next_seed_count
from gaesweep.storage.records import RunResult, RunStatus

MEANS = {0: 20, 0.5: 60, 0.9: 97, 0.95: 100, 1: 88}
GRID = ["env=CartPole-v1", "gae_lambda=0,0.5,0.9,0.95,1"]
AUTO = [*GRID, "seeds=auto"]


def draw_score(run):
    rng = np.random.default_rng([run.seed, int(100 * run.cell.gae_lambda)])
    return round(rng.normal(MEANS[run.cell.gae_lambda], 12), 3)


def simulate_run(run):
    score = draw_score(run)
    scores = dict.fromkeys(("auc", "eval_return"), score) | {"final_return": -score}
    scores |= dict.fromkeys(("initial_return", "initial_sampled_return"), 0.0)
    curve = {"step": list(range(1, BINS + 1)), "return": [score] * BINS}
    return JobResult(RunResult(RunStatus.DONE, scores, curve), seconds=1.0)


class Simulation:
    """Completes one running job, chosen at random, whenever the driver has nothing else to do."""

    def __init__(self):
        self.rng, self.simulate_run = random.Random(0), simulate_run
        self.interrupt_after = None

    def __call__(self, worker_count):
        self.worker_count, self.running = worker_count, []
        self.submitted, self.busy_counts = [], []
        return self

    def preload(self, preload, start, stop): ...
    def close(self): ...

    def count_slots(self):
        return self.worker_count

    def count_queue_slots(self):
        return 0

    def submit(self, job, handle_event=None):
        future = Future()
        if job.load_function is load_train:
            self.submitted.append(job.arguments[0])
            self.running.append((job.arguments[0], future))
        else:
            future.set_result(execute_job(job, None))
        return future

    def complete_job(self):
        if len(self.busy_counts) == self.interrupt_after:
            raise KeyboardInterrupt
        self.busy_counts.append(len(self.running))
        run, future = self.running.pop(self.rng.randrange(len(self.running)))
        future.set_result(self.simulate_run(run))


@pytest.fixture
def simulation(monkeypatch, tmp_path):
    simulation = Simulation()
    receive_messages = driver.Executor._receive_messages

    def complete_and_receive(executor):
        if executor._messages.empty():
            simulation.complete_job()
        return receive_messages(executor)

    monkeypatch.setattr(driver, "LocalWorkers", simulation)
    monkeypatch.setattr(driver.Executor, "_receive_messages", complete_and_receive)
    monkeypatch.chdir(tmp_path)
    return simulation


def run_sweep(overrides=AUTO, out="out", jobs=2, **options):
    return gaesweep.run(overrides, out=out, jobs=jobs, report=False, **options)


def count_seeds(results):
    return Counter(results.runs["gae_lambda"])


def replay_with_compare(runs, seed_count, **options):
    """Return the seed counts that the public `compare` leads to."""
    counts = dict.fromkeys(MEANS, seed_count)
    while True:
        scores = runs.pivot(index="seed", columns="gae_lambda", values="auc")
        scores = pd.DataFrame({key: scores[key][:count] for key, count in counts.items()})
        comparison = gaesweep.compare(scores, margin=10, baseline=0, **options)
        if not comparison["needs_seeds"].any():
            return counts
        for key in comparison.index[comparison["needs_seeds"]]:
            counts[key] = min(get_next_seed_count(counts[key]), DEFAULT_MAX_SEEDS)


@pytest.mark.parametrize("goal", ["best", "range"])
def test_seed_counts_equal_replay_of_compare(simulation, goal):
    results = run_sweep([*AUTO, f"auto.goal={goal}"], margin=10)
    counts = count_seeds(results)
    assert counts == replay_with_compare(results.runs, 3, goal=goal)
    assert counts[0] < counts[0.95] and counts[0.95] > 3
    [recommended] = results.summary.query("recommended").to_dict("records")
    assert recommended["verdict"] == "good" and recommended["gae_lambda"] in (0.9, 0.95)
    assert not results.summary["needs_seeds"].any()


def test_stored_runs_do_not_depend_on_workers_or_interruptions(simulation, tmp_path):
    overrides = [*AUTO, "steps=4096,8192"]  # two groups
    run_sweep(overrides, out="serial", jobs=1)
    expected = read_rows(tmp_path / "serial")
    assert len(simulation.submitted) <= len(expected) + 2
    for jobs in (3, 40):
        run_sweep(overrides, out=f"parallel{jobs}", jobs=jobs)
        assert read_rows(tmp_path / f"parallel{jobs}") == expected

    for simulation.interrupt_after in (20, 13, 4, 1, 7, 5):
        with pytest.raises(KeyboardInterrupt):
            run_sweep(overrides, out="resumed", jobs=4)
        assert not read_status(tmp_path / "resumed").is_finished
    simulation.interrupt_after = None
    run_sweep(overrides, out="resumed", jobs=2)
    assert read_rows(tmp_path / "resumed") == expected


def test_workers_stay_busy_between_rounds(simulation):
    results = run_sweep(jobs=4)
    assert len(results.runs) > 30 and np.mean(simulation.busy_counts) > 0.95 * 4


def test_finished_sweep_trains_and_writes_nothing(simulation, tmp_path):
    run_sweep()
    status = read_status(tmp_path / "out")
    assert status.is_finished and status.counts["missing"] == 0
    files = read_files(tmp_path / "out")
    run_sweep()
    assert simulation.submitted == [] and read_files(tmp_path / "out") == files


def test_auto_extends_fixed_seeds(simulation):
    run_sweep([*GRID, "seeds=5"])
    results = run_sweep(margin=10)
    assert min(run.seed for run in simulation.submitted) == 5
    assert count_seeds(results) == replay_with_compare(results.runs, 5)


def test_cells_of_earlier_commands_get_seeds_too(simulation):
    settings = ["ppo.net_arch=[8]", "ppo.learning_rate=lin_1e-3", "normalize=obs", "engine=sb3"]
    run_sweep(["env=CartPole-v1", "gae_lambda=0.9,0.95", "value_lambda=1", "seeds=2", *settings])
    results = run_sweep(["env=CartPole-v1", "gae_lambda=0,0.5,1", "seeds=auto"], margin=10)
    assert len(results.summary) == 5
    assert results.summary.query("recommended")["verdict"].tolist() == ["good"]
    assert count_seeds(results)[0.95] > 3 and not results.summary["needs_seeds"].any()


def test_narrowed_grid_gets_all_the_seeds(simulation):
    run_sweep([*GRID, "seeds=3"])
    run_sweep(["env=CartPole-v1", "gae_lambda=0.9,1", "seeds=auto"], margin=10)
    trained = {run.cell.gae_lambda for run in simulation.submitted}
    assert trained == {0.9, 1}


def test_metric_and_minimize_direct_the_seeds(simulation):
    counts = count_seeds(run_sweep(margin=10))
    options = {"margin": 10, "metric": "final_return"}
    minimized = count_seeds(run_sweep(out="minimized", minimize=True, **options))
    maximized = count_seeds(run_sweep(out="maximized", **options))
    assert minimized == counts
    assert maximized[0] > maximized[0.95]


def test_max_seeds_limits_every_cell(simulation, caplog):
    results = run_sweep([*AUTO, "auto.max_seeds=6"], margin=0, jobs=8)
    assert max(count_seeds(results).values()) == 6
    assert max(run.seed for run in simulation.submitted) == 5
    assert "auto.max_seeds=6" in caplog.text


@pytest.mark.parametrize("failing_lambda", [0, 0.95])
def test_failed_run_is_tried_once_and_again_on_resume(simulation, failing_lambda):
    def fail_some_runs(run):
        is_failing = run.cell.gae_lambda == failing_lambda and run.seed >= 2
        return JobResult(error="OSError: no licence") if is_failing else simulate_run(run)

    simulation.simulate_run = fail_some_runs
    runs = run_sweep(jobs=1).runs
    assert runs.query("status == 'failed'")[["gae_lambda", "seed"]].values.tolist() == [
        [failing_lambda, 2]
    ]
    assert len(runs) < 150
    simulation.simulate_run = simulate_run
    results = run_sweep()
    assert set(results.runs["status"]) == {"done"}
    assert results.summary.query("recommended")["verdict"].tolist() == ["good"]


def test_status_names_the_command_that_retries_a_later_round(simulation, tmp_path):
    simulation.simulate_run = lambda run: (
        JobResult(error="OSError: no licence") if run.seed == 3 else simulate_run(run)
    )
    run_sweep()
    [command] = read_status(tmp_path / "out").commands
    assert "seeds=auto" in command
    simulation.simulate_run = simulate_run
    run_sweep()
    assert read_status(tmp_path / "out").commands == []


def test_advice_after_an_interrupt_omits_finished_commands(simulation, tmp_path):
    run_sweep([*GRID, "seeds=4"])
    simulation.interrupt_after = 0
    with pytest.raises(KeyboardInterrupt):
        run_sweep()
    [step] = list_next_steps(gaesweep.load(tmp_path / "out"), tmp_path / "out")
    [command] = step.commands
    assert "seeds=auto" in command and step.commands == read_status(tmp_path / "out").commands


def test_identical_failures_stop_the_sweep(simulation):
    simulation.simulate_run = lambda run: JobResult(error=f"OSError: port {run.seed} is in use")
    assert 7 <= len(run_sweep([*GRID, "seeds=20"], jobs=1).runs) <= 10


def test_time_limit_returns_results_so_far(simulation, monkeypatch, tmp_path):
    monotonic = time.monotonic
    simulation(1)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 60 * len(simulation.busy_counts))
    results = run_sweep(jobs=1, time_limit="17.5m")
    assert len(results.runs) in (17, 18) and results.summary["recommended"].sum() == 1
    assert not read_status(tmp_path / "out").is_finished


def test_time_limit_before_first_run_raises(simulation):
    with pytest.raises(gaesweep.InputError, match="no finished run"):
        run_sweep(time_limit=1e-6)


def test_user_column_gets_one_round_per_command(simulation, tmp_path, caplog):
    run_sweep([*GRID, "seeds=3"])
    path = tmp_path / "out/runs.csv"
    runs = pd.read_csv(path, dtype=str, keep_default_na=False)
    runs.assign(quality=runs["auc"]).to_csv(path, index=False)
    results = run_sweep(metric="quality", margin=10)
    assert max(count_seeds(results).values()) == get_next_seed_count(3)
    assert "column quality" in caplog.text


@pytest.mark.parametrize(
    "options",
    [{"metric": "cost"}, {"margin": -1}, {"confidence": 95}, {"time_limit": "1,5h"}, {"jobs": 0}],
)
def test_invalid_option_is_refused_before_training(simulation, tmp_path, options):
    [name] = options
    with pytest.raises(
        gaesweep.InputError, match={"jobs": "-j", "time_limit": "limit"}.get(name, name)
    ):
        run_sweep(**options)
    assert not any(tmp_path.iterdir())
