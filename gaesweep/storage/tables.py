"""Parsing and formatting runs.csv and curves.csv, in any dialect that a spreadsheet saves."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gaesweep.config.columns import CURVE_COLUMNS, METRICS, RETURN
from gaesweep.config.ids import NUMBER
from gaesweep.storage.errors import CorruptFileError
from gaesweep.storage.records import RunRecord
from gaesweep.storage.rows import (
    REQUIRED_COLUMNS,
    deserialize_record,
    list_columns,
    serialize_record,
)

# What pandas, R and spreadsheets write for a missing number.
MISSING_NUMBERS = ("", "nan", "NaN", "NA", "#N/A")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_DECIMAL_COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")


class CsvText(NamedTuple):
    """A CSV file's text, its delimiter and its column names."""

    text: str
    delimiter: str
    header: list[str]

    def iter_rows(self, line_offset: int = 0) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the line number and the named cells of each row that is not blank.

        Decimal commas, which accompany other delimiters than the comma, become points. Raises
        ValueError if a row is malformed. `line_offset` lines precede `text` in its file.
        """
        reader = csv.reader(io.StringIO(self.text), delimiter=self.delimiter, strict=True)
        try:
            next(reader)
            for raw_cells in reader:
                line_number = line_offset + reader.line_num
                if not any(cells := list(map(str.strip, raw_cells))):
                    continue
                if len(cells) != len(self.header):
                    raise ValueError(
                        f"expected {len(self.header)} columns in line {line_number}, "
                        f"got {len(cells)}"
                    )
                if self.delimiter != ",":
                    cells = list(map(_replace_decimal_comma, cells))
                row = dict(zip(self.header, cells, strict=True))
                row.pop("", None)  # pandas saves its index without a name
                yield line_number, row
        except csv.Error as error:
            line_number = line_offset + reader.line_num
            raise ValueError(f"invalid CSV in line {line_number}: {error}") from None


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula = text.startswith(_FORMULA_PREFIXES) and not NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def read_csv_text(path: Path) -> str:
    """Return the text of the UTF-8 file at `path`, without a byte-order mark."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise CorruptFileError(path, "expected UTF-8 text", "Save it as CSV UTF-8") from None


def parse_csv_header(path: Path, text: str, required_columns: Iterable[str]) -> CsvText:
    """Detect the delimiter of `text`, read from `path`, and check for `required_columns`."""
    # The limit is global, and its default is 131,072 characters. No field exceeds its file.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    first_line = text.partition("\n")[0]
    delimiter = max(",;\t", key=first_line.count)
    header = [name.strip() for name in next(csv.reader([first_line], delimiter=delimiter), [])]
    counts = Counter(filter(None, header))
    if missing := [name for name in required_columns if name not in counts]:
        raise CorruptFileError(path, f"expected a header with the column {missing[0]}")
    if duplicates := [name for name, count in counts.items() if count > 1]:
        raise CorruptFileError(path, f"the header has two columns named {duplicates[0]}")
    return CsvText(text, delimiter, header)


def read_runs_csv(path: Path) -> list[RunRecord]:
    """Return the records in the runs.csv at `path`, in the file's order."""
    table = parse_csv_header(path, read_csv_text(path), (*REQUIRED_COLUMNS, *METRICS))
    try:
        return [_deserialize_line(line_number, row) for line_number, row in table.iter_rows()]
    except ValueError as error:
        raise CorruptFileError(path, str(error)) from None


def read_curves_csv(path: Path) -> pd.DataFrame:
    """Return the curves.csv at `path`. An extra column is numeric if all of its cells are."""
    text, delimiter, header = parse_csv_header(path, read_csv_text(path), CURVE_COLUMNS[:3])
    column_count = text.rstrip("\n").rpartition("\n")[2].count(delimiter) + 1
    if column_count < len(header):
        cause = f"expected {len(header)} columns in the last line, got {column_count}"
        raise CorruptFileError(path, cause)
    try:
        curves = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=delimiter,
            header=0,
            names=[name or f" {index}" for index, name in enumerate(header)],
            decimal="," if delimiter != "," and re.search(r"\d,\d", text) else ".",
            dtype={"run_id": str, **dict.fromkeys(CURVE_COLUMNS[1:], float)},
            keep_default_na=False,
            na_values=MISSING_NUMBERS,
            low_memory=False,
        )
    except ValueError as error:
        raise CorruptFileError(path, str(error).strip()) from None
    curves = curves[[name for name in header if name]].dropna(how="all")
    is_complete = curves["run_id"].notna() & np.isfinite(curves[["step", RETURN]]).all(axis=1)
    if not is_complete.all():
        cause = f"expected a run_id, a step and a return in data row {is_complete.idxmin() + 1}"
        raise CorruptFileError(path, cause)
    columns = list(dict.fromkeys([*CURVE_COLUMNS, *curves.columns]))
    return curves.astype({"step": int}).reindex(columns=columns)


def format_runs_csv(records: Sequence[RunRecord]) -> str:
    """Return the text of runs.csv for `records`."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list_columns(records), lineterminator="\n")
    writer.writeheader()
    writer.writerows(map(serialize_record, records))
    return buffer.getvalue()


def format_curves_csv(curves: pd.DataFrame) -> str:
    """Return the text of curves.csv for `curves`."""
    return curves.to_csv(index=False, lineterminator="\n")


def _deserialize_line(line_number: int, row: dict[str, str]) -> RunRecord:
    try:
        return deserialize_record(row)
    except ValueError as error:
        raise ValueError(f"in line {line_number}, {error}") from None


def _replace_decimal_comma(text: str) -> str:
    return text.replace(",", ".") if _DECIMAL_COMMA_NUMBER.fullmatch(text) else text
