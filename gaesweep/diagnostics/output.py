"""Writing the table and the figure of a diagnosis."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from gaesweep.config.ids import make_slug
from gaesweep.files import write_atomically
from gaesweep.reporting.plots import style
from gaesweep.storage.tables import escape_formula


def write_outputs(
    table: pd.DataFrame,
    draw_figure: Callable[[pd.DataFrame], Figure],
    output_directory: Path,
    name: str,
    file_format: str,
) -> tuple[Path, Path]:
    """Write a diagnosis, and return the paths of its CSV file and its figure.

    Args:
        table: The diagnosis.
        draw_figure: Draws `table`.
        output_directory: Where both files go.
        name: The task or run id that the files are named after.
        file_format: The figure's format: png, pdf or svg.
    """
    stem = make_slug(name)
    csv_path = output_directory / f"{stem}.csv"
    figure_path = output_directory / f"{stem}.{file_format}"
    escaped = {column: table[column].map(escape_formula) for column in table.select_dtypes("str")}
    write_atomically(csv_path, table.assign(**escaped).to_csv(index=False, float_format="%.10g"))
    with style.use_style():
        style.save_figure(draw_figure(table), figure_path)
    return csv_path, figure_path
