"""From a grid of cells, as people keep them, to a table with typed columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.memory.schema import MAX_COLUMNS, META, Type, column_name

MAX_ROWS, MAX_CELLS = 500_000, 10_000_000
HEADER_WITHIN = 30  # rows
_BLANK = {"", "-", "\u2013", "n/a", "#n/a", "na", "null", "nan", "#div/0!"}
_BOOLEANS = {"true": True, "false": False}
_NUMBER = r"[-+]?(?:(?:[1-9]\d{{0,2}}(?:{0}\d{{3}})+|[1-9]\d{{0,14}}|0)(?:{1}\d+)?|{1}\d+)(?:e[-+]?\d\d?)?"
_NOTATIONS = {".": re.compile(_NUMBER.format("[, ']", r"\.")), ",": re.compile(_NUMBER.format(r"[. ']", ","))}
_DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}|\d\d?[-. ]+[a-z]{3,9}[-., ]+\d{2,4}|[a-z]{3,9}\.? \d\d?,? \d{4}", re.I
)


def table_of(name: str, grid: Iterable[Sequence[Any]], decimal: str = "") -> Json | None:
    """`decimal` is the mark that the file's separator implies, for numbers that could be read either way."""
    rows, cells = [], 0
    for row in grid:
        row = [cell.strip() or None if isinstance(cell, str) else cell for cell in row]
        while row and row[-1] is None:
            row.pop()
        rows += [row] * bool(row)
        if (cells := cells + len(row)) > MAX_CELLS or len(rows) > MAX_ROWS or len(row) > MAX_COLUMNS:
            raise Invalid(f"it has over {MAX_ROWS:,} rows, {MAX_COLUMNS} columns or {MAX_CELLS:,} cells")
    if not rows:
        return None
    at, width = _header(rows), max(map(len, rows))
    notes = [
        f"Above the header: {' '.join(str(cell) for row in rows[:at] for cell in row if cell is not None)[:500]}"
    ] * bool(at)
    headed = any(isinstance(cell, str) and not _NOTATIONS["."].fullmatch(cell) for cell in rows[at])
    header, body = (rows[at], [row for row in rows[at + 1 :] if row != rows[at]]) if headed else ([], rows[at:])
    if len(body) > 1 and re.fullmatch(
        r"(?i)(grand )?(totals?|sum):?", str(next(cell for cell in body[-1] if cell is not None))
    ):
        notes.append(f"Left out the last row, a total: {[cell for cell in body.pop() if cell is not None]}")
    columns: dict[str, Type] = {}
    values = []
    for index in range(width):
        title = header[index] if index < len(header) else None
        column = [row[index] if index < len(row) else None for row in body]
        if title is not None or any(cell is not None for cell in column):
            label = _unique(column_name(str(title or "")) or f"column_{index + 1}", columns)
            doubts: list[str] = []
            columns[label], typed = _typed(column, decimal, doubts.append)
            notes += [f"{label} is text: {why}." for why in doubts]
            values.append(typed)
    return {"name": name, "columns": columns, "rows": list(zip(*values, strict=True)), "notes": notes}


def _header(rows: list[list[Any]]) -> int:
    """The first row that is nearly as full as the rows are usually. A title is not."""
    filled = [sum(cell is not None for cell in row) for row in rows[: 10 * HEADER_WITHIN]]
    usual = max(Counter(filled).items(), key=lambda item: (item[1] * item[0] ** 2, item[0]))[0]
    return next(
        (at for at, number in enumerate(filled[:HEADER_WITHIN]) if number >= max(min(usual, 2), 0.7 * usual)), 0
    )


def _unique(name: str, taken: dict[str, Type]) -> str:
    name = f"{name}_" if name in META else name
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)


def _typed(column: list[Any], decimal: str, note: Callable[[str], object]) -> tuple[Type, list[Any]]:
    """Every value must fit a type, or the column is text and loses nothing."""
    present = {(type(cell), cell): None for cell in column if cell is not None and str(cell).lower() not in _BLANK}
    cells = [cell for _, cell in present]
    readers: dict[Type, Callable[[], list[Any] | None]] = {
        "boolean": lambda: [_BOOLEANS[str(cell).lower()] for cell in cells],
        "number": lambda: _numbers(cells, decimal, note),
        "date": lambda: _dates(cells, note),
    }
    for kind, read in readers.items() if cells else ():
        with suppress(KeyError, ValueError):
            if (converted := read()) is not None:
                if kind == "number" and all(float(each).is_integer() and abs(each) < 2**53 for each in converted):
                    kind, converted = "integer", list(map(int, converted))
                known = dict(zip(present, converted, strict=True))
                return kind, [known.get((type(cell), cell)) for cell in column]
    return "text", [None if cell is None else _iso(cell) for cell in column]


def _numbers(cells: list[Any], decimal: str, note: Callable[[str], object]) -> list[float] | None:
    def read(cell: Any, mark: str) -> float:
        if type(cell) in (int, float):
            return cell  # type: ignore[no-any-return]
        text = re.sub(r"^\((.*)\)$", r"-\1", str(cell).lower()).translate({0xA0: " ", 0x202F: " ", 0x2212: "-"})
        text = re.sub(r" ?[$€£¥%] ?", "", text)
        if not _NOTATIONS[mark].fullmatch(text) or re.fullmatch(r"\+[\d ]{7,}", text):  # nor a telephone number
            raise ValueError
        return float(re.sub(rf"[^\d{mark}e+-]", "", text).replace(",", ".")) / (100 if "%" in str(cell) else 1)

    found = {}
    for mark in _NOTATIONS:
        with suppress(ValueError):
            found[mark] = [read(cell, mark) for cell in cells]
    if len(found) == 2 and found["."] != found[","] and not decimal:
        example = next(cell for cell, one, other in zip(cells, *found.values(), strict=True) if one != other)
        note(f"the mark in {example} could set off decimals or thousands")
        return None
    return found.get(decimal) or next(iter(found.values()), None)


def _dates(cells: list[Any], note: Callable[[str], object]) -> list[str] | None:
    from dateutil import parser

    texts = [cell for cell in cells if not isinstance(cell, date)]
    if not all(isinstance(cell, str) and _DATE.match(cell) for cell in texts):
        return None
    numeric = [found for cell in texts if (found := re.match(r"(\d\d?)([-/.])(\d\d?)\2\d", cell))]
    if any(each[2] == "." and not re.match(r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d", each.string) for each in numeric):
        return None  # such as a version, 1.2.3
    day_first = any(int(each[1]) > 12 or each[2] == "." for each in numeric)
    month_first = any(int(each[3]) > 12 for each in numeric)
    if day_first == month_first and (unsure := [each.string for each in numeric if int(each[1]) != int(each[3])]):
        note(f"in {unsure[0]}, the day or the month could come first")
        return None

    def read(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        with suppress(ValueError):
            return datetime.fromisoformat(cell)
        return parser.parse(cell, dayfirst=day_first and not cell[:4].isdigit())

    return [_iso(read(cell)) for cell in cells]


def _iso(cell: Any) -> str:
    if isinstance(cell, datetime) and cell.time() == time() and not cell.tzinfo:
        cell = cell.date()
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
