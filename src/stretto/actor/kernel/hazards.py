"""Noticing what would make it unsafe to run a cell again: whatever it does that is not a recorded effect."""

import ast
import builtins
import hashlib
import os
import pickle
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from stretto.actor.kernel.faults import if_possible
from stretto.actor.kernel.pipe import Pipe, PrimitiveError
from stretto.actor.kernel.probes import VARIES, in_effect

MAX_PICKLE = 20 * 2**20  # a larger variable is taken to have changed
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_TRUNC
# Python's audit events, with the tool that each amounts to and the arguments that are its subject.
_ACTIONS: dict[str, tuple[str, tuple[int, ...]]] = {
    **dict.fromkeys(("open", "os.truncate", "os.chmod", "os.chown", "os.utime", "sqlite3.connect"), ("write", (0,))),
    **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), ("delete", (0,))),
    **dict.fromkeys(("os.link", "os.symlink"), ("write", (1,))),
    "os.rename": ("write", (0, 1)),
    "os.mkdir": ("mkdir", (0,)),
    "os.system": ("shell", (0,)),
    **dict.fromkeys(("subprocess.Popen", "os.exec", "os.posix_spawn"), ("shell", (1,))),
    **dict.fromkeys(("os.fork", "os.forkpty", "os.kill", "os.killpg"), ("process", ())),
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg", "http.client.send"), ("network", ())),
    **dict.fromkeys(("smtplib.send", "imaplib.send", "ftplib.sendcmd"), ("network", ())),
}
_UNCHANGING = (type(None), bool, int, float, complex, str, bytes, range, ModuleType, FunctionType, type)


class Unchanging:
    """The base of Stretto's own objects in a cell."""


class Hazards:
    """Tells the driver before each kind happens. If it is `policed`, it asks about every one, and may be refused."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._told = set[str]()
        self.active = self.policed = self.varied = False
        sys.addaudithook(self._audit)

    def begin(self, policed: bool) -> None:
        self._told.clear()
        self.active = True
        self.policed = policed
        self.varied = False
        vars(builtins)[VARIES] = self._vary

    def _vary(self) -> bool:
        if not in_effect.get():
            self.varied = True
            vars(builtins)[VARIES] = None
        return True

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in _ACTIONS or not self.active or self._pipe.forked:
            return
        tool, positions = _ACTIONS[event]
        if event == "open" and (not args[2] & _WRITING or isinstance(args[0], int)):
            return
        subjects = [_subject(tool, args[at]) for at in positions]
        if subjects and all(_harmless(each) for each in subjects) and tool != "shell":
            return
        recorded = in_effect.get()
        if self.policed or not (recorded or tool in self._told):
            self._told |= set() if recorded else {tool}
            try:
                self._pipe.call("action", tool, subjects, recorded)
            except PrimitiveError as refusal:
                raise PermissionError(str(refusal)) from None


def _subject(tool: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        return shlex.join(map(os.fsdecode, value))
    text = os.fsdecode(value) if isinstance(value, str | bytes | os.PathLike) else str(value)
    return text if tool == "shell" else os.path.abspath(text)  # noqa: PTH100


def _harmless(path: str) -> bool:
    return path.startswith("/dev/") or "__pycache__" in path or path.endswith(":memory:")


class Before:
    """The variables as a cell found them. Bindings can be put back, but what was changed in place cannot."""

    def __init__(self, namespace: dict[str, Any], source: str) -> None:
        self._namespace = namespace
        self._bindings = dict(namespace)
        self._prints = {name: _fingerprint(namespace[name]) for name in self._reached(source)}

    def changed(self) -> list[str]:
        return [name for name, was in self._prints.items() if was is None or was != _fingerprint(self._bindings[name])]

    def restore(self) -> None:
        for name in self._namespace.keys() - self._bindings.keys():
            del self._namespace[name]
        self._namespace.update({name: value for name, value in self._bindings.items() if not name.startswith("__")})

    def _reached(self, source: str) -> Iterator[str]:
        """The mutable variables that the cell names, itself or through the functions and classes of earlier cells."""
        pending = list(_names(ast.parse(source)))
        seen = set()
        while pending:
            if (name := pending.pop()) in seen or name not in self._namespace or name.startswith("__"):
                continue
            seen.add(name)
            value = self._namespace[name]
            for each in (value, *vars(value if isinstance(value, type) else type(value)).values()):
                if isinstance(each, FunctionType) and each.__globals__ is self._namespace:
                    pending += _globals_of(each.__code__)
            if not isinstance(value, (*_UNCHANGING, Unchanging)):
                yield name


def _names(node: ast.AST) -> Iterator[str]:
    """Not those within an effect, which is not run again."""
    pending = [node]
    while pending:
        if isinstance(node := pending.pop(), ast.Name):
            yield node.id
        elif not any(getattr(each, "id", None) == "effect" for each in getattr(node, "decorator_list", ())):
            pending += ast.iter_child_nodes(node)


def surroundings(function: Any) -> dict[str, bytes | None]:
    """Fingerprints of the variables that a function can reach by name."""
    if not isinstance(function, FunctionType):
        return {}
    reached = {
        name: function.__globals__[name] for name in _globals_of(function.__code__) if name in function.__globals__
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            reached[name] = cell.cell_contents
    variables = {name: value for name, value in reached.items() if not name.startswith("__")}
    return {
        name: _fingerprint(value)
        for name, value in variables.items()
        if not (callable(value) or isinstance(value, Unchanging))
    }


def _globals_of(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for each in code.co_consts if isinstance(each, CodeType) for name in _globals_of(each)),
    ]


class _Digest:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self._size = 0

    def write(self, data: Any) -> None:
        self._size += (view := pickle.PickleBuffer(data).raw()).nbytes
        if self._size > MAX_PICKLE:
            raise OverflowError
        self.hash.update(view)


def _fingerprint(value: object) -> bytes | None:
    """None if it cannot be told, as for a file, a connection or a generator."""
    digest = _Digest()
    with if_possible("looking for changes to a value"):
        pickle.dump(value, digest, 5)
        return digest.hash.digest()
    return None
