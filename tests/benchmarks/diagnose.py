"""Measurements of `gaesweep diagnose`.

python tests/benchmarks/diagnose.py time       both forms of the command, from start to exit
python tests/benchmarks/diagnose.py coverage   the sampled method, against exact values
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from gaesweep.diagnostics.tabular import exact
from gaesweep.diagnostics.tabular.bias_variance import make_critic
from gaesweep.diagnostics.tabular.simulation import EpisodeSample
from gaesweep.diagnostics.tabular.tasks import load_task
from gaesweep.diagnostics.trained_policy.estimate import BatchSettings, Fold, compare_lambdas

LAMBDAS = [0, 0.5, 0.8, 0.95, 1]
MEASURES = ["cosine", "variance", "bias2", "mse", "truth2"]


def sample_tabular_folds(task, values, settings, batches, rng, count=32):
    """`count` independent folds of `batches` batches each."""
    length = batches * settings.size
    episodes = int(1.3 * count * (length / exact.compute_visit_counts(task).sum() + 10))
    sample = EpisodeSample(task, episodes, rng)
    returns = sample.estimate_advantages(0 * values, settings.gamma, 1)
    pairs = sample.state * task.policy.shape[1] + sample.action
    starts = np.flatnonzero(sample.time == 0)

    def build_fold(steps):
        def compute_gradients(rows, weights):
            sums = [np.bincount(pairs[steps[rows]], row, task.policy.size) for row in weights]
            tables = np.reshape(sums, (-1, *task.policy.shape))
            return exact.sum_score_function(task.policy, tables).reshape(len(weights), -1)

        arrays = sample.reward, values[sample.state], values[sample.next_state], sample.terminated
        truncated = np.zeros(length, bool)
        return Fold(*(x[steps] for x in arrays), truncated, returns[steps], compute_gradients)

    start = 0
    for _ in range(count):
        yield build_fold(np.arange(start, start + length))
        start = starts[np.searchsorted(starts, start + length)]


def compute_expected_measures(task, values, settings, batches, rng, folds):
    """Each measure by its definition: from the exact gradient, and many independent batches."""
    truth = (
        exact.compute_gradient(task, settings.gamma).ravel()
        / exact.compute_visit_counts(task).sum()
    )
    decays = settings.gamma * np.array(LAMBDAS)
    gradients = []
    for fold in sample_tabular_folds(task, values, settings, batches, rng, folds):
        deltas = fold.rewards + settings.gamma * ~fold.terminated * fold.next_values - fold.values
        steps = np.arange(len(deltas)).reshape(settings.n_envs, batches, settings.n_steps)
        advantages, next_advantage = np.zeros((len(deltas), len(decays))), 0
        for indices in steps.T[::-1]:
            next_advantage = advantages[indices] = (
                deltas[indices, None] + ~fold.terminated[indices, None] * decays * next_advantage
            )
        for rows in (steps[:, batch].ravel() for batch in range(batches)):
            weights = advantages[rows] - settings.centred * advantages[rows].mean(0)
            weights = np.vstack([weights.T, (fold.returns - fold.values)[rows]])
            gradients.append(fold.compute_gradients(rows, weights / len(rows)))
    gradients, unbiased = np.split(np.array(gradients), [-1], axis=1)
    variance = gradients.var(0, ddof=1).sum(1)
    # Against the exact gradient, these batches' noise would exceed the small biases near λ=1.
    errors = gradients - unbiased
    bias2 = (errors.mean(0) ** 2 - errors.var(0, ddof=1) / len(errors)).sum(1)
    cosines = gradients @ truth / np.linalg.norm(gradients, axis=2) / np.linalg.norm(truth)
    columns = cosines.mean(0), variance, bias2, variance + bias2, truth @ truth
    return pd.DataFrame(dict(zip(MEASURES, columns, strict=True)))


def run_trials(task, values, settings, batches, rng, count):
    return [
        compare_lambdas(
            list(sample_tabular_folds(task, values, settings, batches, rng)), settings, LAMBDAS
        )
        for _ in range(count)
    ]


def compute_coverage(tables, expected, name):
    """The fraction of the reported intervals that contain the expected value."""
    reported = [table for table in tables if table[name].notna().all()]
    return np.mean([expected[name].between(x[f"{name}_low"], x[f"{name}_high"]) for x in reported])


def measure_coverage(count=200):
    rng, rows = np.random.default_rng(0), {}
    for name, settings, batches in (
        ("delayed", BatchSettings(0.99, 2048, 1, True), 1),
        ("delayed", BatchSettings(0.99, 256, 1, True), 2),
        ("FrozenLake-v1", BatchSettings(0.99, 64, 8, True), 4),
    ):
        task = load_task(name)
        values = make_critic(task, settings.gamma, 1, seed=0)
        expected = compute_expected_measures(
            task, values, settings, batches, rng, folds=2000 // batches
        )
        tables = run_trials(task, values, settings, batches, rng, count)
        with_cosine = [table for table in tables if table.cosine.notna().all()]
        best = expected.cosine.idxmax()
        rows[f"{name}, {32 * batches} batches of {settings.n_envs}×{settings.n_steps}"] = {
            "has cosine": len(with_cosine) / count,
            **{measure: compute_coverage(tables, expected, measure) for measure in MEASURES},
            "best is candidate": np.mean([table.could_be_best[best] for table in tables]),
            "best is highest": np.mean([table.cosine.idxmax() == best for table in with_cosine]),
            "cosine regret": np.mean(
                [expected.cosine[best] - expected.cosine[x.cosine.idxmax()] for x in with_cosine]
            ),
        }
    print(pd.DataFrame(rows).T.round(3).to_string())

    unrewarded = replace(load_task(), reward=0 * load_task().reward)
    values = rng.normal(size=len(unrewarded.start))
    tables = run_trials(unrewarded, values, BatchSettings(0.99, 512, 1, True), 1, rng, count)
    with_cosine = sum(table.cosine.notna().all() for table in tables)
    print(f"With a true gradient of zero, {with_cosine} of {count} trials gave a cosine.")


def measure_times():
    with tempfile.TemporaryDirectory() as directory:
        for arguments in (
            "run env=Pendulum-v1 gamma=0.99 gae_lambda=0.95 seeds=1 steps=3e4 --out sweep",
            "diagnose",
            "diagnose --task Taxi-v4",
            "diagnose sweep",
        ):
            start = time.perf_counter()
            command = [sys.executable, "-m", "gaesweep", *arguments.split()]
            subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)
            print(f"{time.perf_counter() - start:6.1f} s  gaesweep {arguments}")


if __name__ == "__main__":
    {"time": measure_times, "coverage": measure_coverage}[sys.argv[1]]()
