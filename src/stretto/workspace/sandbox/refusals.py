"""Telling the user what the sandbox refused, and the line of configuration that allows it."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from stretto.core.facts import RefusalFact
from stretto.core.text import one_line
from stretto.runtime.run import Run
from stretto.workspace.dotenv_files import is_dotenv
from stretto.workspace.sandbox.network import HOST, LOCAL, canonical
from stretto.workspace.sandbox.paths import PathRules, is_within

Key = Literal["network", "read", "write"]

MAX_REFUSALS = 20  # on a run's record
MAX_COMPLAINTS = 200  # lines of one process's output that are looked into
MAX_LINE = 1000
OPEN_NETWORK = "sandbox: {network: open}"
_CANNOT_WRITE = (b"ead-only file system", b"EROFS")
_NOT_PERMITTED = (b"ermission denied", b"peration not permitted", b"EACCES")
_NOT_THERE = (b"o such file", b"ENOENT", b"not found", b"annot find", b"annot connect")
_NO_NAME = (b"not resolve host", b"not translate host", b"EAI_AGAIN", b"ENOTFOUND")
_COMPLAINTS = (*_CANNOT_WRITE, *_NOT_PERMITTED, *_NOT_THERE, *_NO_NAME)
_PATH = re.compile(r"""(?<![\w./~-])/[^\s'"`:;,()\\‘’]+""")  # noqa: RUF001
_SCRIPT_AND_LINE = re.compile(r"^.*?: (line )?\d+: ")  # with which a shell begins its errors
_UNRESOLVED = re.compile(r"""(?:resolve host(?:name)?|translate host name|EAI_AGAIN|ENOTFOUND)[: "\\]+([\w.-]+)""")


class Refusals:
    """Puts what the sandbox refused on a run's record. The runs above it show that too."""

    def __init__(self, run: Run, above: "Refusals | None") -> None:
        self._run = run
        self._above = above
        self._known: list[RefusalFact] | None = None

    def of_host(self, entry: str, what: str) -> None:
        """`what` is what listens there, if it is closed on purpose."""
        self._report("network", entry, f"to connect to {entry}{f' ({what})' if what else ''}", _line("network", entry))

    def of_direct_connection(self, host: str) -> None:
        self._report("network", host, f"to connect to {host} without its proxy", OPEN_NETWORK)

    def of_path(self, key: Key, path: str) -> None:
        home = str(Path.home())
        if key == "write":
            path = _to_allow_writing(Path(path))
        shown = f"~{path.removeprefix(home)}" if is_within(path, home) and home != "/" else path
        self._report(key, shown, f"to {key} {shown}", _line(key, shown))

    def _report(self, key: Key, name: str, attempt: str, line: str) -> None:
        mask = self._run.masker.text
        refusal: RefusalFact = {
            "kind": key,
            "name": mask(name),
            "what": one_line(mask(attempt), 300),
            "allow": mask(line),
        }
        if self._add(refusal):
            self._run.emit("refused", text=f"The sandbox refused {refusal['what']}; `{refusal['allow']}` allows it.")

    def _add(self, refusal: RefusalFact) -> bool:
        if self._known is None:
            self._known = list(self._run.store.get(self._run.id).facts.get("refused", ()))
        if refusal in self._known or len(self._known) >= MAX_REFUSALS:
            return False
        self._known.append(refusal)
        self._run.emit("refusals", facts={"refused": list(self._known), "allow_refused": _line_for_all(self._known)})
        if self._above:
            self._above._add(refusal)
        return True


class Complaints:
    """Finds in a process's output the errors that the sandbox caused. The kernel tells only the process itself."""

    def __init__(
        self, rules: PathRules, refusals: Refusals, real_path: Callable[[str], str | None], networked: bool
    ) -> None:
        """`real_path` gives the user's name for a path, or None for one that is not to be mentioned."""
        self._rules = rules
        self._refusals = refusals
        self._real_path = real_path
        self._networked = networked
        self._left = MAX_COMPLAINTS
        self._unfinished = b""  # many tools write an error's line in several pieces

    def read(self, piece: bytes) -> None:
        output = self._unfinished + piece
        self._unfinished = output[-MAX_LINE:].rpartition(b"\n")[2]
        for complaint in _COMPLAINTS:
            position = -1
            while self._left and (position := output.find(complaint, position + 1)) >= 0:
                self._left -= 1
                # Agents' tools report within JSON, where a line ends in a backslash and an n.
                before = re.split(rb"\n|\\n", output[max(position - MAX_LINE, 0) : position])[-1]
                after = re.split(rb"\n|\\n", output[position : position + MAX_LINE])[0]
                self._look_into(complaint, (before + after).decode(errors="replace"))

    def _look_into(self, complaint: bytes, line: str) -> None:
        if complaint in _NO_NAME:
            named = _UNRESOLVED.search(line)
            if named and self._networked and HOST.fullmatch(named[1]) and canonical(named[1]) != LOCAL:
                self._refusals.of_direct_connection(named[1].rstrip("."))
            return
        for mentioned in _PATH.findall(_SCRIPT_AND_LINE.sub("", line).replace("unix://", " "))[:5]:
            with suppress(OSError, ValueError):
                if (path := self._real_path(os.path.normpath(mentioned.rstrip(".")))) and (
                    key := self._cause(complaint, path)
                ):
                    self._refusals.of_path(key, path)

    def _cause(self, complaint: bytes, path: str) -> Key | None:
        """Only what the user could do outside the sandbox was refused by it."""
        access = self._rules.access(os.path.realpath(path))
        exists = os.path.lexists(path)
        writable = os.access(path if exists else Path(path).parent, os.W_OK)
        if access == "write":
            return None
        if complaint in _CANNOT_WRITE:
            return "write" if writable else None
        if access == "hide" and os.access(path, os.R_OK):
            return "read"
        return "write" if complaint in _NOT_PERMITTED and writable and not exists else None


def _to_allow_writing(path: Path) -> str:
    """A rule needs a path that is there, and installing a package writes all over a virtual environment."""
    for folder in path.parents:
        if (folder / "pyvenv.cfg").exists():
            return str(folder)
    if path.exists() or path.parent == Path.home():
        return str(path)
    return str(path.parent)


def _line(key: Key, name: str) -> str:
    return f"sandbox: {{{key}: [{_quoted(name)}]}}"


def _line_for_all(refusals: list[RefusalFact]) -> str | None:
    """It leaves out the reading of what usually holds secrets, which nobody should allow by pasting a line."""
    names: dict[str, list[str]] = {}
    for refusal in refusals:
        is_private = refusal["name"].startswith("~/.") or is_dotenv(os.path.basename(refusal["name"]))
        if refusal["kind"] != "read" or not is_private:
            names.setdefault(refusal["kind"], []).append(_quoted(refusal["name"]))
    values = {key: f"[{', '.join(dict.fromkeys(listed))}]" for key, listed in names.items()}
    if any(refusal["allow"] == OPEN_NETWORK for refusal in refusals):
        values["network"] = "open"
    if not values:
        return None
    return f"sandbox: {{{', '.join(f'{key}: {value}' for key, value in values.items())}}}"


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w~/][\w.~/@+-]*", name) else json.dumps(name, ensure_ascii=False)
