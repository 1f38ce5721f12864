"""Files that hold the runner's settings or tests among other things.

A `Restore` takes the base's text and the work's, and returns the work's with the runner's part as it was at the
base, or None if that part has not changed. A text that cannot be parsed raises ValueError.
"""

import tomllib
from collections.abc import Callable, Sequence
from typing import Any

import tomli_w

Restore = Callable[[str, str], str | None]


def restore_toml(keys: Sequence[str], base_text: str, text: str) -> str | None:
    base = tomllib.loads(base_text)
    work = tomllib.loads(text)
    changed = [restore_key(base, work, key.split(".")) for key in keys]
    return tomli_w.dumps(work) if any(changed) else None


def restore_key(base: Any, work: Any, path: list[str]) -> bool:
    """Make `work` agree with `base` at `path`, and say whether it differed."""
    if isinstance(work, list):  # an array of tables
        olds = base if isinstance(base, list) else []
        return any([restore_key(old, new, path) for old, new in zip(olds, work, strict=False)])  # noqa: C419
    key = path[0]
    old = base.get(path[0]) if isinstance(base, dict) else None
    if not isinstance(work, dict) or work.get(key) == old:
        return False
    if len(path) > 1:
        branch = work.get(key, {})
        if changed := restore_key(old, branch, path[1:]):
            work[key] = branch
        return changed
    if old is None:
        del work[key]
    else:
        work[key] = old
    return True
