"""Which program this is. Any change to the source may change a flow's steps, so none has to be declared."""

import hashlib
from pathlib import Path


def fingerprint(package: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        digest.update(path.relative_to(package).as_posix().encode())
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


# Taken at import, so that a process which outlives an upgrade is still known by the code that it loaded.
PROGRAM = fingerprint(Path(__file__).parents[1])
