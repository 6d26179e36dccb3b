"""The diagnosis of one trained run of a sweep."""

import logging
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits
lazy from gymnasium import Env

from gaesweep.analysis.options import get_recorded_options
from gaesweep.analysis.results import Results
from gaesweep.diagnostics.options import DEFAULT_LAMBDAS, MAX_SEED, parse_integers, parse_numbers
from gaesweep.diagnostics.trained_policy.estimate import BatchSettings, compare_lambdas
from gaesweep.errors import InputError
from gaesweep.storage.directory import RUNS
from gaesweep.storage.frames import mark_imported_runs
from gaesweep.storage.reading import read_tables
from gaesweep.storage.records import RunStatus
from gaesweep.training.seeding import Phase, Stream, derive_seed_sequence, seed_global_generators
lazy from gaesweep.diagnostics.trained_policy.sampling import sample_folds
lazy from gaesweep.training.global_rng import preserve_rng_state
lazy from gaesweep.training.models import load_run

logger = logging.getLogger(__name__)

DEFAULT_STEPS = 1_000_000
MAX_STEPS = 20_000_000


def measure_run(
    sweep_directory: Path,
    run_id: str | None = None,
    *,
    lambdas: Iterable[float | str] = DEFAULT_LAMBDAS,
    steps: float | str = DEFAULT_STEPS,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate the gradient's error at each λ, for the policy and critic of a trained run.

    Args:
        sweep_directory: A sweep with its models.
        run_id: The run. The default is the first seed of the first group's best cell.
        lambdas: The values of GAE's λ.
        steps: The approximate number of environment steps to sample.
        seed: Seeds the actions and the environments.

    Returns:
        Columns that identify the run, followed by those of `compare_lambdas`.
    """
    lambda_axis = parse_numbers("--lambda", lambdas, 0, 1)
    [steps] = parse_integers("--steps", [steps], 1, MAX_STEPS)
    [seed] = parse_integers("--seed", [seed], 0, MAX_SEED)
    tables = read_tables(sweep_directory)
    results = Results.from_tables(tables, get_recorded_options(tables.manifest))
    run = _select_run(results, run_id, sweep_directory)

    # This imports Torch, which takes seconds, so the arguments are validated first.
    trained = load_run(sweep_directory, run.run_id)
    model = trained.model
    settings = BatchSettings(model.gamma, model.n_steps, model.n_envs, model.normalize_advantage)
    reason = "" if run_id else f", seed {run.seed} of {run.env}'s best cell (--run selects another)"
    logger.info("Sampling run %s%s.", run.run_id, reason)

    def make_env() -> Env:
        """The environment of training, even if its constructor draws random numbers."""
        with preserve_rng_state():
            seed_global_generators(
                derive_seed_sequence(trained.run.seed, Phase.TRAINING, Stream.CONSTRUCTION)
            )
            return trained.make_env()

    with threadpool_limits(1):
        folds, env_steps = sample_folds(
            model.policy,
            trained.normalizer,
            make_env,
            settings,
            steps,
            seed,
            trained.run.cell.frame_stack,
        )
        table = compare_lambdas(folds, settings, lambda_axis)
    run_columns = {
        "run_id": run.run_id,
        "env": run.env,
        "gamma": run.gamma,
        "trained_lambda": run.gae_lambda,
        "batch_steps": settings.size,
        "env_steps": env_steps,
    }
    return table.assign(**run_columns)[[*run_columns, *table.columns]]


def _select_run(results: Results, run_id: str | None, sweep_directory: Path) -> pd.Series:
    runs = results.runs
    if run_id is None:
        candidates = pd.concat([results.best_runs(), runs[~runs.superseded]])
        done = candidates[(candidates.status == RunStatus.DONE) & ~mark_imported_runs(candidates)]
        if done.empty:
            raise InputError(
                f"{sweep_directory} has no finished run with a policy, which an imported run "
                "lacks; see `gaesweep status`."
            )
        return done[done.cell == done.cell.iloc[0]].sort_values("seed").iloc[0]
    if (matches := runs[runs.run_id == run_id]).empty:
        raise InputError(
            f"--run {run_id} is not in {sweep_directory / RUNS}. "
            f"Use a run_id such as {runs.run_id.iloc[0]}."
        )
    if (status := matches.status.iloc[0]) != RunStatus.DONE:
        raise InputError(f"--run {run_id} has status {status} and no policy. Use a finished run.")
    if mark_imported_runs(matches).any():
        raise InputError(f"--run {run_id} was imported and has no policy. Use a native run.")
    return matches.iloc[0]
