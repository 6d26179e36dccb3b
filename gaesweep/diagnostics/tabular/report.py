"""The text summary and the figure of a tabular diagnosis."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gaesweep.diagnostics.tabular.bias_variance import Estimator, select_best_lambdas
from gaesweep.reporting.plots import style
from gaesweep.reporting.plots.labels import format_label
from gaesweep.reporting.plots.lambda_axis import set_lambda_axis
from gaesweep.terminal import format_count

_COLORS = dict(zip(("variance", "bias2", "action_bias2"), style.CATEGORY_COLORS, strict=False))
_COLORS["mse"] = style.INK
_LABELS = {"bias2": "bias²", "variance": "variance", "mse": "mean squared error"}
_MAX_LEGEND_ENTRIES = 6
_ROUNDING_ERROR = 1e-18


class ReferenceSettings(NamedTuple):
    """The settings that are shown in detail, and held fixed while one of them varies."""

    gamma: float
    critic_error: float
    batch: float

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        """The γ nearest 0.99, the largest critic error, and the batch nearest 1,000 episodes."""
        gamma = min(table.gamma.unique(), key=lambda value: abs(value - 0.99))
        batch = min(table.batch.dropna().unique(), key=lambda value: abs(np.log(value / 1000)))
        return cls(gamma, table.critic_error.max(), batch)

    def select_rows(self, table: pd.DataFrame, *varied: str) -> pd.DataFrame:
        """The rows of `table` at these settings, other than the columns in `varied`."""
        for name, value in self._asdict().items():
            if name not in varied:
                table = table[table[name].fillna(value) == value]
        return table

    def __str__(self) -> str:
        return (
            f"γ={self.gamma:g}, critic error {self.critic_error:g}, "
            f"batches of {format_count(int(self.batch), 'episode')}"
        )


def format_summary(table: pd.DataFrame) -> str:
    """Return the text summary of `table`, the result of `compute_bias_variance`."""
    reference = ReferenceSettings.from_table(table)
    rows = reference.select_rows(table[table.quantity == "gradient"])
    curve = rows[rows.estimator == Estimator.GAE]
    best = curve.mse.idxmin()
    lines = [
        f"{table.task.iloc[0]}: exact error of the policy gradient at {reference}",
        f"  {'':<22}{'bias²':>11}{'variance':>11}{'total':>11}",
    ]
    for index in sorted({*rows.index.difference(curve.index), *curve.index[[0, -1]], best}):
        row = rows.loc[index]
        name = f"λ={row.gae_lambda:g}" if row.estimator == Estimator.GAE else row.estimator
        numbers = (row[column] * (row[column] > _ROUNDING_ERROR * row.mse) for column in _LABELS)
        cells = "".join(f"{number:>11.3g}" for number in numbers)
        lines.append(f"  {name:<22}{cells}{'  minimum' * int(index == best)}")
    lines.append(
        f"The true gradient's squared norm is {rows.truth2.iloc[0]:.3g}. "
        f"The bias² due to γ, which no λ removes, is {rows.gamma_bias2.iloc[0]:.3g}."
    )

    best_rows = reference.select_rows(select_best_lambdas(table), "critic_error", "batch")
    grid = best_rows.pivot(index="critic_error", columns="batch", values="gae_lambda")
    lines.append(f"\nThe λ with the lowest error at γ={reference.gamma:g}")
    lines.append(f"  {'episodes in a batch':<22}" + "".join(f" {x:>7,.0f}" for x in grid.columns))
    for error, row in grid.iterrows():
        lines.append(f"  {f'critic error {error:g}':<22}" + "".join(f" {x:>7g}" for x in row))

    agrees = pd.concat(
        ((table[f"sampled_{name}"] - table[name]).abs() - 1e-9 * table.mse)
        <= 3 * table[f"sampled_{name}_se"] + _ROUNDING_ERROR
        for name in _LABELS
    )
    lines.append(
        f"\nOf {len(agrees):,} values also sampled through gaesweep.gae, "
        f"{agrees.sum():,} lie within 3 standard errors of the exact one."
    )
    return "\n".join(lines)


def draw_figure(table: pd.DataFrame) -> Figure:
    """Return the six-panel figure of `table`, the result of `compute_bias_variance`."""
    reference = ReferenceSettings.from_table(table)
    gradient = table[table.quantity == "gradient"]
    curves = gradient[gradient.estimator == Estimator.GAE]
    figure = style.create_figure(height=5.4)
    figure.suptitle(f"{format_label(table.task.iloc[0], 3)}: {reference}, unless varied")
    top, bottom = figure.subplots(2, 3)

    _draw_decomposition(
        top[0], reference.select_rows(table[table.quantity == "advantage"]), "Advantage"
    )
    _draw_decomposition(top[1], reference.select_rows(gradient), "Policy gradient")
    figure.legend(*top[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    _draw_total_error(top[2], reference.select_rows(curves, "gamma"))
    for axes, key, title, legend in (
        (bottom[0], "critic_error", "A worse critic", "critic error"),
        (bottom[1], "batch", "A larger batch", "episodes"),
    ):
        _draw_curves(axes, reference.select_rows(curves, key), key, "mse", legend)
        axes.set(title=title, ylabel="gradient's mean squared error")
    _draw_best_lambdas(
        bottom[2], reference.select_rows(select_best_lambdas(table), "critic_error", "batch")
    )
    return figure


def _draw_decomposition(axes: Axes, rows: pd.DataFrame, title: str) -> None:
    """Bias and variance against λ: exact as lines, sampled as dots."""
    curve = rows[rows.estimator == Estimator.GAE]
    for column, name in _LABELS.items():
        axes.plot(curve.gae_lambda, curve[column], color=_COLORS[column], label=name)
        # A sampled value within two standard errors of zero is uninformative on a log scale.
        significant = curve[curve[f"sampled_{column}"] > 2 * curve[f"sampled_{column}_se"]]
        axes.plot(
            significant.gae_lambda,
            significant[f"sampled_{column}"],
            ".",
            color=_COLORS[column],
            ms=3.5,
        )
    if curve.action_bias2.notna().any():
        label = "bias² that differs between actions"
        axes.plot(curve.gae_lambda, curve.action_bias2, "--", color=_COLORS["bias2"], label=label)
    axes.plot([], [], ".", color=style.GREY, label="sampled (lines are exact)")
    for estimator, line_style in ((Estimator.NO_BASELINE, ":"), (Estimator.VALUE_BASELINE, "-.")):
        level = rows.mse[rows.estimator == estimator].iloc[0]
        axes.axhline(
            level, color=style.GREY, ls=line_style, lw=0.8, label=f"error with {estimator}"
        )
    _set_log_scale(axes, rows.mse, lower_factor=100)
    set_lambda_axis(axes, curve.gae_lambda)
    axes.set(title=title, ylabel="squared error")


def _draw_total_error(axes: Axes, rows: pd.DataFrame) -> None:
    _draw_curves(axes, rows, "gamma", "total_mse", "γ (dashed: bias² due to γ)")
    biases = rows.groupby("gamma").gamma_bias2.first()
    for gamma, color in style.choose_ordered_colors(rows.gamma).items():
        axes.axhline(biases[gamma], color=color, ls="--", lw=0.8)
    _set_log_scale(axes, pd.concat([rows.total_mse, biases]), top_padding=0.4)
    axes.set(title="Discounting", ylabel="error vs undiscounted gradient")


def _draw_curves(axes: Axes, rows: pd.DataFrame, key: str, column: str, legend: str) -> None:
    """A curve of `column` against λ for each value of `key`, with its minimum marked."""
    for value, color in style.choose_ordered_colors(rows[key]).items():
        curve = rows[rows[key] == value]
        minimum = [int(curve[column].argmin())]
        axes.plot(
            curve.gae_lambda,
            curve[column],
            "-o",
            markevery=minimum,
            color=color,
            label=f"{value:g}",
        )
    _set_log_scale(axes, rows[column], top_padding=0.4)
    set_lambda_axis(axes, rows.gae_lambda)
    _add_legend(axes, legend)


def _draw_best_lambdas(axes: Axes, rows: pd.DataFrame) -> None:
    for error, color in style.choose_ordered_colors(rows.critic_error).items():
        curve = rows[rows.critic_error == error]
        axes.plot(curve.batch, curve.gae_lambda, "-o", color=color, label=f"{error:g}")
    axes.set(xscale="log", ylim=(-0.05, 1.42), yticks=np.linspace(0, 1, 6))
    axes.set(title="The best λ", xlabel="episodes in a batch", ylabel="λ with the lowest error")
    _add_legend(axes, "critic error")


def _add_legend(axes: Axes, title: str) -> None:
    handles, labels = axes.get_legend_handles_labels()
    shown = np.unique(np.linspace(0, len(labels) - 1, _MAX_LEGEND_ENTRIES).round().astype(int))
    axes.legend(
        [handles[i] for i in shown],
        [labels[i] for i in shown],
        title=title,
        loc="upper center",
        ncols=3,
        borderpad=0,
        columnspacing=0.7,
        handlelength=1.2,
    ).set_in_layout(False)


def _set_log_scale(
    axes: Axes, values: pd.Series, lower_factor: float = 1.5, top_padding: float = 0.05
) -> None:
    """Fit y to the positive `values`, down to their minimum divided by `lower_factor`."""
    positive = values[values > _ROUNDING_ERROR * values.max()]
    low, high = (positive.min() / lower_factor, positive.max() * 1.2) if len(positive) else (0.1, 1)
    axes.set(ylim=(low, high * (high / low) ** top_padding), yscale="log")
