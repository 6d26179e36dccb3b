"""`gaesweep evaluate`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from gaesweep.cli.reports import Minimize, OptionalMetric
from gaesweep.config.defaults import DEFAULT_EPISODES
from gaesweep.terminal import print_text
lazy from gaesweep.analysis.policy_evaluation import format_evaluations_json
lazy from gaesweep.integrations.export import evaluate_and_export
lazy from gaesweep.results import load


def evaluate(
    sweep_directory: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep's directory.")],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Name a cell by its settings. Repeatable."),
    ] = None,
    metric: OptionalMetric = None,
    minimize: Minimize = False,
    episodes: Annotated[
        int, typer.Option(metavar="N", help="Fresh episodes a policy.")
    ] = DEFAULT_EPISODES,
    export: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the cell's best policy and its settings here."),
    ] = None,
    video: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Record an episode of that policy, as .mp4 or .gif."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score the recommended cell's policies on fresh episodes, and export one.

    This unpickles the sweep's models and runs its environment: use it on sweeps that you trust.

    \b
    Examples:
      gaesweep evaluate results/sweeps/Pendulum-v1 --export policy --video policy.mp4
      gaesweep evaluate results/sweeps/Pendulum-v1 --only gamma=0.99 --only gae_lambda=0.9
    """
    results = load(sweep_directory, metric=metric, minimize=minimize, only=only or ())
    with redirect_stdout(sys.stderr):  # the environment may print
        evaluations = evaluate_and_export(results, episodes, export, video)
    print_text(format_evaluations_json(evaluations) if json else "\n\n".join(map(str, evaluations)))
