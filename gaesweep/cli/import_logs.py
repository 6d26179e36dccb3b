"""`gaesweep import`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from gaesweep.cli.reports import (
    Margin,
    Minimize,
    OptionalConfidence,
    OptionalMetric,
    print_and_write_report,
)
from gaesweep.errors import InputError
lazy from gaesweep.integrations.logs.importer import import_logs
lazy from gaesweep.results import load
lazy from gaesweep.stats.comparison import check_confidence, check_margin


def import_runs(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH|KEY=VALUE",
            help="Log files or directories to search, and the settings that the logs lack.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or existing sweep directory.")],
    metric: OptionalMetric = None,
    minimize: Minimize = False,
    margin: Margin = None,
    confidence: OptionalConfidence = None,
    json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Read PPO runs from the logs of RL Zoo, SB3 or CleanRL, and compare them.

    The keys are those of `gaesweep run`, with one value each, and seed, source and action_repeat.

    \b
    Examples:
      gaesweep import logs/ppo --out results/zoo
      gaesweep import runs --out results/cleanrl
      gaesweep import monitor_logs gamma=0.99 gae_lambda=0.9 steps=100000 --out results/sb3
    """
    overrides = list(filter(_is_override, arguments))
    paths = [Path(argument).expanduser() for argument in arguments if not _is_override(argument)]
    if not paths:
        raise InputError(f"Expected a PATH that exists, got only {' '.join(overrides)}.")
    if margin is not None:
        check_margin(margin)
    if confidence is not None:
        check_confidence(confidence)
    out = out.expanduser()
    import_logs(paths, overrides, out, metric)
    results = load(out, metric=metric, minimize=minimize, margin=margin, confidence=confidence)
    print_and_write_report(results, json=json)


def _is_override(argument: str) -> bool:
    """Hydra's multirun names directories like `gamma=0.9`, so a path that exists is a path."""
    return re.match(r"\+*[\w.]+=", argument) is not None and not os.path.exists(argument)
