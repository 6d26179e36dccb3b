import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pandas as pd
import pytest
from analysis.synthetic import assign_columns, make_lambda_cells, make_peaked_cells, write_sweep
from typer.testing import CliRunner

from gaesweep import InputError, load
from gaesweep.cli.commands import app
from gaesweep.config.ids import format_setting
from gaesweep.reporting.output import write_report
from gaesweep.reporting.view import find_current_report

SPECIAL_NAME = "<script>x</script>|$a_b$&\\input{x}%\x1b[31m"


class PageParser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The directory of a reported sweep, and what the command printed."""
    cells = make_peaked_cells({"gae_lambda": (0, 0.9, 1)}, seeds=4, env=SPECIAL_NAME)
    cells[0][1][0] = "failed"
    directory = write_sweep(tmp_path_factory.mktemp("sweep"), cells, requested_seeds=5)
    return directory, run_command("report", directory)


def test_summary_csv_agrees_with_the_runs(report):
    summary, runs = (pd.read_csv(report[0] / name) for name in ("summary.csv", "runs.csv"))
    assert "metric,margin,n,failed,mean,ci_low,ci_high,verdict" in ",".join(summary.columns)
    assert list(summary["mean"]) == pytest.approx(list(runs.groupby("gae_lambda")["auc"].mean()))
    assert summary[["n", "failed", "missing"]].values.tolist() == [[3, 1, 1], [4, 0, 1], [4, 0, 1]]
    assert list(summary["recommended"]) == [False, True, False]


def test_page_is_complete_and_self_contained(report):
    page = PageParser(report[0] / "report.html")
    sections = [attrs["id"] for tag, attrs in page.tags if tag == "h2"]
    links = [attrs[name] for _, attrs in page.tags for name in ("src", "href") if name in attrs]
    assert len(sections) == 7 and links[:7] == [f"#{section}" for section in sections]
    assert [link[:14] for link in links[7:]] == ["data:image/png"] * 4
    for value in ("it failed <here>", "0.0003", "run env=Toy-v0 seeds=5 --out"):
        assert value in page.text


def test_user_text_is_escaped_in_the_page_and_the_terminal(report):
    directory, stdout = report
    page = PageParser(directory / "report.html")
    assert format_setting(SPECIAL_NAME) in page.text and "script" not in dict(page.tags)
    assert "\x1b" not in stdout and "<script>x</script>" in stdout


def test_report_is_independent_of_directory_row_order_and_process(report, tmp_path):
    directory, _ = report
    shutil.copy(directory / "sweep.yaml", tmp_path)
    for name in ("runs.csv", "curves.csv"):
        header, *rows = (directory / name).read_text("utf-8").splitlines(keepends=True)
        (tmp_path / name).write_text("".join([header, *reversed(rows)]), "utf-8")
    script = f"""
import sys
import gaesweep
results = gaesweep.load({str(tmp_path)!r})
str(results)
assert not {{"matplotlib", "jinja2", "scipy.stats"}} & sys.modules.keys()
from gaesweep.reporting.output import write_report
write_report(results)
assert not {{"torch", "gymnasium", "stable_baselines3", "numba"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    expected, actual = read_files(directory), read_files(tmp_path)
    assert expected.keys() == actual.keys()
    assert {name for name in actual if actual[name] != expected[name]} == {"curves.csv", "runs.csv"}


def test_view_does_not_overwrite_the_main_report(report, tmp_path):
    directory = shutil.copytree(report[0], tmp_path / "copy")
    before = read_files(directory)
    options = ["--metric", "final_return", "--only", "λ=0.9,1", "--bare"]
    run_command("report", directory, *options, "--format", "svg")
    after = read_files(directory)
    assert [name for name in before if before[name] != after[name]] == ["figures/.drawn.json"]
    names = after.keys() - before.keys()
    assert len(names) == 8 and all("--final_return--gae_lambda-0.9-1--bare." in n for n in names)
    page = PageParser(next(directory.glob("report--*")))
    assert "--metric final_return --only 'λ=0.9,1' --bare" in page.text


def test_report_is_current_only_for_its_own_view(report):
    assert find_current_report(load(report[0])) == report[0] / "report.html"
    assert find_current_report(load(report[0], metric="final_return")) is None


def test_json_is_strict_and_writes_nothing(tmp_path):
    cells = make_peaked_cells({"env": "AB", "gamma": (0.9, 0.98), "gae_lambda": (0, 0.9)})
    before = read_files(write_sweep(tmp_path, cells))
    stdout = run_command("report", tmp_path, "--json", "--by", "γ", "--confidence", "0.9")
    document = json.loads(stdout, parse_constant=pytest.fail)
    for name, group in zip("AB", document["groups"], strict=True):
        assert (group["name"], group["differs_from_sb3"]) == (name, {"normalize": True})
        assert group["recommended"] == group["best"] == group["cells"][-1]
    assert document["confidence"] == 0.9 and document["across"]["recommended"]["shortfall"] == 0
    assert document["across"]["rows"][0]["improvement"] == 0
    values = document["by"][0]["values"]
    assert [(v["value"], v["recommended"]["gae_lambda"]) for v in values] == [
        (0.9, 0.9),
        (0.98, 0.9),
    ]
    assert read_files(tmp_path) == before


def test_report_without_scores_removes_only_its_stale_figures(report, tmp_path):
    directory = shutil.copytree(report[0], tmp_path / "copy")
    (directory / "figures" / "curves-mine.png").touch()
    write_sweep(directory, make_lambda_cells({0: ["failed"] * 2, 1: ["diverged"] * 2}))
    assert "it diverged <here>" in PageParser(write_report(load(directory)).page).text
    assert [path.name for path in directory.glob("figures/*.png")] == ["curves-mine.png"]


def test_report_invents_no_baseline_or_evaluation(tmp_path):
    write_sweep(
        tmp_path,
        make_peaked_cells({"gae_lambda": (0, 0.9, 1)}, engine="imported-sb3"),
        manifest=False,
    )
    absent = dict.fromkeys(["initial_return", "initial_sampled_return", "eval_return", "seconds"])
    assign_columns(tmp_path, **absent)
    results = load(tmp_path)
    assert results.recommendation["gae_lambda"] == 0.9
    assert "nan" not in PageParser(write_report(results).page).text.lower().split()
    legend = [text.get_text() for text in results.plot("scores").legends[0].get_texts()]
    assert "recommended" in legend and "untrained" not in legend


def test_plot_lists_its_files_and_the_differences_between_sweeps(tmp_path):
    scores = {0: [1, 2], 1: [5, 7]}
    first = write_sweep(tmp_path / "a" / "x", make_lambda_cells(scores))
    second = write_sweep(tmp_path / "b" / "x", make_lambda_cells(scores, **{"ppo.n_steps": 64}))
    paths = run_command("plot", second, "--format", "pdf", "--width", "3.25").splitlines()
    assert sorted(paths) == sorted(map(str, second.glob("figures/*.pdf"))) and len(paths) == 4
    lines = run_command("plot", first, second).splitlines()
    assert lines[1] == "  ppo.n_steps: unset in a/x; 64 in b/x"
    assert sorted(lines[2:]) == sorted(map(str, first.glob("figures/compare-*--vs-b-x.png")))


@pytest.mark.parametrize("command", ["plot", "report"])
@pytest.mark.parametrize(
    "option",
    [
        "format=gif",
        "width=0",
        "width=nan",
        "margin=-1",
        "confidence=95",
        "metric=x",
        "only=x=1",
        "by=x",
    ],
)
def test_invalid_option_is_named_and_writes_nothing(tmp_path, command, option):
    before = read_files(write_sweep(tmp_path, make_lambda_cells({0: [1]})))
    with pytest.raises(InputError, match=rf"^(--)?{option.split('=')[0]}\b"):
        run_command(command, tmp_path, f"--{option}")
    assert read_files(tmp_path) == before
