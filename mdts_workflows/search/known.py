"""Results that the user already has, from a CSV file."""

import csv
import math
import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING

from mdts_workflows.errors import InputError
from mdts_workflows.goals.table import VALUE
from mdts_workflows.search.record import Known

if TYPE_CHECKING:
    from mdts_workflows.problem.problem import Problem

_COLUMNS = ("labels", "value", "uncertainty", "state", "unit")
_HEADER_LINES = 20  # a title or comments may stand above the header


def read_known(path: str | Path, problem: "Problem", unit: str | None = None) -> list[Known]:
    """(labels, value, uncertainty) from the columns of those names, as `mdts export` writes them.

    Columns named `outputs.NAME` are further outputs. Rows with no value are left out, and so are
    those whose `state` is not "done". A row that states another `unit` than this one is refused.
    """
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    start, delimiter, header = _find_header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [_read_row(header, cells, problem, unit) for cells in reader]
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}") from None
    return [row for row in rows if row is not None]


def _find_header(path: str | Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_HEADER_LINES], 1):
        for delimiter in ",;\t|":
            names = [_heading(name) for name in line.split(delimiter)]
            if "labels" in names and "value" in names:
                if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                    raise InputError(f"{path}, line {number}: two columns are named '{twice[0]}'")
                return number, delimiter, names
    first = lines[0].strip() if lines else ""
    raise InputError(
        f"{path} needs a header with the columns 'labels' and 'value'; it starts with {first!r:.80}"
    )


def _heading(text: str) -> str:
    """In lower case, but for an output's own name."""
    group, dot, name = text.strip().strip('"').strip().partition(".")
    return group.lower() + dot + name


def _read_row(
    header: list[str], cells: list[str], problem: "Problem", unit: str | None
) -> Known | None:
    cells = [cell.strip() for cell in cells]
    if not any(cells) or cells[0].startswith("#") or list(map(_heading, cells)) == header:
        return None
    if any(cells[len(header) :]) or len(cells) <= max(map(header.index, ("labels", "value"))):
        raise InputError(
            f"the row has {len(cells)} columns and the header {len(header)}; "
            "join labels by spaces, and write decimals with a point"
        )
    row = dict(zip(header, cells, strict=False))
    value = _number("value", row["value"])
    if value is None or row.get("state", "").lower() not in ("", "done"):
        return None
    uncertainty = _number("uncertainty", row.get("uncertainty", ""))
    if uncertainty is not None and uncertainty < 0:
        raise InputError(f"the uncertainty {uncertainty:g} is negative")
    if unit and (stated := row.get("unit")) and _spelling(stated) != _spelling(unit):
        raise InputError(f"the value is in {stated}, and this campaign's are in {unit}; convert it")
    named = {
        column.removeprefix("outputs."): number
        for column, text in row.items()
        if column.startswith("outputs.") and (number := _number(column, text)) is not None
    }
    labels = problem.decode(problem.validate(_labels(row["labels"], problem)))
    if not named:
        return Known(labels, value, uncertainty)
    return Known(
        labels, {**named, VALUE: value}, None if uncertainty is None else {VALUE: uncertainty}
    )


def _spelling(unit: str) -> str:
    return unicodedata.normalize("NFKC", unit).replace(" ", "").replace("^", "").replace("per", "/")


def _labels(text: str, problem: "Problem") -> list[str]:
    """Punctuation separates labels, as in a pasted list, unless it is part of one."""
    if set(words := text.split()) <= set(problem.species):
        return words
    if set(words := text.removeprefix("'").split()) <= set(problem.species):
        return words  # the apostrophe that keeps a spreadsheet from running a label such as -1
    own = "".join(problem.species)
    marks = "".join(mark for mark in ",;'\"[]" if mark not in own)
    return re.findall(rf"[^\s{re.escape(marks)}]+", text)


def _number(column: str, text: str) -> float | None:
    """None for a missing or non-finite number, which is how a failure is usually written down."""
    if text.lower() in ("", "na", "n/a", "#n/a", "null", "none", "-"):
        return None
    if re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"the {column} '{text}' is ambiguous; write decimals with a point")
    try:
        number = float(text.replace("−", "-").replace(",", "."))
    except ValueError:
        raise InputError(f"the {column} {text!r:.40} is not a plain number") from None
    return number if math.isfinite(number) else None
