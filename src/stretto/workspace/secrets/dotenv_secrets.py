"""The secrets in a project's `.env` files."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from stretto.store.redaction import named_secrets
from stretto.workspace.dotenv_files import is_dotenv
from stretto.workspace.project import Project

MAX_BYTES = 2**20  # of each file
ENCODINGS = ("utf-8-sig", "utf-16")  # each file is read in both, since a wrong guess would let a secret through
PACKAGE_FOLDERS = ("node_modules", ".venv", "venv", "vendor", "target", ".git")


def copied_secrets(project: Project) -> dict[str, str]:
    """Those in the `.env` files that worktrees get from the checkout, each with its name."""
    return secrets_in(file for path in project.copied() for file in _dotenv_files(Path(project.repository, path)))


def secrets_in(files: Iterable[Path]) -> dict[str, str]:
    return named_secrets(variable for file in files for variable in _variables(file))


def _dotenv_files(path: Path) -> Iterator[Path]:
    if is_dotenv(path.name):
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in PACKAGE_FOLDERS]
        yield from (Path(folder, name) for name in names if is_dotenv(name))


def _variables(file: Path) -> Iterator[tuple[str, str]]:
    """Also those that a later line overrides or a `#` switches off, since they are copied with the rest."""
    from dotenv.parser import parse_stream

    if not (file.is_file() and os.access(file, os.R_OK)):
        return
    with file.open("rb") as stream:
        data = stream.read(MAX_BYTES)
    for encoding in ENCODINGS:
        text = re.sub(r"(?m)^[ \t]*#+[ \t]*(?=(export )?\w+=)", "", data.decode(encoding, "replace"))
        for binding in parse_stream(io.StringIO(text, newline=None)):
            if binding.key and binding.value:
                yield binding.key, binding.value
