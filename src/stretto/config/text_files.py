"""Reading the text files that people supply."""

import sys
from pathlib import Path

from stretto.core.errors import StrettoError

MAX_TEXT_BYTES = 1_000_000


def read_text(path: Path, what: str, *, may_be_empty: bool = False) -> str:
    if not path.exists() or path.is_dir():
        raise StrettoError(f"{what} {path} is no file; check its path.")
    with path.open("rb") as file:
        return _decode(file.read(MAX_TEXT_BYTES + 1), f"{what} {path}", may_be_empty)


def read_argument(source: str, what: str, *, literal: bool = False) -> str:
    """`source` is the text, `@FILE`, or `-` for standard input."""
    if source.startswith("@") and not literal:
        return read_text(Path(source[1:]).expanduser(), f"{what} in")
    return _decode(
        sys.stdin.buffer.read(MAX_TEXT_BYTES + 1) if source == "-" and not literal else source.encode(), what
    )


def lines_of(text: str) -> list[str]:
    """Without blank lines and comments."""
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]


def _decode(data: bytes, name: str, may_be_empty: bool = False) -> str:
    if len(data) > MAX_TEXT_BYTES:
        raise StrettoError(f"{name} is over {MAX_TEXT_BYTES:,} bytes; commit the material and name its file instead.")
    not_text = f"{name} is not UTF-8 text; save it as UTF-8."
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise StrettoError(not_text) from None
    if "\0" in text:
        raise StrettoError(not_text)
    text = text.replace("\r\n", "\n").replace("\r", "\n").strip()
    if not (text or may_be_empty):
        raise StrettoError(f"{name} is empty; put its text there.")
    return text
