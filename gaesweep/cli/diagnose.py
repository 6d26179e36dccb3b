"""`gaesweep diagnose`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gaesweep.errors import InputError
from gaesweep.files import require_directory
from gaesweep.terminal import print_text
lazy from gaesweep.diagnostics.output import write_outputs
lazy from gaesweep.diagnostics.tabular import report as tabular_report
lazy from gaesweep.diagnostics.tabular.bias_variance import compute_bias_variance
lazy from gaesweep.diagnostics.trained_policy import report as trained_report
lazy from gaesweep.diagnostics.trained_policy.measure import measure_run
lazy from gaesweep.reporting.plots.style import check_format


def _make_option(names: str, metavar: str, help_text: str) -> Any:
    return typer.Option(*names.split(), metavar=metavar, help=help_text)


def diagnose(
    sweep_directory: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="A sweep with its models.")
    ] = None,
    lambdas: Annotated[
        str | None,
        _make_option("--lambda --gae-lambda", "LIST", "Such as 0,0.9,1. Default: 14 from 0 to 1."),
    ] = None,
    steps: Annotated[
        str | None, _make_option("--steps", "N", "Steps to sample. Default: 2e5, or with DIR 1e6.")
    ] = None,
    seed: Annotated[int, _make_option("--seed", "N", "Seeds the sampling.")] = 0,
    output_directory: Annotated[
        Path | None, _make_option("--out", "PATH", "Default: results/diagnose, or DIR/diagnose.")
    ] = None,
    file_format: Annotated[
        str, _make_option("--format", "png|pdf|svg", "The figure's format.")
    ] = "png",
    run_id: Annotated[
        str | None,
        _make_option("--run", "RUN_ID", "With DIR. Default: the best cell's first seed."),
    ] = None,
    task: Annotated[
        str | None,
        _make_option("--task", "NAME", "Without DIR: delayed (default) or a toy-text id."),
    ] = None,
    gammas: Annotated[
        str | None, _make_option("--gamma", "LIST", "Without DIR. Default: 0.9,0.99,1.")
    ] = None,
    critic_errors: Annotated[
        str | None,
        _make_option(
            "--critic-error",
            "LIST",
            "Without DIR: in standard deviations of V. Default: 0,0.1,0.3,1.",
        ),
    ] = None,
    batches: Annotated[
        str | None,
        _make_option("--batch", "LIST", "Without DIR: episodes. Default: 1,10,100,1e3,1e4."),
    ] = None,
) -> None:
    """Measure how λ trades bias for variance.

    Without DIR, exactly, on a tabular task. With DIR, on the policy and critic of one of that
    sweep's runs. Both write a table and a figure.
    """
    tabular_options = {
        "--task": task,
        "--gamma": gammas,
        "--critic-error": critic_errors,
        "--batch": batches,
    }
    for option, value in tabular_options.items():
        if sweep_directory and value is not None:
            raise InputError(f"{option} does not apply with DIR. Omit DIR, or use --run.")
    if run_id is not None and not sweep_directory:
        raise InputError("--run requires DIR, the sweep's directory.")
    lists = {
        "lambdas": lambdas,
        "gammas": gammas,
        "critic_errors": critic_errors,
        "batches": batches,
    }
    options: dict[str, Any] = {
        key: text.split(",") for key, text in lists.items() if text is not None
    }
    options |= {key: text for key, text in (("task", task), ("steps", steps)) if text is not None}

    check_format(file_format)
    output_directory = output_directory or (sweep_directory or Path("results")) / "diagnose"
    require_directory("--out", output_directory)
    if sweep_directory:
        table = measure_run(sweep_directory, run_id, seed=seed, **options)
        summary, draw_figure = trained_report.format_summary(table), trained_report.draw_figure
    else:
        table = compute_bias_variance(seed=seed, **options)
        summary, draw_figure = tabular_report.format_summary(table), tabular_report.draw_figure
    name = table["run_id" if sweep_directory else "task"].iloc[0]
    # The summary survives a full disk, and the files survive a closed pipe.
    try:
        paths = write_outputs(table, draw_figure, output_directory, name, file_format)
    finally:
        print_text(summary)
    print_text(f"Wrote {paths[0]} and {paths[1]}")
