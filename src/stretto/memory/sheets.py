"""From a grid of cells, as people keep them, to a table with typed columns."""

import re
import unicodedata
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
_BLANK = {"", "-", "\u2013", "n/a", "na", "null", "nan", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
_SERIALS = range(20_000, 60_000)  # 1954 to 2064, as spreadsheets count days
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
    if headed and len(body) > 1 and _holds_units(body[0], body[1:HEADER_WITHIN]):
        notes.append(f"Left out the row under the header, its units: {[cell for cell in body.pop(0) if cell]}")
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
            if _counts_days(label, columns[label], typed):
                notes.append(
                    f"{label} may be dates saved as days since 1899-12-30: date({label} + 2415018.5) reads them."
                )
            values.append(typed)
    return {"name": name, "columns": columns, "rows": list(zip(*values, strict=True)), "notes": notes}


def _header(rows: list[list[Any]]) -> int:
    """The first row that is nearly as full as the rows are usually. A title is not."""
    filled = [sum(cell is not None for cell in row) for row in rows[: 10 * HEADER_WITHIN]]
    usual = max(Counter(filled).items(), key=lambda item: (item[1] * item[0] ** 2, item[0]))[0]
    return next(
        (at for at, number in enumerate(filled[:HEADER_WITHIN]) if number >= max(min(usual, 2), 0.7 * usual)), 0
    )


def _holds_units(row: list[Any], below: list[list[Any]]) -> bool:
    """Each of its cells is blank, in brackets, or a word above numbers."""

    def is_unit(at: int, cell: Any) -> bool:
        if not isinstance(cell, str) or _is_number(cell) or len(cell) > 20:
            return False
        return cell[0] + cell[-1] in ("()", "[]") or all(at < len(each) and _is_number(each[at]) for each in below)

    filled = [(at, cell) for at, cell in enumerate(row) if cell is not None and str(cell).lower() not in _BLANK]
    return bool(filled) and len(below[0]) > 1 and all(is_unit(*each) for each in filled)


def _counts_days(label: str, kind: Type, values: list[Any]) -> bool:
    named = {"date", "day", "on", "at", "due"} & set(label.split("_"))
    return bool(named) and kind in ("integer", "number") and all(v is None or v // 1 in _SERIALS for v in values)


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
    for what, fits in (("number", _is_number), ("date", lambda cell: isinstance(cell, date) or _DATE.match(str(cell)))):
        mostly = sum(1 for cell in cells[:200] if fits(cell)) > 0.7 * len(cells[:200])
        if mostly and (odd := next((cell for cell in cells if not fits(cell)), None)) is not None:
            note(f"{str(odd)[:40]!r} is no {what}")
    return "text", [None if cell is None else _iso(cell) for cell in column]


def _bare(cell: Any) -> str:
    """A number without its currency, in plain digits, and with its minus in front."""
    text = re.sub(r" ?[$€£¥%] ?", "", unicodedata.normalize("NFKC", str(cell)).lower()).replace("\u2212", "-")
    return re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float) or any(each.fullmatch(_bare(cell)) for each in _NOTATIONS.values())


def _numbers(cells: list[Any], decimal: str, note: Callable[[str], object]) -> list[float] | None:
    def read(cell: Any, mark: str) -> float:
        if type(cell) in (int, float):
            return cell  # type: ignore[no-any-return]
        text = _bare(cell)
        if not _NOTATIONS[mark].fullmatch(text) or re.fullmatch(r"\+[\d ]{7,}", text):  # nor a telephone number
            raise ValueError
        return float(re.sub(rf"[^\d{mark}e+-]", "", text).replace(",", ".")) / (
            100 if re.search("[%\uff05]", str(cell)) else 1
        )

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

    cells = [unicodedata.normalize("NFKC", cell) if isinstance(cell, str) else cell for cell in cells]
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
