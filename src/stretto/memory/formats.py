"""A reader for each format of file. Each gives the text, as Markdown, and the tables."""

import csv
import io
import re
import zipfile
from collections import Counter
from typing import Any

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.markup import read_html
from stretto.memory.schema import MAX_COLUMNS
from stretto.memory.sheets import Merge, Row, tables_of

Read = tuple[str, list[Json]]
_END = "\uffff"  # a last row, which only a quotation that is never closed can swallow


def plain(text: str) -> Read:
    return text, _tables_in(text)


def delimited(text: str) -> Read:
    """The separator is the one that gives the most rows the same number of cells."""
    csv.field_size_limit(2**20)
    if fenced := re.fullmatch(r"(?s)```\w*\n(.*)\n```", text.strip()):  # as copied from a chat
        text = fenced[1]
    if stated := re.match(r"(?i)sep=(.)\n", text):
        separator = stated[1]
        text = text[stated.end() :]
    else:

        def fit(separator: str) -> int:
            widths = Counter(map(len, csv.reader(io.StringIO(text[:100_000]), delimiter=separator)))
            return max((rows for width, rows in widths.items() if width > 1), default=0)

        separator = max("\t;|,", key=fit)
    *rows, last = csv.reader(io.StringIO(f"{text}\n{_END}"), delimiter=separator, skipinitialspace=True)
    if last != [_END]:
        raise Invalid(f"a quotation mark in row {len(rows) + 1} is never closed")
    return "", tables_of("", rows, {",": ".", ";": ","}.get(separator, ""))


def workbook(data: bytes) -> Read:
    from openpyxl import load_workbook
    from openpyxl.utils import range_boundaries

    tables = []
    sheets = list[Any](load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets)
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state them wrongly
        with sheet._get_source() as source:  # a sheet that is streamed does not tell its merged cells
            spans: list[Any] = re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', source.read())
        boxes: list[Any] = [range_boundaries(span.decode()) for span in spans]
        merges = [(top - 1, left - 1, bottom - top + 1, right - left + 1) for left, top, right, bottom in boxes]
        tables += tables_of(sheet.title, sheet.iter_rows(values_only=True), merges=merges)
    return "", tables


def word(data: bytes) -> Read:
    import lxml.etree
    import mammoth

    body, tables = html(mammoth.convert_to_html(io.BytesIO(data), convert_image=lambda _: []).value)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if re.fullmatch(r"word/(header|footer)\d*\.xml", name)]
        margins = ("".join(lxml.etree.fromstring(archive.read(name)).itertext("{*}t")) for name in names)
        return "\n\n".join(filter(None, [body, *dict.fromkeys(margins)])), tables


def pdf(data: bytes) -> Read:
    """A ruled table goes on over pages. In a file that has none, tables are told by how the words line up."""
    import pdfplumber
    from markitdown import StreamInfo, converters

    pages = list[str]()
    grids = list[list[Row]]()
    with pdfplumber.open(io.BytesIO(data)) as document:
        carried = 0
        for page in document.pages:
            found = [grid for grid in page.extract_tables() if len(grid[0]) > 1]
            if found and len(found[0][0]) == carried:
                grids[-1] += found[0]
                grids += found[1:]
            else:
                grids += found
            carried = len(found[-1][0]) if found else 0
            pages.append(page.extract_text())
            page.close()
    if grids := [grid for grid in grids if len(grid) > 1]:
        return "\n\n".join(pages), [table for n, grid in enumerate(grids, 1) for table in tables_of(f"table {n}", grid)]
    markdown = converters.PdfConverter().convert(io.BytesIO(data), StreamInfo()).markdown
    return markdown, _tables_in(markdown)


def html(markup: str) -> Read:
    import lxml.html

    tree = lxml.html.document_fromstring(f"{markup} <p>".encode(), lxml.html.HTMLParser(encoding="utf-8"))
    tables = []
    for number, table in enumerate(tree.xpath("//table[not(.//table)]"), 1):
        rows, merges = _grid(table)
        tables += tables_of(f"table {number}", rows, merges=merges) if len(rows) > 1 else []
    return read_html(lxml.html.tostring(tree, encoding="unicode")).markdown, tables


def _grid(table: Any) -> tuple[list[Row], list[Merge]]:
    rows = list[Row]()
    merges = list[Merge]()
    until = dict[int, int]()  # for a column, the row that it is taken up to
    for top, line in enumerate(table.iter("tr")):
        rows.append(row := list[Any]())
        for cell in line.iter("td", "th"):
            while until.get(len(row), 0) > top:
                row.append(None)
            spans = (cell.get(name, "").strip() for name in ("rowspan", "colspan"))
            height, width = (min(max(int(span), 1), MAX_COLUMNS) if span.isdecimal() else 1 for span in spans)
            if height * width > 1:
                merges.append((top, len(row), height, width))
            until |= dict.fromkeys(range(len(row), len(row) + width), top + height)
            for block in cell.iter("p", "br", "div", "li"):
                block.tail = f" {block.tail or ''}"
            row += [" ".join(cell.text_content().split()), *[None] * (width - 1)]
    return rows, merges


def _tables_in(markdown: str) -> list[Json]:
    tables = []
    for number, block in enumerate(re.findall(r"(?m)(?:^ *\|.*\|[ \t]*(?:\n|$)){3,}", markdown), 1):
        lines = (line.strip()[1:-1] for line in block.splitlines() if not re.fullmatch(r"[\s|:-]+", line))
        rows = (
            [re.sub(r"\\([|_*])", r"\1", cell).strip(" *") for cell in re.split(r"(?<!\\)\|", line)] for line in lines
        )
        tables += tables_of(f"table {number}", rows)
    return tables
