"""An x axis for λ or γ, stretched towards 1."""

from collections.abc import Iterable, Sequence
from typing import override

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, Formatter
from numpy.typing import ArrayLike

from gaesweep.reporting.plots.labels import measure_text_width
from gaesweep.reporting.plots.style import SMALL_FONT_SIZE

AXIS_LABELS = {"gae_lambda": "GAE λ", "gamma": "Discount γ"}
_MAX_TICKS = 16
_ROUND_TICKS = (0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1)


def set_lambda_axis(
    axes: Axes, values: Iterable[float], label: str = AXIS_LABELS["gae_lambda"]
) -> None:
    """Scale the x axis by −log(1 − λ + ε), the logarithm of the horizon with a finite step to 1.

    Args:
        axes: The panel. Data is plotted on it in plain λ.
        values: The values of λ, which get the ticks.
        label: The axis label.
    """
    ticks = sorted(set(values))
    epsilon = min([0.05, *(1 - value for value in ticks if value < 1)])

    def to_position(value: ArrayLike) -> np.ndarray:
        return -np.log(np.maximum(1 + epsilon - np.asarray(value), epsilon * 1e-3))

    def to_value(position: ArrayLike) -> np.ndarray:
        return 1 + epsilon - np.exp(-np.asarray(position))

    axes.set_xscale("function", functions=(to_position, to_value))
    first, last = to_position([ticks[0], ticks[-1]])
    padding = 0.07 * (last - first) or 0.5
    axes.set_xlim(*to_value([first - padding, last + padding]))
    if len(ticks) > _MAX_TICKS:
        ticks = [ticks[0], *(t for t in _ROUND_TICKS if ticks[0] < t < ticks[-1]), ticks[-1]]
    axes.xaxis.set_major_locator(FixedLocator(ticks))
    axes.xaxis.set_major_formatter(_NonOverlappingFormatter(axes))
    axes.set_xlabel(label)


def compute_half_spacing(axes: Axes) -> float:
    """Return half the smallest distance between the ticks of a λ axis, in scaled units."""
    transform = axes.xaxis.get_transform().transform
    extent = np.ptp(transform(np.array(axes.get_xlim())))
    spacings = np.diff(transform(np.array(axes.xaxis.get_majorticklocs())))
    return float(spacings.min(initial=0.08 * extent) / 2)


def add_scaled_offsets(axes: Axes, values: ArrayLike, offsets: ArrayLike) -> np.ndarray:
    """Return the λ that lie `offsets`, in scaled units, to the right of `values` on `axes`."""
    scale = axes.xaxis.get_transform()
    return scale.inverted().transform(scale.transform(np.asarray(values, float)) + offsets)


def rotate_crowded_labels(axes: Axes, width: float) -> float:
    """Rotate the tick labels of a λ axis if they would overlap on a panel of `width` inches.

    Returns:
        The height of the x tick labels in inches, for any kind of axis.
    """
    formatter = axes.xaxis.get_major_formatter()
    if isinstance(formatter, _NonOverlappingFormatter):
        ticks = axes.xaxis.get_majorticklocs().tolist()
        if not all(formatter.select_labels(ticks, width)):
            formatter.rotated = True
            axes.tick_params("x", labelrotation=90)
            return max(measure_text_width(formatter(t), SMALL_FONT_SIZE) for t in ticks) + 0.03
    return 1.25 * SMALL_FONT_SIZE / 72


class _NonOverlappingFormatter(Formatter):
    """Labels the ends first, then the shortest numbers, and omits labels that would overlap."""

    def __init__(self, axes: Axes) -> None:
        self.axes, self.rotated = axes, False

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"

    @override
    def format_ticks(self, values: Sequence[float]) -> list[str]:
        return self.select_labels(values, self.axes.bbox.width / self.axes.figure.dpi)

    def select_labels(self, values: Sequence[float], width: float) -> list[str]:
        labels = [self(value) for value in values]
        scale = self.axes.xaxis.get_transform().transform
        centers = scale(np.array(values)) * width / np.ptp(scale(np.array(self.axes.get_xlim())))
        radii = [measure_text_width(label, SMALL_FONT_SIZE) / 2 + 0.02 for label in labels]
        if self.rotated:
            radii = [SMALL_FONT_SIZE / 72 / 2] * len(labels)
        ends = (0, len(values) - 1)
        selected: list[int] = []
        for i in sorted(range(len(values)), key=lambda i: (i not in ends, len(labels[i]))):
            if all(abs(centers[i] - centers[j]) >= radii[i] + radii[j] for j in selected):
                selected.append(i)
        return [label if i in selected else "" for i, label in enumerate(labels)]
