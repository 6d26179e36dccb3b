"""Training diagnostics against λ."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from gaesweep.reporting.formatting import format_seed_counts, join_sentences
from gaesweep.reporting.plots.facets import FacetGroup, describe_omissions
from gaesweep.reporting.plots.layout import FigureOptions, PanelGrid, make_legend_entry
from gaesweep.reporting.plots.series import Series, choose_line_styles, draw_series

_LABELS = {
    "approx_kl": "Approximate KL (nats)",
    "value_loss": "Value loss (reward²)",
    "entropy": "Policy entropy (nats)",
    "advantage_std": "Advantage s.d. (reward)",
}
_MIN_LOG_SCALE_RATIO = 30  # of the highest mean to the lowest


def draw_diagnostics(
    facets: FacetGroup, diagnostics: dict[str, pd.DataFrame], options: FigureOptions
) -> Figure:
    """Draw a panel for each diagnostic.

    Args:
        facets: The lines to draw.
        diagnostics: The tables of `compute_mean_diagnostics` in which those cells have a value.
        options: The figure's width, and whether it is bare.
    """
    swept = facets.comparison.swept
    grid = PanelGrid(len(diagnostics), options, share_y=False)
    styles = choose_line_styles(facets.lines, facets.keys)
    seed_counts = []
    for axes, (name, table) in zip(grid.axes, diagnostics.items(), strict=True):
        table = table.reindex([cell.cell_id for cell in facets.cells])
        seed_counts += table["n"][table["n"] > 0].astype(int).tolist()
        estimates = dict(
            zip(table.index, table[["mean", "ci_low", "ci_high"]].to_numpy(), strict=True)
        )
        series = [
            Series([(cell.settings[swept], *estimates[cell.cell_id]) for cell in line], style)
            for line, style in zip(facets.lines, styles, strict=True)
        ]
        draw_series(axes, series, swept)
        low, high = table["mean"].min(), table["mean"].max()
        if 0 < _MIN_LOG_SCALE_RATIO * low < high:
            axes.set(yscale="log", ylim=(low / 2, high * 2))
            axes.yaxis.set(
                major_locator=LogLocator(numticks=6),
                minor_locator=NullLocator(),
                major_formatter=StrMethodFormatter("{x:g}"),
            )
        axes.set_ylabel(_LABELS[name])
        axes.grid(axis="y")

    legend = [
        make_legend_entry(panel.title, **style)
        for panel, style in zip(facets.panels, styles, strict=True)
        if panel.title
    ]
    note = join_sentences(
        f"Averages over training: mean of {format_seed_counts(seed_counts)}.",
        "Bars: 95% t interval." * (max(seed_counts) > 1),
        "Rewards are those that PPO trained on: scaled, if they were normalised.",
        describe_omissions(facets.panels, partial=facets.partial, scored=False),
    )
    return grid.finish_figure(facets.title, note, legend=legend, panel_height=1.45)
