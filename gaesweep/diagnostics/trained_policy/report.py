"""The text summary and the figure of the diagnosis of a trained run."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gaesweep.config.defaults import DEFAULT_WIDTH
from gaesweep.reporting.plots import style
from gaesweep.reporting.plots.labels import format_label
from gaesweep.reporting.plots.lambda_axis import set_lambda_axis

_BLUE, _ORANGE = style.CATEGORY_COLORS[:2]
_ERROR_TERMS = (
    ("bias2", "bias²", _ORANGE),
    ("variance", "variance", _BLUE),
    ("mse", "sum", style.INK),
)


def format_summary(table: pd.DataFrame) -> str:
    """Return the text summary of `table`, the result of `measure_run`."""
    run = table.iloc[0]
    lines = [
        _format_title(run),
        f"Sampled {run.batches:,} batches of {run.batch_steps:,} steps, "
        f"in {run.env_steps:,} environment steps. Intervals are 95%.",
        f"  {'λ':<7}{'cosine':<26}{'variance':<32}bias²",
    ]
    for _, row in table.iterrows():
        cosine = _format_estimate(row, "cosine", ".2f") if _has_cosines(table) else "unknown"
        variance, bias2 = (_format_estimate(row, name, ".2e") for name in ("variance", "bias2"))
        lines.append(f"  {row.gae_lambda:<6g} {cosine:<26}{variance:<32}{bias2}")
    lines.append(f"The true gradient's squared norm is {_format_estimate(run, 'truth2', '.2e')}.")
    if not _has_cosines(table):
        lines.append(
            "Too noisy to tell which λ is best: the true gradient is indistinguishable from zero, "
            "as is usual once a policy has converged.\nRaise --steps, or diagnose a shorter run."
        )
        return "\n".join(lines)
    best = table.loc[table.cosine.idxmax()]
    others = table.gae_lambda[table.could_be_best & (table.index != best.name)]
    other_lambdas = ", ".join(f"{value:g}" for value in others)
    lines.append(
        f"λ={best.gae_lambda:g} has the highest cosine with the true gradient."
        + (f" These are not shown to be worse: {other_lambdas}." if other_lambdas else "")
    )
    lines.append("This applies to this policy and critic. Use a sweep to choose λ for training.")
    return "\n".join(lines)


def draw_figure(table: pd.DataFrame) -> Figure:
    """Return the two-panel figure of `table`, the result of `measure_run`."""
    run = table.iloc[0]
    figure = style.create_figure(height=2.9)
    figure.suptitle(format_label(_format_title(run), DEFAULT_WIDTH - 0.3, style.FONT_SIZE + 1))
    left, right = figure.subplots(1, 2)

    if _has_cosines(table):
        _draw_band(left, table, "cosine", style.INK, None)
        candidates = table[table.could_be_best]
        label = "could be the best"
        left.plot(candidates.gae_lambda, candidates.cosine, "o", color=style.INK, label=label)
    else:
        message = "Too noisy to tell:\nthe true gradient is not significant"
        left.text(0.5, 0.5, message, ha="center", va="center", transform=left.transAxes)
    left.set(title="Direction", ylabel="cosine with the true gradient")

    for column, label, color in _ERROR_TERMS:
        _draw_band(right, table, column, color, label)
    if _has_cosines(table):
        label = "true gradient's squared norm"
        right.axhline(run.truth2, color=style.GREY, ls=":", lw=0.8, label=label)
    shown = pd.concat([table.variance_low, table.mse_high, table.truth2_high])
    if len(shown := shown[shown > 0]):
        right.set(ylim=(shown.min() / 30, shown.max() * 1.5), yscale="log")
    right.set(title=f"Error of a batch of {run.batch_steps:,} steps", ylabel="squared error")

    for axes in (left, right):
        set_lambda_axis(axes, table.gae_lambda)
    figure.legend(loc="outside lower center", ncols=5, title="Bands are 95% intervals")
    return figure


def _draw_band(axes: Axes, table: pd.DataFrame, column: str, color: str, label: str | None) -> None:
    values = table[column].replace(0, float("nan"))  # a log scale cannot show zero
    axes.plot(table.gae_lambda, values, ".-", color=color, ms=3, label=label)
    edges = table[f"{column}_low"], table[f"{column}_high"]
    axes.fill_between(table.gae_lambda, *edges, color=color, alpha=0.15, lw=0)


def _has_cosines(table: pd.DataFrame) -> bool:
    return bool(table.cosine.notna().all())


def _format_title(run: pd.Series) -> str:
    return f"{run.env}, run {run.run_id}, trained at γ={run.gamma:g} and λ={run.trained_lambda:g}"


def _format_estimate(row: pd.Series, name: str, spec: str) -> str:
    return f"{row[name]:{spec}} [{row[f'{name}_low']:{spec}}, {row[f'{name}_high']:{spec}}]"
