"""Learning speed against final performance."""

from dataclasses import dataclass

from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.groups import GroupComparison

_MIN_PROBABILITY = 0.5


@dataclass(frozen=True)
class Tradeoff:
    """Two metrics that prefer different cells.

    Attributes:
        other: The group compared by the second metric.
        preferred: The cell of `other` that the second metric prefers.
        both: The cell, of the first comparison, whose lower `p_within_margin` of the two is
            highest. None if no cell is likely to be within both margins.
    """

    other: GroupComparison
    preferred: CellSummary
    both: CellSummary | None


def find_tradeoff(comparison: GroupComparison, other: GroupComparison) -> Tradeoff | None:
    """Return the trade-off, or None if `other` prefers no cell to the recommended one.

    Args:
        comparison: A group, compared by the chosen metric.
        other: The same cells, compared by the counterpart of that metric.
    """
    if not (comparison.recommended and other.recommended and other.judged and other.has_margin):
        return None
    other_cells = {cell.cell_id: cell for cell in other.cells}
    probabilities = {
        cell: min(pair)
        for cell in comparison.cells
        for pair in [(cell.p_within_margin, other_cells[cell.cell_id].p_within_margin)]
        if all(probability >= _MIN_PROBABILITY for probability in pair)
    }
    sign, current = other.options.sign, other_cells[comparison.recommended.cell_id]
    if sign * (other.recommended.mean - current.mean) > 0:
        both = max(probabilities, key=probabilities.__getitem__, default=None)
        return Tradeoff(other, other.recommended, both)

    # Under seeds=auto, the leader's many seeds can win it both recommendations over a better mean.
    def is_shown_better(cell: CellSummary) -> bool:
        interval = other_cells[cell.cell_id]
        return interval.ci_low > current.ci_high if sign > 0 else interval.ci_high < current.ci_low

    both = max(filter(is_shown_better, probabilities), key=probabilities.__getitem__, default=None)
    return Tradeoff(other, other_cells[both.cell_id], both) if both else None
