"""The text of a setting in a table, the ids derived from it, and file-name slugs."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Text that would be taken for another type or a formula, or that a spreadsheet would rewrite.
_AMBIGUOUS = re.compile(
    r"""(true|false|none|null|nan?|n/a|inf(inity)?|)$|[-+=@#<'"\[{\s.\d]|.*\s$""", re.I | re.S
)
_encode_json = json.JSONEncoder(ensure_ascii=False, default=repr).encode


def _normalize_number(value: Any) -> Any:
    """Return 1 for 1.0, and any other value unchanged."""
    is_integral = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_integral else value


def _format_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_format_json, value))}]"
    if isinstance(value, tuple):
        return f"${{tuple:{','.join(map(_format_json, value))}}}"
    if isinstance(value, dict):
        items = sorted({str(name): _format_json(item) for name, item in value.items()}.items())
        return "{" + ",".join(f"{_encode_json(name)}:{text}" for name, text in items) + "}"
    value = _normalize_number(value)
    return str(value).lower() if type(value) in (bool, int) else _encode_json(value)


def format_setting(value: Any) -> str:
    """Return `value` as runs.csv holds it: compact JSON, with no quotes around unambiguous text."""
    if type(value) in (int, float):
        return repr(_normalize_number(value))
    if isinstance(value, str) and not _AMBIGUOUS.match(value):
        return value
    if value is None:
        return "none"  # pandas would read "null" as an empty cell, which means unset
    return _format_json(value)


def parse_setting(text: str) -> bool | int | float | str:
    """Return the number or boolean that `text` spells, or else `text`."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    with suppress(ValueError):
        if NUMBER.fullmatch(text):
            return int(text) if text.lstrip("+-").isdigit() else _normalize_number(float(text))
    return text


def compute_digest(text: str, prefix: str) -> str:
    """Return a short hash of `text`. A letter as `prefix` stops spreadsheets reading a number."""
    return prefix + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def compute_cell_id(columns: Mapping[str, str], prefix: str = "c") -> str:
    """Return `prefix` and a hash of `columns`. Blanks are omitted, so a new key alters no id."""
    return compute_digest(json.dumps(sorted(item for item in columns.items() if item[1])), prefix)


def format_run_id(cell_id: str, seed: int) -> str:
    """Return the id of the run of the cell `cell_id` with `seed`."""
    return f"{cell_id}-{seed}"


def split_run_id(run_id: str) -> tuple[str, int]:
    """Return the cell id and the seed of `run_id`. Raises ValueError if it has no seed."""
    cell_id, _, seed = run_id.rpartition("-")
    return cell_id, int(seed)


def make_slug(text: str, separator: str = "_", max_length: int = 100) -> str:
    """Return `text` as part of a file name, which never contains `--`.

    Args:
        text: Any text, such as an environment's name.
        separator: What replaces each sequence of unsafe characters.
        max_length: The limit in UTF-8 bytes. A longer slug is truncated, and ends in a digest.
    """
    slug = re.sub(r"-+", "-", re.sub(r"[^\w.+-]+", separator, text)).strip("-.") or "_"
    if len(slug.encode()) <= max_length:
        return slug
    digest = compute_digest(text, "_")
    return slug.encode()[: max_length - len(digest)].decode(errors="ignore") + digest
