"""The methods paragraph, for a paper."""

import math

from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import GRID, list_values
from gaesweep.reporting.formatting import (
    describe_metric,
    format_confidence,
    format_list,
    format_margin,
    format_seed_counts,
    has_verdicts,
    join_sentences,
)
from gaesweep.reporting.sb3_defaults import find_non_default_keys
from gaesweep.storage.reading import list_current_commands, list_library_versions
from gaesweep.storage.records import IMPORTED_ENGINE_PREFIX
from gaesweep.terminal import format_count

_MAX_VALUES = 12


def describe_methods(results: Results) -> str:
    """Return a paragraph that names the runs, seeds, statistics and versions behind `results`."""
    groups = results.current or results.comparisons
    cells = [cell for group in groups for cell in group.cells]
    runs = results.runs[results.runs["group"].isin([group.group_id for group in groups])]

    def format_values(key: str) -> str:
        return format_list(list_values(cells, key), _MAX_VALUES)

    keys = [key for group in groups for key in group.axes if key not in GRID]
    keys += [key for cell in cells for key in find_non_default_keys(cell.settings)]
    settings = [f"{key}={format_values(key)}" for key in dict.fromkeys(keys)]
    engines = list_values(cells, "engine")
    imported_count = sum(engine.startswith(IMPORTED_ENGINE_PREFIX) for engine in engines)
    subject = "PPO" if imported_count else "Stable-Baselines3's PPO"
    seeds = sorted(set(runs["seed"]))
    is_range = len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1
    seed_list = (
        f"{seeds[0]} to {seeds[-1]}"
        if is_range
        else format_list(list(map(str, seeds)), _MAX_VALUES)
    )
    is_adaptive = any(c.auto_finished is not None for c in list_current_commands(results.tables))
    diverged_count = sum(cell.diverged_count for cell in cells)
    failed_count = sum(cell.failed_count for cell in cells)
    versions = [
        f"{name} {' and '.join(v)}" for name, v in list_library_versions(results.tables).items()
    ]
    return join_sentences(
        f"{subject} was trained on {format_values('env')} for {format_values('steps')} steps, "
        f"at γ of {format_values('gamma')} and λ of {format_values('gae_lambda')}.",
        f"Further axes and non-default settings are {'; '.join(settings)}." * bool(settings),
        "Runs were imported from the logs of other tools." * bool(imported_count),
        f"There are {format_count(len(runs), 'run')} in {format_count(len(cells), 'cell')} "
        f"(combinations of settings), with {format_seed_counts(cell.n for cell in cells)} scored "
        f"in a cell (seeds {seed_list}).",
        "Seeds were added sequentially to the cells that could change the result." * is_adaptive,
        f"Each run gives one score: {describe_metric(results)}.",
        f"Diverged runs ({diverged_count:,}) take their group's worst score."
        * bool(diverged_count),
        f"Failed runs ({failed_count:,}) are left out." * bool(failed_count),
        "The interval of a mean is a 95% Student's t interval over seeds, not adjusted for "
        f"selection{' or for sequential sampling' * is_adaptive}.",
        _describe_comparison(results),
        f"Software: {', '.join(versions)}." if versions else "Software versions are not recorded.",
    )


def _describe_comparison(results: Results) -> str:
    if not (groups := list(filter(has_verdicts, results.current))):
        return ""
    margins = [format_margin(g) + f" for {g.name}" * (len(groups) > 1) for g in groups]
    margin = (
        format_margin(groups[0]) if groups[0].margin_given else format_list(margins, _MAX_VALUES)
    )
    has_default = all(not g.margin_given and not math.isnan(g.baseline) for g in groups)
    return (
        "Cells were compared with the best cell by a Bayesian bootstrap of their means, widened "
        "for small samples, with pseudo-observations for unseen extreme runs and an allowance for "
        "the number of cells and for repeated looks. A cell is good if its "
        f"true mean is within a margin of the best and worse if it is beyond, with "
        f"{format_confidence(results.options.confidence)} confidence for all of a group's labels "
        f"together. The margin is {margin}"
        + ", a tenth of the best cell's gain over the untrained policy" * has_default
        + "."
    )
