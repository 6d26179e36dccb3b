from dataclasses import replace

import pytest
from analysis.synthetic import make_lambda_cells, make_peaked_cells, write_sweep

from gaesweep import InputError, load
from gaesweep.analysis.options import ScoringOptions
from gaesweep.reporting.advice import list_next_steps
from gaesweep.reporting.view import make_view_suffix
from gaesweep.storage.manifest import read_manifest

GRID = {"gamma": (0.9, 0.98), "gae_lambda": (0, 0.92)}


def test_recommendation_holds_the_settings_of_the_recommended_cell(tmp_path):
    assert load(write_sweep(tmp_path, make_peaked_cells(GRID))).recommendation == {
        "env": "Toy-v0",
        "gamma": 0.98,
        "gae_lambda": 0.92,
        "steps": 50_000,
        "n_envs": 1,
        "normalize": True,
        "ppo.learning_rate": 3e-4,
    }


def test_recommendation_is_none_without_a_score(tmp_path):
    assert (
        load(
            write_sweep(tmp_path, make_lambda_cells({0: ["failed"], 1: ["failed"]}))
        ).recommendation
        is None
    )


def test_several_groups_need_a_selection(tmp_path):
    results = load(write_sweep(tmp_path, make_peaked_cells({"env": "AB", **GRID})))
    with pytest.raises(InputError, match="A; B"):
        _ = results.recommendation
    with pytest.raises(InputError, match="heatmap-A, heatmap-B"):
        results.plot("heatmap")
    assert load(tmp_path, only="env=B").recommendation["env"] == "B"
    assert [axes.get_title()[0] for axes in results.plot("curves").axes] == ["A", "B"]
    assert results.plot("heatmap-B").texts[0].get_text() == "B"


def test_plot_rejects_an_unknown_name(tmp_path):
    with pytest.raises(InputError, match="scores, curves, heatmap, diagnostics, got 'curve'"):
        load(write_sweep(tmp_path, make_peaked_cells(GRID))).plot("curve")


def test_notebook_representations_write_nothing(tmp_path):
    results = load(write_sweep(tmp_path, make_peaked_cells(GRID, env="<script>")))
    paths = set(tmp_path.iterdir())
    html = results._repr_html_()
    assert html.count("<tr") == 5 and "&lt;script&gt;" in html and "<script>" not in html
    assert results.plot("curves")._repr_png_()[0].startswith(b"\x89PNG")
    assert set(tmp_path.iterdir()) == paths


def test_recorded_scoring_is_the_default_and_names_the_main_report(tmp_path):
    recorded = ScoringOptions("seconds", minimize=True, margin=2.5, confidence=0.9)
    manifest = read_manifest(write_sweep(tmp_path, make_peaked_cells(GRID)) / "sweep.yaml")
    manifest.commands[0].options.extend(["--tensorboard", *recorded.to_arguments()])
    (tmp_path / "sweep.yaml").write_text(manifest.to_yaml())

    results = load(tmp_path)
    assert (results.options, make_view_suffix(results)) == (recorded, "")
    assert load(tmp_path, margin=7).options == replace(recorded, margin=7)
    by_auc = load(tmp_path, metric="auc")
    assert (by_auc.options, make_view_suffix(by_auc)) == (ScoringOptions(), "--auc")
    [step] = list_next_steps(by_auc, tmp_path)
    assert step.commands[0].endswith(f"seeds=auto --out {tmp_path} --tensorboard")
    assert load(tmp_path, metric="seconds").options == recorded


def test_minimize_carries_over_to_another_measure_of_the_same_quantity(tmp_path):
    manifest = read_manifest(write_sweep(tmp_path, make_peaked_cells(GRID)) / "sweep.yaml")
    manifest.commands[0].options.extend(ScoringOptions(minimize=True, margin=2.5).to_arguments())
    (tmp_path / "sweep.yaml").write_text(manifest.to_yaml())
    assert load(tmp_path, metric="eval_return").options == ScoringOptions("eval_return", True)


@pytest.mark.parametrize("net_arch", [[64, 64], [], {"pi": [8], "vf": [8, 8]}])
def test_recommendation_gives_collections_as_python_values(tmp_path, net_arch):
    results = load(write_sweep(tmp_path, make_peaked_cells(GRID, **{"ppo.net_arch": net_arch})))
    assert results.recommendation["ppo.net_arch"] == net_arch


def test_advice_for_a_notebook_definition_has_no_shell_command(tmp_path):
    path = write_sweep(tmp_path, make_peaked_cells(GRID, noise=200)) / "sweep.yaml"
    path.write_text(path.read_text().replace("env=Toy-v0", "env=__main__:Toy"))
    [step] = list_next_steps(load(tmp_path), tmp_path)
    assert step.commands == [] and '"seeds": "auto"' in step.text


def test_paths_expand_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_sweep(tmp_path / "sweep", make_peaked_cells(GRID))
    (tmp_path / "policy.gif").touch()
    with pytest.raises(InputError, match="exists already"):
        load("~/sweep").evaluate(video="~/policy.gif")


def test_minimize_must_be_a_bool(tmp_path):
    with pytest.raises(InputError, match="minimize must be True or False"):
        load(write_sweep(tmp_path, make_peaked_cells(GRID)), minimize="false")


def test_imported_and_native_cells_differ_by_engine_alone(tmp_path):
    native = make_lambda_cells({0.9: [5, 6]}, numerics=2)
    imported = make_lambda_cells({0.9: [1, 2]}, engine="imported-sb3")
    [comparison] = load(write_sweep(tmp_path, native + imported)).current
    assert (len(comparison.cells), comparison.axes) == (2, ["engine"])
