"""runs.csv and curves.csv as spreadsheets, editors and pandas save them."""

import csv
import io
import pickle
import random
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from storage.stored_sweeps import (
    RELEASED,
    copy_released_sweep,
    make_cell,
    make_result,
    store_results,
)

from gaesweep import load
from gaesweep.storage.errors import CorruptFileError
from gaesweep.storage.reading import read_tables
from gaesweep.storage.writing import compact_pending_runs

ORIGINAL = RELEASED / "unsuccessful_runs"


@pytest.fixture
def sweep_directory(tmp_path):
    return copy_released_sweep(ORIGINAL.name, tmp_path)


def rewrite_tables(sweep_directory, convert_cell=str, reorder=list, encoding="utf-8", **dialect):
    for name in ("runs.csv", "curves.csv"):
        header, *rows = csv.reader(io.StringIO((sweep_directory / name).read_text("utf-8")))
        with open(sweep_directory / name, "w", encoding=encoding, newline="") as file:
            rows = [map(convert_cell, row) for row in reorder(rows)]
            csv.writer(file, **dialect).writerows([header, *rows])


def format_as_excel(text):
    return {"true": "TRUE", "false": "FALSE", "0.0003": "3.00E-04"}.get(text, text)


def format_decimal_comma(text):
    return text.replace(".", ",") if re.fullmatch(r"[-\d.e]+", text) else text


def shuffle_and_pad(rows):
    return [*random.Random(0).sample(rows, len(rows)), [""] * len(rows[0]), []]


def assert_same_tables(sweep_directory):
    actual, expected = read_tables(sweep_directory), read_tables(ORIGINAL)
    pd.testing.assert_frame_equal(actual.runs, expected.runs)
    pd.testing.assert_frame_equal(actual.curves, expected.curves)


def test_read_tables_matches_pandas():
    tables, expected = read_tables(ORIGINAL), pd.read_csv(ORIGINAL / "runs.csv")
    assert tables.derived_run_ids == list(expected["run_id"])
    assert set(tables.runs["status"]) == {"done", "diverged", "failed"}
    pd.testing.assert_frame_equal(tables.runs[expected.columns], expected, check_dtype=False)
    pd.testing.assert_frame_equal(tables.curves, pd.read_csv(ORIGINAL / "curves.csv"))


def test_compaction_reproduces_stored_bytes(sweep_directory):
    compact_pending_runs(read_tables(sweep_directory), reordered=True)
    for name in ("runs.csv", "curves.csv"):
        assert (sweep_directory / name).read_bytes() == (ORIGINAL / name).read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        {"convert_cell": format_as_excel, "encoding": "utf-8-sig"},
        {"convert_cell": format_decimal_comma, "delimiter": ";"},
        {"delimiter": "\t"},
        {"quoting": csv.QUOTE_ALL, "lineterminator": "\r"},
        {"reorder": shuffle_and_pad},
    ],
)
def test_resaved_tables_are_equal(sweep_directory, options):
    rewrite_tables(sweep_directory, **options)
    assert_same_tables(sweep_directory)


@pytest.mark.parametrize(
    ("canonical", "respelled"),
    [
        (",tanh,", ",Tanh,"),
        (",0.99,", ",0.990,"),
        (",500,", ",5e2,"),
        ('"[64,64]"', '"[64, 64]"'),
        (",compiled,", ",Compiled,"),
        (",diverged,", ",Diverged,"),
    ],
)
def test_respelled_row_stays_in_its_cell(sweep_directory, canonical, respelled):
    path = sweep_directory / "runs.csv"
    text = path.read_text()
    assert canonical in text
    path.write_text(text.replace(canonical, respelled, 1))
    assert_same_tables(sweep_directory)


def test_edited_row_is_reported(sweep_directory, caplog):
    run_id = read_tables(sweep_directory).runs["run_id"][0]
    assert not caplog.records
    path = sweep_directory / "runs.csv"
    path.write_text(path.read_text().replace(",0.0003,", ",0.001,", 1))
    assert read_tables(sweep_directory).runs["cell"].nunique() == 7
    assert [run_id in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
def test_user_columns_are_typed_and_preserved(sweep_directory, dialect):
    runs = pd.read_csv(sweep_directory / "runs.csv")
    added = {
        "note": runs["run_id"] + " é",
        "cost": runs["auc"] / 8,
        "solved": runs["status"] == "done",
        "code": "007",
    }
    runs.assign(**added).to_csv(sweep_directory / "runs.csv", na_rep="", **dialect)
    compact_pending_runs(read_tables(sweep_directory), reordered=True)
    actual = read_tables(sweep_directory).runs
    assert list(actual["note"]) == list(added["note"])
    np.testing.assert_array_equal(actual["cost"], added["cost"])
    assert list(actual["solved"]) == list(added["solved"].astype(float))
    assert (sweep_directory / "runs.csv").read_text().count(",007\n") == len(runs)
    pd.testing.assert_frame_equal(load(sweep_directory).summary, load(ORIGINAL).summary)


def test_long_setting_reads_back(tmp_path):
    cell = make_cell()
    cell = replace(cell, env=replace(cell.env, kwargs={"layout": 'S,"F' * 50_000}))
    tables = store_results(tmp_path, [(cell, 0, make_result(1))])
    assert tables.runs["env.kwargs.layout"][0] == cell.env.kwargs["layout"]
    assert tables.runs["cell"][0] == cell.id


@pytest.mark.parametrize("name", ["runs.csv", "curves.csv"])
def test_truncated_table_is_rejected_or_loses_no_score(sweep_directory, name):
    content, expected = (sweep_directory / name).read_bytes(), read_tables(ORIGINAL)
    line_ends = [match.end() for match in re.finditer(b"\n", content)]
    rejected_count = 0
    for size in [0, *line_ends[:-1][-9:], *random.Random(0).sample(range(len(content)), 25)]:
        (sweep_directory / name).write_bytes(content[:size])
        try:
            actual = read_tables(sweep_directory)
        except CorruptFileError as error:
            assert error.path.name == name
            rejected_count += 1
        else:
            assert actual.runs["auc"].dropna().tolist() == expected.runs["auc"].dropna().tolist()
            assert actual.curves["return"].equals(expected.curves["return"])
    assert rejected_count > 20


@pytest.mark.parametrize(
    ("name", "corrupt", "cause"),
    [
        ("runs.csv", lambda text: text.partition("\n")[2], "expected a header"),
        ("curves.csv", lambda text: text.partition("\n")[2], "expected a header"),
        ("runs.csv", lambda text: text + text.splitlines(True)[1], "of another row"),
        ("runs.csv", lambda text: text + "a,b\n", "expected 41 columns in line 14, got 2"),
        ("curves.csv", lambda text: text + text.splitlines(True)[1], "50 points .* got 51"),
        ("runs.csv", lambda text: text.replace(",done,", ",ok,"), "status, got 'ok'"),
        ("runs.csv", lambda text: text.replace(",0.99,", ",99%,"), "line 2, .* gamma, got '99%'"),
        ("runs.csv", lambda text: text.replace(",1,compiled", ",x,compiled"), "numerics, got 'x'"),
        ("curves.csv", lambda text: text.replace(",500,", ",#####,"), "#####"),
    ],
)
def test_corrupt_table_error_names_file_and_cause(sweep_directory, name, corrupt, cause):
    path = sweep_directory / name
    path.write_text(corrupt(path.read_text()))
    with pytest.raises(CorruptFileError, match=cause) as raised:
        read_tables(sweep_directory)
    assert pickle.loads(pickle.dumps(raised.value)).path == path


def test_utf16_table_is_rejected(sweep_directory):
    rewrite_tables(sweep_directory, encoding="utf-16")
    with pytest.raises(CorruptFileError, match=r"runs\.csv.*CSV UTF-8"):
        read_tables(sweep_directory)
