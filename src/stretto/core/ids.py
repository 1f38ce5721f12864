"""Run ids, which also name a branch and a folder."""

import os
import re
import unicodedata

from stretto.core.errors import StrettoError

MAX_ID_BYTES = 100
MAX_NAME = 40
_FILLER = {"a", "an", "the", "to", "of", "in", "is", "it", "and", "for", "make", "please"}


def new_id(goal: str) -> str:
    """The goal's first words and a random suffix, as in `date-parser-3fa91c`."""
    letters = unicodedata.normalize("NFKD", goal[:200]).encode("ascii", "ignore").decode()
    words = "-".join([word for word in re.findall(r"[a-z0-9]+", letters.lower()) if word not in _FILLER][:2])
    return f"{words[:20].rstrip('-') or 'run'}-{os.urandom(3).hex()}"


def slug(name: str) -> str:
    """What a stage or a branch is called, which becomes part of a run's id."""
    return re.sub(r"[^\w-]+", "-", name).strip("-").encode()[:MAX_NAME].decode(errors="ignore") or "stage"


def valid_id(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]*(\.[\w-]+)*", name) or name.endswith(".lock") or len(name.encode()) > MAX_ID_BYTES:
        raise StrettoError(
            f"{name[:MAX_ID_BYTES]!r} cannot name a run and its branch; "
            f"use letters, digits, '-', '_' and '.', up to {MAX_ID_BYTES} bytes."
        )
    return name
