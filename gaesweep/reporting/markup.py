"""Rendering tables as CSV, Markdown and LaTeX, with users' text escaped."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import batched

import pandas as pd

from gaesweep.config.ids import compute_digest, make_slug
from gaesweep.reporting.tables import Table
from gaesweep.storage.tables import escape_formula

_ROWS_PER_FLOAT = 36
_MAX_COLUMNS_AT_SMALL = 8
_FLOATS_PER_FLUSH = 12  # LaTeX stops when too many floats are waiting for a page
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")  # not _ inside a word
_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # [ and * would be arguments of the preceding \\
    "*": "{*}",
    "γ": r"$\gamma$",
    "λ": r"$\lambda$",
    "×": r"$\times$",
    "−": "$-$",
    "≤": r"$\leq$",
    "★": r"$\star$",
}


def format_csv(frame: pd.DataFrame) -> str:
    """Return `frame` as CSV in which a spreadsheet runs no text as a formula."""
    escaped = frame.astype(object).map(lambda v: escape_formula(v) if isinstance(v, str) else v)
    return escaped.to_csv(index=False, lineterminator="\n")


def format_markdown(tables: Sequence[Table], methods: str) -> str:
    """Return a Markdown section for each of `tables`, and one for the paragraph `methods`."""
    blocks = []
    for table in tables:
        rows = [
            [_escape_markdown(column.header) for column in table.columns],
            ["--:" if column.numeric else ":--" for column in table.columns],
            *_escape_rows(table, _escape_markdown, "**{}**"),
        ]
        blocks += [f"## {_escape_markdown(table.title)}", _escape_markdown(table.caption)]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join([*blocks, "## Methods", _escape_markdown(methods)]) + "\n"


def format_latex(tables: Sequence[Table], methods: str, label_suffix: str = "") -> str:
    """Return LaTeX floats that need only booktabs.

    Args:
        tables: The tables. Each gets the label `tab:` and its title, as in `tab:Pendulum-v1`.
        methods: A paragraph, which is written as a comment.
        label_suffix: Added to each label, so that one document can input several views.
    """
    floats, labels = [], set()
    for table in tables:
        label = make_slug(table.title + label_suffix, "-").encode("ascii", "ignore").decode()
        if label in labels:
            label += compute_digest(table.title, "-")
        labels.add(label)
        rows = _escape_rows(table, _escape_latex, r"{{\bfseries\boldmath {}}}")
        for index, batch in enumerate(batched(rows, _ROWS_PER_FLOAT, strict=False)):
            floats.append(_format_float(table, batch, None if index else label))
    for index in range(_FLOATS_PER_FLUSH, len(floats), _FLOATS_PER_FLUSH):
        floats[index] = "\\clearpage\n" + floats[index]
    comment = textwrap.fill(
        f"Methods: {_escape_latex(methods)}",
        100,
        initial_indent="% ",
        subsequent_indent="% ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n\n".join(["% Needs \\usepackage{booktabs}.", *floats, comment]) + "\n"


def _escape_rows(table: Table, escape: Callable[[str], str], bold_template: str) -> list[list[str]]:
    return [
        [
            bold_template.format(escape(text))
            if text and index == table.highlighted_row
            else escape(text)
            for text in row
        ]
        for index, row in enumerate(table.rows)
    ]


def _format_float(table: Table, rows: Iterable[list[str]], label: str | None) -> str:
    """Format escaped `rows` of `table`. Only a table's first float has a `label`."""
    caption = f"{table.title}, continued." if label is None else f"{table.title}. {table.caption}"
    size = r"\small" if len(table.columns) <= _MAX_COLUMNS_AT_SMALL else r"\footnotesize"
    alignments = "".join("r" if column.numeric else "l" for column in table.columns)
    header = [_escape_latex(column.header) for column in table.columns]
    lines = [" & ".join(row) + r" \\" for row in (header, *rows)]
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            rf"\centering{size}\setlength{{\tabcolsep}}{{3pt}}",
            rf"\caption{{{_escape_latex(caption)}}}"
            + rf"\label{{tab:{label}}}" * (label is not None),
            rf"\smallskip\begin{{tabular}}{{{alignments}}}",
            *(r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"),
            *(r"\end{tabular}", r"\end{table}"),
        ]
    )


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.splitlines()))


def _escape_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(map(_escape_latex_character, text)))


def _escape_latex_character(character: str) -> str:
    is_latin = character < "\u0100" and unicodedata.normalize("NFD", character)[0].isascii()
    if character in _LATEX_ESCAPES or (is_latin and character.isprintable()):
        return _LATEX_ESCAPES.get(character, character)
    return _LATEX_ESCAPES["\\"] + ascii(character)[2:-1]  # pdfLaTeX stops at a glyph that it lacks
