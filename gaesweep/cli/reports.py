"""`gaesweep plot` and `gaesweep report`, and the options that other commands share with them."""

from pathlib import Path
from typing import Annotated

import typer

from gaesweep.config.defaults import DEFAULT_WIDTH
from gaesweep.errors import InputError
from gaesweep.terminal import format_count, print_text
lazy from gaesweep.analysis.interactions import analyze_interactions
lazy from gaesweep.reporting import output
lazy from gaesweep.reporting.json_output import format_json
lazy from gaesweep.reporting.plots.sweeps import format_differences
lazy from gaesweep.reporting.text import describe_missing_runs, format_summary
lazy from gaesweep.reporting.view import FIGURES, find_current_report
lazy from gaesweep.results import Results, load

_METRIC_HELP = (
    "Score runs by auc, final_return, eval_return, an info key such as is_success, or another "
    "numeric column of runs.csv."
)
_CONFIDENCE_HELP = "The probability that all good and worse labels hold."

Metric = Annotated[str, typer.Option(metavar="NAME", help=_METRIC_HELP)]
Confidence = Annotated[float, typer.Option(metavar="P", help=_CONFIDENCE_HELP)]
# For the commands that read a sweep, whose defaults are those that it was run with.
OptionalMetric = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"{_METRIC_HELP} By default, as the sweep was run."),
]
OptionalConfidence = Annotated[float | None, typer.Option(metavar="P", help=_CONFIDENCE_HELP)]
Minimize = Annotated[bool, typer.Option("--minimize", help="A lower score is better.")]
Margin = Annotated[
    float | None,
    typer.Option(
        metavar="SCORE",
        help="The shortfall from the best cell that still counts as good. By default, a tenth of "
        "the best cell's gain over an untrained policy.",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=A,B", help="Keep only the cells with these values. Repeatable."),
]
By = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Give the best λ for each value of this setting."),
]
Format = Annotated[str, typer.Option("--format", metavar="TYPE", help="png, pdf or svg.")]
Width = Annotated[
    float, typer.Option(metavar="INCHES", help="Figure width; 3.25 fits one column of a paper.")
]
Bare = Annotated[bool, typer.Option("--bare", help="Draw figures without titles and notes.")]
DrawAll = Annotated[
    bool, typer.Option("--all", help="Draw every figure of a large sweep, not just the main ones.")
]


def plot(
    directories: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Sweep directories.")],
    metric: OptionalMetric = None,
    minimize: Minimize = False,
    margin: Margin = None,
    confidence: OptionalConfidence = None,
    only: Only = None,
    by: By = None,
    file_format: Format = "png",
    width: Width = DEFAULT_WIDTH,
    bare: Bare = False,
    draw_all: DrawAll = False,
) -> None:
    """Draw a sweep's figures again, or compare several sweeps.

    \b
    Examples:
      gaesweep plot results/sweeps/Pendulum-v1 --format pdf --width 3.25 --bare --only gamma=0.99
      gaesweep plot results/small results/large
    """
    options = output.OutputOptions(width, bare, file_format, draw_all)
    if by is not None and len(directories) > 1:
        raise InputError(f"--by takes one sweep directory, got {len(directories)}.")
    sweeps = [
        load(
            path,
            metric=metric,
            minimize=minimize,
            margin=margin,
            confidence=confidence,
            only=only or (),
        )
        for path in directories
    ]
    if len({(results.options.metric, results.options.minimize) for results in sweeps}) > 1:
        raise InputError("The sweeps were run with different metrics. Choose one with --metric.")
    if len(sweeps) == 1:
        interactions = [] if by is None else analyze_interactions(sweeps[0], by)
        written = output.write_figures(sweeps[0], options, interactions)
    else:
        written = output.write_sweep_comparison(sweeps, options)
        print_text(format_differences(sweeps))
    for results in sweeps:
        if notice := describe_missing_runs(results):
            print_text(f"{results.sweep_directory}: {notice}")
    print_text("\n".join(map(str, written.figures)) or "No current run has a score to draw.")
    _print_skipped_count(written)


def report(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep directory.")],
    metric: OptionalMetric = None,
    minimize: Minimize = False,
    margin: Margin = None,
    confidence: OptionalConfidence = None,
    only: Only = None,
    by: By = None,
    file_format: Format = "png",
    width: Width = DEFAULT_WIDTH,
    bare: Bare = False,
    draw_all: DrawAll = False,
    json: Annotated[
        bool, typer.Option("--json", help="Print the results as JSON, and write nothing.")
    ] = False,
) -> None:
    """Print the recommendation, and write the tables, the figures and report.html again.

    \b
    Examples:
      gaesweep report results/sweeps/Pendulum-v1
      gaesweep report results/sweeps/Pendulum-v1 --metric final_return --margin 50
      gaesweep report results/sweeps/Pendulum-v1 --by gamma
    """
    results = load(
        directory,
        metric=metric,
        minimize=minimize,
        margin=margin,
        confidence=confidence,
        only=only or (),
    )
    interactions = [] if by is None else analyze_interactions(results, by)
    if json:
        print_text(format_json(results, interactions))
        return
    options = output.OutputOptions(width, bare, file_format, draw_all)
    print_text(format_summary(results, interactions))
    _print_written_files(output.write_report(results, options, interactions))


def print_and_write_report(results: Results, *, json: bool = False) -> None:
    """End a sweep: print its recommendation, and write its report unless that is up to date.

    Args:
        results: The sweep.
        json: Whether to print JSON, and to list the files on standard error.
    """
    print_text(format_json(results) if json else f"\n{format_summary(results)}")
    if page := find_current_report(results):
        print_text(f"\nThe report is up to date: {page}", error=json)
    else:
        _print_written_files(output.write_report(results), error=json)


def _print_written_files(written: output.WrittenFiles, *, error: bool = False) -> None:
    summary = written.tables[0]
    lines = [
        f"\nReport:  {written.page}",
        f"Tables:  {summary}, with .md and .tex; runs.csv, curves.csv",
        f"Figures: {summary.parent / FIGURES}",
    ]
    print_text("\n".join(lines), error=error)
    _print_skipped_count(written, error=error)


def _print_skipped_count(written: output.WrittenFiles, *, error: bool = False) -> None:
    if written.skipped_count:
        print_text(
            f"Not drawn: {format_count(written.skipped_count, 'more figure')}. "
            "`gaesweep plot` draws them with --all, or some with --only.",
            error=error,
        )
