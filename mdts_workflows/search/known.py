"""Results that the user already has, from a CSV file."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mdts_workflows.errors import InputError

if TYPE_CHECKING:
    from mdts_workflows.problem.problem import Problem

KnownRow = tuple[Sequence[str], float, float | None]

_COLUMNS = ("labels", "value", "uncertainty", "state")
_HEADER_LINES = 20  # a title or comments may stand above the header


def read_known(path: str | Path, problem: "Problem") -> list[KnownRow]:
    """(labels, value, uncertainty) from the columns of those names, as `mdts export` writes them.

    Other columns are ignored. So are rows with no value, and those whose `state` is not "done".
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
        rows = [_read_row(header, cells, problem) for cells in reader]
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}") from None
    return [row for row in rows if row is not None]


def _find_header(path: str | Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_HEADER_LINES], 1):
        for delimiter in ",;\t|":
            names = [name.strip().strip('"').strip().lower() for name in line.split(delimiter)]
            if "labels" in names and "value" in names:
                if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                    raise InputError(f"{path}, line {number}: two columns are named '{twice[0]}'")
                return number, delimiter, names
    first = lines[0].strip() if lines else ""
    raise InputError(
        f"{path} needs a header with the columns 'labels' and 'value'; it starts with {first!r:.80}"
    )


def _read_row(header: list[str], cells: list[str], problem: "Problem") -> KnownRow | None:
    cells = [cell.strip() for cell in cells]
    if not any(cells) or cells[0].startswith("#") or [cell.lower() for cell in cells] == header:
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
    pattern = problem.validate(re.findall(r"[^\s,;'\"\[\]]+", row["labels"]))
    return problem.decode(pattern), value, uncertainty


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
