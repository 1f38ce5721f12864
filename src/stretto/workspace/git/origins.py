"""One name for a repository's remote, however its URL is spelled. A claim reads this, so it imports little."""

import re
from pathlib import Path
from typing import NamedTuple


class Origin(NamedTuple):
    """A repository's remote.

    `name` is the same by SSH and by HTTPS, and has no login. The two differ in their ports, so that stands apart.
    """

    name: str
    port: str = ""

    @classmethod
    def of(cls, url: str, folder: Path = Path()) -> "Origin":
        """A relative path is taken from `folder`."""
        if url.startswith("file://") or is_path(url):
            return cls(str((folder / Path(url.removeprefix("file://")).expanduser()).resolve()).removesuffix("/.git"))
        if found := re.fullmatch(r"\w[\w+]*://(?:[^/]*@)?([^/]*?)(?::(\d*))?/(.*)", url):
            host, port, path = found.groups("")
        else:
            port = ""
            host, _, path = url.split("@", 1)[-1].partition(":")
        return cls(f"{host}/{path.lstrip('/')}".lower().rstrip("/").removesuffix(".git"), port)


def is_path(url: str) -> bool:
    """Git's rule: a colon before any slash makes it a host's."""
    return ":" not in url.partition("/")[0]
