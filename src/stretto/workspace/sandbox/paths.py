"""Rules about files. Whatever has no rule is hidden, and the rule for the deeper path wins."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Access = Literal["hide", "read", "write"]
MAX_LINKS = 40  # on the way to one file, as in Linux


@dataclass
class Mounts:
    """What a place opens to its processes. At one path, `hidden` beats `readable`, and that beats `writable`."""

    writable: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)


class Located(NamedTuple):
    """A path that exists, and where it leads."""

    named: str
    real: str
    links: dict[str, str]  # the symbolic links on the way, with their text


def locate(paths: Iterable[str | Path]) -> list[Located]:
    """Those of the paths that exist."""
    return [Located(path, *follow(path)) for path in dict.fromkeys(map(str, paths)) if os.access(path, os.F_OK)]


class PathRules:
    """The access that one process has to each path.

    Paths are plain strings here, since hundreds are handled at each start of a process.
    """

    def __init__(self) -> None:
        self.rules: dict[str, Access] = {}  # by real path
        self.links: dict[str, str] = {}  # the symbolic links that lead to what is allowed, with their text
        self.named: list[str] = []  # what is allowed, as it was spelled

    def set(self, access: Access, paths: Iterable[str | Path]) -> None:
        """For those of the paths that exist. It replaces an earlier rule for the same path."""
        for path in locate(paths):
            self.rules[path.real] = access
            if access != "hide":
                self.links |= path.links
                self.named.append(path.named)

    def show(self, paths: Iterable[Located]) -> None:
        """Make readable those that have no rule of their own, and cannot be read or written already."""
        for path in paths:
            if self.access(path.real) == "hide":
                self.rules.setdefault(path.real, "read")
            self.links |= path.links
            self.named.append(path.named)

    def access(self, real: str) -> Access:
        return self.rules.get(real) or self.inherited(real)

    def inherited(self, real: str) -> Access:
        """What would apply to a path if it had no rule of its own."""
        holder = self.holder(real)
        return self.rules[holder] if holder else "hide"

    def holder(self, real: str) -> str | None:
        """The nearest folder above that has a rule."""
        return next((folder for folder in parents(real) if folder in self.rules), None)

    def changes(self) -> list[tuple[str, Access]]:
        """The rules that differ from what they would inherit, each before any that is deeper."""
        return [(path, access) for path, access in sorted(self.rules.items()) if access != self.inherited(path)]


def parents(path: str) -> Iterator[str]:
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def follow(path: str) -> tuple[str, dict[str, str]]:
    """The real path, and each symbolic link on the way to it."""
    real = ""
    links: dict[str, str] = {}
    waiting = path.split("/")[::-1]
    followed = 0
    while waiting and followed < MAX_LINKS:
        part = waiting.pop()
        if part == "..":
            real = real.rpartition("/")[0]
        elif part not in ("", "."):
            step = f"{real}/{part}"
            try:
                links[step] = os.readlink(step)
            except OSError:
                real = step
                continue
            followed += 1
            waiting += links[step].split("/")[::-1]
            if links[step].startswith("/"):
                real = ""
    return real or "/", links
