"""Large output streams to disk; the journal holds only a reference."""

from pathlib import Path
from typing import BinaryIO, Self

from stretto.core.text import plain
from stretto.store.redaction import MAX_SECRET, Masker


class Log:
    """A file that secrets never reach, however the stream is cut into chunks."""

    def __init__(self, path: Path, masker: Masker, lazy: bool = False) -> None:
        """A `lazy` one leaves no file if nothing is written."""
        self.path = path
        self._masker = masker
        self._held = b""
        self._file: BinaryIO | None = None if lazy else path.open("wb")

    def write(self, chunk: bytes) -> bytes:
        """Return what was written, which trails the input by an unfinished line."""
        data = self._held + chunk
        masked, self._held = self._masker.split(data, max(data.rfind(b"\n") + 1, len(data) - MAX_SECRET))
        self._file = self._file or self.path.open("wb")
        self._file.write(masked)
        self._file.flush()
        return masked

    def excerpt(self, limit: int) -> str:
        """The start and the end of a closed log, about `limit` bytes in all."""
        if not self._file:
            return ""
        size, head = self.path.stat().st_size, limit // 3
        with self.path.open("rb") as file:
            if size <= limit:
                data = file.read()
            else:
                data = file.read(head) + f"\n[... {size - limit:,} bytes left out ...]\n".encode()
                file.seek(size - (limit - head))
                data += file.read()
        return plain(data.decode("utf-8-sig", errors="replace")).rstrip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._file and not self._file.closed:
            with self._file:
                self._file.write(self._masker.split(self._held)[0])
