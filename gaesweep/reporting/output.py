"""Writing a sweep's figures, tables and page."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gaesweep.analysis.interactions import Interaction
from gaesweep.analysis.results import Results
from gaesweep.files import write_atomically
from gaesweep.reporting.markup import format_csv, format_latex, format_markdown
from gaesweep.reporting.methods import describe_methods
from gaesweep.reporting.page import Image, render_page
from gaesweep.reporting.plots.catalog import FigurePlan, limit_figures, plan_figures
from gaesweep.reporting.plots.layout import FigureOptions
from gaesweep.reporting.plots.style import check_format, render_figure
from gaesweep.reporting.plots.sweeps import make_sweep_labels, plan_sweep_comparison
from gaesweep.reporting.tables import build_tables
from gaesweep.reporting.view import FIGURES, make_file_slug, make_view_suffix

_INDEX = ".drawn.json"


@dataclass(frozen=True)
class OutputOptions(FigureOptions):
    """The options of figures, with their `file_format` and whether to `draw_all` of them."""

    file_format: str = "png"
    draw_all: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_format(self.file_format)


@dataclass(frozen=True)
class WrittenFiles:
    """The paths written, and how many figures were skipped because `draw_all` was not set."""

    figures: list[Path]
    skipped_count: int = 0
    tables: list[Path] = field(default_factory=list)
    page: Path | None = None


_DEFAULT_OPTIONS = OutputOptions()


def write_report(
    results: Results,
    options: OutputOptions = _DEFAULT_OPTIONS,
    interactions: Sequence[Interaction] = (),
) -> WrittenFiles:
    """Write the summary tables, the figures and report.html into the sweep directory.

    Args:
        results: The sweep.
        options: How to draw the figures.
        interactions: The results of `--by`.
    """
    directory, suffix = results.sweep_directory, _make_suffix(results, options, interactions)
    tables, methods = build_tables(results, interactions), describe_methods(results)
    contents = {
        directory / f"summary{suffix}.csv": format_csv(results.summary),
        directory / f"summary{suffix}.md": format_markdown(tables, methods),
        directory / f"summary{suffix}.tex": format_latex(tables, methods, suffix),
    }
    aggregate_path = directory / f"environments{suffix}.csv"
    if aggregate := results.aggregate:
        contents[aggregate_path] = format_csv(pd.DataFrame(row.to_row() for row in aggregate.rows))
    else:
        aggregate_path.unlink(missing_ok=True)
    for path, text in contents.items():
        write_atomically(path, text)

    plans, skipped_count = _select_plans(results, options, interactions)
    paths, images = _write_plans(plans, directory, suffix, options, keep_images=True)
    arguments = ["--by", interactions[0].key] if interactions else []
    page = render_page(
        results,
        tables,
        images,
        interactions=interactions,
        skipped_count=skipped_count,
        arguments=arguments + ["--bare"] * options.bare,
    )
    write_atomically(page_path := directory / f"report{suffix}.html", page)
    return WrittenFiles(paths, skipped_count, list(contents), page_path)


def write_figures(
    results: Results,
    options: OutputOptions = _DEFAULT_OPTIONS,
    interactions: Sequence[Interaction] = (),
) -> WrittenFiles:
    """Write only the figures. The arguments are those of `write_report`."""
    plans, skipped_count = _select_plans(results, options, interactions)
    suffix = _make_suffix(results, options, interactions)
    paths, _ = _write_plans(plans, results.sweep_directory, suffix, options)
    return WrittenFiles(paths, skipped_count)


def write_sweep_comparison(
    sweeps: Sequence[Results], options: OutputOptions = _DEFAULT_OPTIONS
) -> WrittenFiles:
    """Write the figures that compare `sweeps`, drawn with `options`, among those of the first."""
    others = make_file_slug(" ".join(make_sweep_labels(sweeps)[1:]))
    suffix = f"--vs-{others}{_make_suffix(sweeps[0], options, ())}"
    paths, _ = _write_plans(
        plan_sweep_comparison(sweeps), sweeps[0].sweep_directory, suffix, options
    )
    return WrittenFiles(paths)


def _make_suffix(
    results: Results, options: OutputOptions, interactions: Sequence[Interaction]
) -> str:
    key = interactions[0].key if interactions else None
    return make_view_suffix(results, key, bare=options.bare)


def _select_plans(
    results: Results, options: OutputOptions, interactions: Sequence[Interaction]
) -> tuple[list[FigurePlan], int]:
    plans = plan_figures(results, interactions)
    selected = plans if options.draw_all else limit_figures(plans)
    return selected, len(plans) - len(selected)


def _write_plans(
    plans: Sequence[FigurePlan],
    sweep_directory: Path,
    suffix: str,
    options: OutputOptions,
    *,
    keep_images: bool = False,
) -> tuple[list[Path], list[Image]]:
    directory, ending = sweep_directory / FIGURES, f"{suffix}.{options.file_format}"
    paths, images = [], []
    for plan in plans:
        figure = plan.draw_figure(options)
        content = render_figure(figure, options.file_format)
        paths.append(directory / f"{plan.name}{ending}")
        write_atomically(paths[-1], content)
        if keep_images:
            png = content if options.file_format == "png" else render_figure(figure)
            images.append(Image(plan.subject, plan.description, png))
    _remove_stale_figures(directory, ending, [path.name for path in paths])
    return paths, images


def _remove_stale_figures(directory: Path, ending: str, names: list[str]) -> None:
    """A sweep that gains an axis renames its figures. Only files in the index are removed."""
    index, stale_names = {}, set()
    with suppress(OSError, ValueError, TypeError):  # without an index, nothing is removed
        index = dict(json.loads((directory / _INDEX).read_bytes()))
        stale_names = set(index.get(ending, [])) - set(names)
    for path in directory.glob(f"*{ending}"):
        if path.name in stale_names:
            path.unlink(missing_ok=True)
    text = json.dumps(index | {ending: names}, indent=1, sort_keys=True)
    write_atomically(directory / _INDEX, text)
