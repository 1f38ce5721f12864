"""A file's text and tables. It runs as a process of its own, so that no file can hang or bloat the assistant."""

import csv
import io
import json
import re
import subprocess
import sys
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.text import one_line
from stretto.memory.sheets import table_of

MAX_BYTES = 50 * 2**20
MAX_UNPACKED = 1024 * 2**20
SECONDS = 300
FORMATS = {
    **{".pdf": "pdf", ".docx": "word", ".xlsx": "excel", ".xlsm": "excel", ".html": "html", ".htm": "html"},
    **{".csv": "csv", ".tsv": "csv", ".md": "markdown", ".markdown": "markdown"},
}
_OLE = b"\xd0\xcf\x11\xe0"  # holds both Office's old formats and its encrypted files


def parse(name: str, data: bytes) -> Json:
    """Its `format`, its `text` as Markdown, its `tables` and any `notes`."""
    if len(data) > MAX_BYTES:
        raise Invalid(f"{name} is over {MAX_BYTES >> 20} MB; split it, or have an action read it where it is.")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, name], input=data, capture_output=True, timeout=SECONDS
        )
        parsed: Json = json.loads(done.stdout) if done.returncode == 0 else {"error": "its reader crashed"}
    except subprocess.TimeoutExpired:
        parsed = {"error": f"reading it took over {SECONDS} s"}
    if "error" in parsed:
        raise Invalid(f"{name} cannot be read: {parsed['error']}.")
    return parsed


def _parse(name: str, data: bytes) -> Json:
    kind = FORMATS.get(PurePath(name).suffix.lower(), "text")
    if not data.strip():
        raise Invalid("it is empty")
    if data.startswith(_OLE):
        encrypted = "EncryptedPackage".encode("utf-16-le") in data or kind != "text"
        raise Invalid("it is encrypted; save it without a password" if encrypted else "save it as .docx or .xlsx first")
    if kind in ("word", "excel"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED:
                raise Invalid(f"it unpacks to over {MAX_UNPACKED >> 20:,} MB")
    if kind in ("excel", "csv"):
        tables, text = list(filter(None, _workbook(data) if kind == "excel" else [_delimited(_decoded(data))])), ""
    else:
        text = _decoded(data) if kind in ("markdown", "text") else _markdown(kind, data)
        tables = list(filter(None, _tables_in(text)))
    notes = [] if text.strip() or tables else ["It has no text; if it is a scan, attach its pages as images."]
    return {"format": kind, "text": text, "tables": tables, "notes": notes}


def _decoded(data: bytes) -> str:
    from charset_normalizer import from_bytes

    if not (best := from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=0.5).best()) or "\0" in str(
        best
    ):
        raise Invalid(f"it is not text, or one of {', '.join(FORMATS)}")
    return str(best).replace("\r\n", "\n").replace("\r", "\n")


def _markdown(kind: str, data: bytes) -> str:
    from markitdown import StreamInfo, converters

    converter: Any = {
        "pdf": converters.PdfConverter,
        "word": converters.DocxConverter,
        "html": converters.HtmlConverter,
    }[kind]
    data = _decoded(data).encode() if kind == "html" else data
    return str(converter().convert(io.BytesIO(data), StreamInfo(charset="utf-8")).markdown)


def _workbook(data: bytes) -> Iterator[Json | None]:
    from openpyxl import load_workbook

    for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # type: ignore[union-attr,unused-ignore]  # some programs state them wrongly
        yield table_of(sheet.title, sheet.iter_rows(values_only=True))


def _delimited(text: str) -> Json | None:
    """The separator is the one that gives the most rows the same number of cells."""
    csv.field_size_limit(2**20)
    if fenced := re.fullmatch(r"(?s)```\w*\n(.*)\n```", text.strip()):  # as copied from a chat
        text = fenced[1]
    if stated := re.match(r"(?i)sep=(.)\n", text):
        separator, text = stated[1], text[stated.end() :]
    else:

        def fit(separator: str) -> int:
            widths = Counter(map(len, csv.reader(io.StringIO(text[:100_000]), delimiter=separator)))
            return max((rows for width, rows in widths.items() if width > 1), default=0)

        separator = max("\t;|,", key=fit)
    decimal = {",": ".", ";": ","}.get(separator, "")
    return table_of("", csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), decimal)


def _tables_in(markdown: str) -> Iterator[Json | None]:
    for number, block in enumerate(re.findall(r"(?m)(?:^ *\|.*\|[ \t]*(?:\n|$)){3,}", markdown), 1):
        lines = (line.strip()[1:-1] for line in block.splitlines() if not re.fullmatch(r"[\s|:-]+", line))
        rows = (
            [re.sub(r"\\([|_*])", r"\1", cell).strip(" *") for cell in re.split(r"(?<!\\)\|", line)] for line in lines
        )
        yield table_of(f"table {number}", rows)


def _main() -> None:
    import resource

    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30,) * 2)
    output, sys.stdout = sys.stdout, sys.stderr
    try:
        parsed = _parse(sys.argv[1], sys.stdin.buffer.read())
    except Invalid as error:
        parsed = {"error": str(error)}
    except Exception as error:  # each reader has errors of its own
        if re.search("(?i)password|encrypt", repr(error)):
            parsed = {"error": "it is encrypted; save it without a password"}
        else:
            parsed = {"error": f"it is damaged, or not what its name says ({one_line(str(error) or repr(error), 120)})"}
    json.dump(parsed, output)


if __name__ == "__main__":
    _main()
