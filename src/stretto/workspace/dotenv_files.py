"""Which files are `.env` files, and where they are."""

import os
import subprocess
from collections.abc import Collection
from pathlib import Path

from stretto.core.errors import StrettoError
from stretto.workspace.git.command import Git, git_environment

MAX_SEARCHED = 3_000_000
TEMPLATE_WORDS = frozenset({"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"})
# `config.env.ts` and `.env.d.ts` are programs that read the environment, not copies of it.
SOURCE_SUFFIXES = frozenset({"js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "py", "rb", "go", "rs", "php", "md"})
OTHER_NAMES = frozenset({".flaskenv", ".dev.vars"})


def is_dotenv(name: str) -> bool:
    """Whether a file of this name holds variables: `.env`, `.env.local`, `.env-prod`, `prod.env`, `.envrc`.

    Templates and editors' copies count too. `name` is the last part of a path.
    """
    name = name.lower().strip("#~")
    parts = name.replace("-", ".").replace("_", ".").split(".")
    if name in OTHER_NAMES:
        return True
    if parts[-1] in SOURCE_SUFFIXES:
        return False
    if name.startswith("."):
        return "env" in parts or "envrc" in parts
    return "env" in name.split(".")[1:]


def is_template(name: str) -> bool:
    """Whether a `.env` file is named as one to copy from, such as `.env.example`. It is harmless if git tracks it."""
    parts = name.lower().replace("-", ".").replace("_", ".").split(".")
    return not TEMPLATE_WORDS.isdisjoint(parts)


def find_dotenv(folder: Path, leave_out: Collection[Path] = ()) -> list[Path]:
    """Those at any depth, less the templates that git tracks. This blocks."""
    found = []
    searched = 0
    skipped = set(map(str, leave_out))
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git" and f"{parent}/{name}" not in skipped]
        found += [Path(parent, name) for name in files if _may_be_dotenv(name) and is_dotenv(name)]
        searched += len(files) + 1
        if searched > MAX_SEARCHED:
            raise StrettoError(
                f"{folder} holds more than {MAX_SEARCHED:,} files, too many to find and hide the `.env` files among; "
                "work in a smaller folder."
            )
    return sorted(path for path in found if not (is_template(path.name) and _is_tracked(path)))


def _may_be_dotenv(name: str) -> bool:
    """A quick test, since there may be millions of names."""
    name = name.lower()
    return "env" in name or name in OTHER_NAMES


def _is_tracked(path: Path) -> bool:
    argv = Git(path.parent).argv("--literal-pathspecs", "ls-files", "--error-unmatch", "--", path.name)
    return subprocess.run(argv, cwd=path.parent, env=git_environment(), capture_output=True).returncode == 0
