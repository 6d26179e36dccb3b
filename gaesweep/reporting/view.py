"""A view, which is a set of report options: its arguments, and the names of its files."""

from pathlib import Path

from gaesweep.analysis.filters import parse_filter
from gaesweep.analysis.options import get_recorded_options
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import format_value
from gaesweep.config.defaults import DEFAULT_METRIC
from gaesweep.config.ids import compute_digest, make_slug
from gaesweep.storage.directory import CURVES, MANIFEST, RUNS

FIGURES = "figures"
MAX_SLUG_LENGTH = 64  # three of these must fit in a file name


def make_file_slug(text: str) -> str:
    """Return `text` as part of a figure's file name. It never contains `--`, as a suffix does."""
    return make_slug(text, "-", MAX_SLUG_LENGTH)


def list_scoring_arguments(results: Results) -> list[str]:
    """Return the arguments with which `gaesweep report` scores as `results` does.

    There are none for the scoring of the sweep's latest command, which is the default.
    """
    arguments = results.options.to_arguments()
    recorded = get_recorded_options(results.tables.manifest).to_arguments()
    if arguments == recorded:
        return []
    # Only --metric discards the recorded options.
    return ["--metric", DEFAULT_METRIC] * (
        bool(recorded) and "--metric" not in arguments
    ) + arguments


def make_view_suffix(results: Results, by: str | None = None, *, bare: bool = False) -> str:
    """Return what non-default options add to the file names, such as "--final_return".

    Args:
        results: The sweep, as scored and filtered.
        by: The key of `--by`.
        bare: Whether the figures are bare.
    """
    options, arguments = results.options, list_scoring_arguments(results)
    parts = [options.metric] * ("--metric" in arguments) + ["minimize"] * (
        "--minimize" in arguments
    )
    parts += [
        f"{name}-{format_value(float(getattr(options, name)))}"
        for name in ("margin", "confidence")
        if f"--{name}" in arguments
    ]
    parts += ["-".join([key, *values]) for key, values in sorted(map(parse_filter, options.only))]
    parts += [f"by-{by}"] * bool(by) + ["bare"] * bare
    # A value that a file name cannot spell, such as -1, must not take the name of another.
    slugs = [p if (s := make_file_slug(p)) == p else s + compute_digest(p, "_") for p in parts]
    suffix = "".join(f"--{slug}" for slug in slugs)
    if len(suffix.encode()) > MAX_SLUG_LENGTH + 2:
        return f"--{make_file_slug(suffix + compute_digest(suffix, '_'))}"
    return suffix


def find_current_report(results: Results) -> Path | None:
    """Return the page of `results` if its report is newer than its tables, which spares drawing."""
    directory, suffix = results.sweep_directory, make_view_suffix(results)
    inputs = [path for name in (MANIFEST, RUNS, CURVES) if (path := directory / name).exists()]
    modified = max(path.stat().st_mtime_ns for path in inputs)
    outputs = [
        directory / name for name in (f"report{suffix}.html", f"summary{suffix}.csv", FIGURES)
    ]
    is_current = all(path.exists() and path.stat().st_mtime_ns >= modified for path in outputs)
    return outputs[0] if is_current else None
