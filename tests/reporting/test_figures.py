from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from analysis.synthetic import GAMMAS, LAMBDAS, make_lambda_cells, make_peaked_cells, write_sweep
from matplotlib.colors import to_rgb
from matplotlib.text import Text

from gaesweep import load
from gaesweep.config.defaults import DEFAULT_WIDTH
from gaesweep.reporting.plots.catalog import limit_figures, plan_figures
from gaesweep.reporting.plots.layout import FigureOptions
from gaesweep.reporting.plots.style import FORMATS, render_figure, use_style
from gaesweep.reporting.plots.sweeps import plan_sweep_comparison

SPECIAL_NAME = "a_$\\frac$_<b>漢" + "W" * 60


def make_ragged_cells():
    axes = {"gamma": (0.9, 0.99, 1), "gae_lambda": (0, 0.9, 0.999)}
    cells = make_peaked_cells(axes, seeds=3, env=SPECIAL_NAME)
    cells[1][1][0] = "diverged"
    cells[-1][1][:] = ["failed"] * 3
    return [*cells[1:6], cells[-1]]


def draw_plans(plans, width=DEFAULT_WIDTH):
    return [plan.draw_figure(FigureOptions(width)) for plan in plans]


def list_text_boxes(figure):
    """Return each text that the figure draws, with its bounding box."""
    boxes, draw = [], Text.draw

    def record_text(text, renderer):
        if text.get_visible() and text.get_text():
            boxes.append((text.get_text(), text.get_window_extent(renderer).padded(-1)))
        draw(text, renderer)

    with pytest.MonkeyPatch.context() as patch, use_style():
        patch.setattr(Text, "draw", record_text)
        figure.draw_without_rendering()
    return boxes


def assert_no_overlaps(*figures):
    for figure in figures:
        boxes = list_text_boxes(figure)
        assert len(boxes) > 5
        for text, box in boxes:
            assert all(figure.bbox.contains(*corner) for corner in box.get_points()), text
        for (first_text, first), (second_text, second) in combinations(boxes, 2):
            assert not first.overlaps(second), (first_text, second_text)
        for legend in figure.legends:
            assert not any(legend.get_window_extent().overlaps(a.bbox) for a in figure.axes)


@pytest.mark.parametrize(
    ("cells", "width", "figure_count"),
    [
        (make_lambda_cells({0.95: [5]}), DEFAULT_WIDTH, 4),
        (make_peaked_cells({"gae_lambda": LAMBDAS}, baseline=2e7), 3.25, 4),
        (make_peaked_cells({"gamma": GAMMAS, "gae_lambda": LAMBDAS}, seeds=3), DEFAULT_WIDTH, 4),
        (make_ragged_cells(), 3.25, 4),
        (
            make_peaked_cells({"env": "ABC", "gamma": (0.9, 1), "gae_lambda": (0, 0.9, 1)}),
            DEFAULT_WIDTH,
            3,
        ),
    ],
    ids=["1x1", "1x9", "5x9", "ragged", "environments"],
)
def test_text_neither_overlaps_nor_leaves_the_figure(tmp_path, cells, width, figure_count):
    plans = plan_figures(load(write_sweep(tmp_path, cells)))[:figure_count]
    figures = draw_plans(plans, width)
    assert [figure.get_figwidth() for figure in figures] == [width] * figure_count
    assert_no_overlaps(*figures)


def test_sweep_comparison_draws_each_sweep_as_a_series(tmp_path):
    def load_sweep(name, **settings):
        return load(
            write_sweep(tmp_path / name, make_peaked_cells({"gae_lambda": (0, 0.9, 1)}, **settings))
        )

    first, second = load_sweep("a"), load_sweep("b", height=100, steps=5000)
    scores, curves = draw_plans(plan_sweep_comparison([first, second]))
    assert_no_overlaps(scores, curves)
    means = [list(a.get_ydata()) for a in scores.axes[0].lines if a.get_marker() != "None"]
    assert means == [list(first.summary["mean"]), list(second.summary["mean"])]
    assert [curve.get_xdata().max() for curve in curves.axes[0].lines] == [50_000, 5000]
    assert "50000 in a; 5000 in b" in " ".join(curves.texts[-1].get_text().split())
    assert plan_sweep_comparison([first, load_sweep("c", env="Other")])[-1].kind == "environments"


def test_figures_show_the_numbers_of_the_tables(tmp_path):
    cells = [
        *make_lambda_cells({0: [1, 2, 3], 1: [101, 102, 103]}, gamma=0.9),
        *make_lambda_cells({1: [51, 52, "diverged"]}, gamma=0.99),
    ]
    results = load(write_sweep(tmp_path, cells))

    labels = {t.get_position(): t.get_text() for t in results.plot("heatmap").axes[0].texts}
    means = {position: label.split()[0] for position, label in labels.items()}
    assert means == {(0.5, 0.5): "2", (1.5, 0.5): "102", (1.5, 1.5): "35"}
    assert "★" in labels[1.5, 0.5] and "†" in labels[1.5, 1.5]

    points = [
        sorted(y for artist in axes.lines if artist.get_ls() == "None" for y in artist.get_ydata())
        for axes in results.plot("scores").axes
    ]
    assert points == [[1, 2, 2, 3, 101, 102, 102, 103], pytest.approx([1, 104 / 3, 51, 52])]

    axes = results.plot("curves").axes[0]
    assert [curve.get_ydata().mean() for curve in axes.lines] == pytest.approx([2, 102])
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(axes.lines[0].get_ydata()[-1] / 2 * (2 + 2.484), rel=1e-3)


def test_shading_darkens_with_the_probability(tmp_path):
    results = load(write_sweep(tmp_path, make_peaked_cells({"gae_lambda": LAMBDAS}, noise=60)))
    [bands] = results.plot("scores").axes[0].collections
    probabilities = results.summary["p_within_margin"]
    assert probabilities.round(1).nunique() > 2
    assert np.corrcoef(bands.get_facecolors()[:, 0], probabilities)[0, 1] < -0.999


def test_eight_curves_differ_in_color_and_marker(tmp_path):
    results = load(write_sweep(tmp_path, make_peaked_cells({"gae_lambda": LAMBDAS[1:]}, seeds=2)))
    curves = results.plot("curves").axes[0].lines
    colors = [np.array(to_rgb(curve.get_color())) for curve in curves]
    assert len({curve.get_marker() for curve in curves}) == 8
    assert min(np.linalg.norm(a - b) for a, b in combinations(colors, 2)) > 0.25


def test_bare_figure_keeps_only_its_panels_and_legend(tmp_path):
    results = load(
        write_sweep(tmp_path, make_peaked_cells({"gamma": (0.9, 1), "gae_lambda": (0, 0.9)}))
    )
    full, bare = results.plot("scores"), results.plot("scores", bare=True)
    assert (len(full.texts), len(bare.texts), len(bare.legends)) == (2, 0, 1)
    assert [axes.get_title() for axes in bare.axes] == ["γ=0.9", "γ=1"]
    assert bare.get_figheight() < full.get_figheight()
    assert_no_overlaps(bare)


def test_task_figure_gives_each_environment_its_own_range(tmp_path):
    grid = {"gamma": (0.9, 0.98), "gae_lambda": (0, 0.9)}
    cells = make_peaked_cells(grid, env="A") + make_peaked_cells(grid, env="B", height=40_000)
    first, second = load(write_sweep(tmp_path, cells)).plot("tasks").axes
    assert [first.get_title(), second.get_title()] == ["A, γ=0.98", "B, γ=0.98"]
    assert first.get_ylim()[1] < 1000 < 40_000 < second.get_ylim()[1]


def test_interaction_figure_marks_the_recommended_lambda_of_each_value(tmp_path):
    noise = np.linspace(0, 1, 8)
    cells = make_lambda_cells({0: 90 + noise, 1: 20 + noise}, gamma=0.9) + make_lambda_cells(
        {0: 10 + noise, 1: 50 + noise}
    )
    figure = load(write_sweep(tmp_path, cells)).plot(by="gamma")
    assert np.floor(figure.axes[0].lines[0].get_xydata()).tolist() == [[0, 0], [1, 1]]
    assert_no_overlaps(figure)


def test_info_key_gets_its_own_curves(tmp_path):
    path = write_sweep(tmp_path, make_lambda_cells({0: [1, 3], 1: [5, 7]})) / "curves.csv"
    pd.read_csv(path).assign(cost=lambda curves: -2 * curves["return"]).to_csv(path, index=False)
    [axes] = load(tmp_path).plot("curves-cost").axes
    assert [curve.get_ydata().mean() for curve in axes.lines] == pytest.approx([-4, -12])
    assert axes.get_ylabel() == "cost"


def test_unrecorded_diagnostics_get_no_panel(tmp_path):
    path = write_sweep(tmp_path, make_lambda_cells({0: [1, 3], 1: [5, 7]})) / "curves.csv"
    curves = pd.read_csv(path)
    curves[["run_id", "step", "return", "entropy"]].to_csv(path, index=False)
    assert len(load(tmp_path).plot("diagnostics").axes) == 1
    curves[["run_id", "step", "return"]].to_csv(path, index=False)
    assert [plan.kind for plan in plan_figures(load(tmp_path))] == ["scores", "curves", "heatmap"]


def test_lambda_axis_separates_values_near_one(tmp_path):
    results = load(write_sweep(tmp_path, make_peaked_cells({"gae_lambda": (0, 0.95, 0.99, 1)})))
    [axes] = results.plot("scores").axes
    x = axes.transData.transform([(value, 0) for value in (0, 0.95, 0.99, 1)])[:, 0]
    assert np.diff(x).min() > 0.1 * np.ptp(x)


def test_rendering_ignores_the_user_style(tmp_path):
    results = load(write_sweep(tmp_path, make_lambda_cells({0: [1, 2], 1: [5, 7]})))
    contents = [render_figure(results.plot("heatmap"), name) for name in FORMATS]
    with matplotlib.rc_context({"font.size": 30, "savefig.dpi": 10}):
        assert [render_figure(results.plot("heatmap"), name) for name in FORMATS] == contents
        assert matplotlib.rcParams["font.size"] == 30
    assert [content[:4] for content in contents] == [b"\x89PNG", b"%PDF", b"<?xm"]


def test_figure_limit_keeps_those_of_the_recommended_cell(tmp_path):
    axes = {"ppo.ent_coef": range(-10, 10), "gamma": (0.9, 0.99), "gae_lambda": (0, 0.9)}
    results = load(write_sweep(tmp_path, make_peaked_cells(axes, seeds=2)))
    plans = plan_figures(results)
    assert len({plan.name for plan in plans}) == 80
    selected = limit_figures(plans)
    subject = f"Toy-v0, ppo.ent_coef={results.recommendation['ppo.ent_coef']}"
    assert len(selected) < 40 and sum(plan.subject == subject for plan in selected) == 4
