import shutil
import subprocess

import pandas as pd
import pytest
from analysis.synthetic import GAMMAS, LAMBDAS, make_peaked_cells, write_sweep

from gaesweep import load
from gaesweep.reporting.markup import format_csv, format_latex, format_markdown
from gaesweep.reporting.methods import describe_methods
from gaesweep.reporting.tables import Column, Table, build_tables

SPECIAL_TEXT = "[a]_|<b>$&%#{}\\x--漢é"


def compile_latex(directory, tables, body=""):
    """Compile twice, for the references, and return the log."""
    (directory / "tables.tex").write_text(tables, "utf-8")
    (directory / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        rf"{body}\input{{tables}}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    for _ in range(2):
        process = subprocess.run(command, cwd=directory, capture_output=True, errors="replace")
        assert process.returncode == 0, process.stdout
    return process.stdout


def test_special_characters_are_escaped():
    table = Table("t", "c", [Column("λ", [SPECIAL_TEXT], numeric=False)])
    assert r"| \[a\]\_\|\<b\>\$\&%\#{}\\x--漢é |" in format_markdown([table], "").splitlines()
    assert (
        r"{[}a]\_\textbar{}\textless{}b\textgreater{}\$\&\%\#\{\}\textbackslash{}x-{}-"
        r"\textbackslash{}u6f22é \\"
    ) in format_latex([table], "").splitlines()
    assert format_csv(pd.DataFrame({"a": ["=1+1"], "b": [-1.5]})) == "a,b\n'=1+1,-1.5\n"


def test_only_the_recommended_row_is_bold(tmp_path):
    tables = build_tables(
        load(write_sweep(tmp_path, make_peaked_cells({"gae_lambda": (0, 0.92, 1)})))
    )
    [markdown] = [row for row in format_markdown(tables, "").splitlines() if "**" in row]
    [latex] = [row for row in format_latex(tables, "").splitlines() if "bfseries" in row]
    assert "**0.92**" in markdown and "0.92}" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_unique_labels(tmp_path):
    envs = ("Toy-v0", SPECIAL_TEXT, "漢", "字")
    cells = make_peaked_cells({"env": envs, "gamma": GAMMAS, "gae_lambda": LAMBDAS}, seeds=3)
    results = load(write_sweep(tmp_path, cells))
    tables = format_latex(build_tables(results), describe_methods(results))
    log = compile_latex(tmp_path, tables, r"Table \ref{tab:Toy-v0}.")
    assert not any(problem in log for problem in ("undefined", "multiply", "Overfull"))
    assert (tmp_path / "paper.aux").read_text("utf-8").count(r"\newlabel") == len(envs) + 2
