"""Rules on what Landlock cannot: which host a socket goes to, files' modes, and exceptions within a granted folder.

A call is looked at and then let through, so a program that is written to change its arguments in between can cheat.
"""

import asyncio
import ctypes
import errno
import os
import select
import socket
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

from stretto.workspace.sandbox import seccomp
from stretto.workspace.sandbox.backend import Policy, receive_descriptors
from stretto.workspace.sandbox.network import LOCAL, canonical
from stretto.workspace.sandbox.paths import is_within
from stretto.workspace.sandbox.seccomp import Call

AT_CWD = -100
AT_NO_FOLLOW = 0x100
MAX_PATH = 4096
DNS_PORT = 53
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class Operand(NamedTuple):
    """Where among a call's arguments a path is, and the folder that it starts from."""

    path: int
    folder: int | None = None
    follows_link: bool = False


MODE_CALLS = {
    "chmod": [Operand(0, None, True)],
    "chown": [Operand(0, None, True)],
    "lchown": [Operand(0)],
    "fchmodat": [Operand(1, 0, True)],
    "fchmodat2": [Operand(1, 0, True)],
    "fchownat": [Operand(1, 0, True)],
}
FILE_CALLS = {
    **{name: [Operand(0, None, True)] for name in ("open", "creat", "truncate")},
    **{name: [Operand(1, 0, True)] for name in ("openat", "openat2")},
    **{name: [Operand(0)] for name in ("unlink", "rmdir", "mkdir", "mknod")},
    **{name: [Operand(1, 0)] for name in ("unlinkat", "mkdirat", "mknodat")},
    **{name: [Operand(0), Operand(1)] for name in ("rename", "link")},
    **{name: [Operand(1, 0), Operand(3, 2)] for name in ("renameat", "renameat2", "linkat")},
    "symlink": [Operand(1)],
    "symlinkat": [Operand(2, 1)],
}
SOCKET_CALLS = {"connect": 1, "sendto": 4}  # with the place of the address


class Supervisor:
    def __init__(self, policy: Policy, exceptions: list[str]) -> None:
        self._policy = policy
        self._exceptions = exceptions
        self._loop = asyncio.get_running_loop()

    def calls(self) -> list[str]:
        """Those to rule on. Each waits for the driver, so files are left to Landlock where it can do."""
        return [*SOCKET_CALLS, *MODE_CALLS, *(FILE_CALLS if self._exceptions else ())]

    async def keep(self, control: socket.socket) -> None:
        connection, _ = await self._loop.sock_accept(control)
        with connection, suppress(ConnectionError):
            (listener,) = await receive_descriptors(connection)
            ended, running = os.pipe()
            threading.Thread(target=self._serve, args=(listener, ended), daemon=True).start()
            try:
                await asyncio.Event().wait()
            finally:
                os.close(running)

    def _serve(self, listener: int, ended: int) -> None:
        """Once the listener is closed, every call that would have been ruled on fails."""
        poll = select.poll()
        poll.register(listener, select.POLLIN)
        poll.register(ended, select.POLLIN)
        try:
            while poll.poll() == [(listener, select.POLLIN)]:
                if call := seccomp.receive(listener):
                    seccomp.reply(listener, call, self._rule(call))
        finally:
            os.close(listener)
            os.close(ended)

    def _rule(self, call: Call) -> int:
        """The error that the call is to fail with, or 0."""
        try:
            if call.name in SOCKET_CALLS:
                return self._rule_on_socket(call)
            return self._rule_on_files(call)
        except (OSError, ValueError, OverflowError):
            return errno.EACCES

    def _rule_on_socket(self, call: Call) -> int:
        place = SOCKET_CALLS[call.name]
        address = call.read(call.arguments[place], min(call.arguments[place + 1] & 0xFFFF, 128))
        family = int.from_bytes(address[:2], sys.byteorder)
        if family == socket.AF_UNIX:
            name = os.fsdecode(address[2:].partition(b"\0")[0])  # empty for an abstract one
            reachable = name and self._policy.paths.access(_real_path(call, name, AT_CWD, True)) != "hide"
            return 0 if reachable else errno.EACCES
        network = self._policy.network
        proxy = self._policy.proxy
        if family not in (socket.AF_INET, socket.AF_INET6) or not (network and proxy):
            return 0
        host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
        host = canonical(host)
        port = int.from_bytes(address[2:4], "big")
        if (host, port) == proxy.address:
            return 0
        if what := network.closed_as(host, port):
            self._loop.call_soon_threadsafe(network.on_refusal, f"{host}:{port}", what)
            return errno.ECONNREFUSED
        # The machine's resolver is often on loopback, and would carry any name out.
        return 0 if host == LOCAL and port != DNS_PORT else errno.ENETUNREACH

    def _rule_on_files(self, call: Call) -> int:
        paths = self._policy.paths
        for operand in MODE_CALLS.get(call.name) or FILE_CALLS[call.name]:
            name = os.fsdecode(call.read(call.arguments[operand.path], MAX_PATH).partition(b"\0")[0])
            folder = AT_CWD if operand.folder is None else ctypes.c_int(call.arguments[operand.folder]).value
            path = _real_path(call, name, folder, operand.follows_link and not _spares_link(call))
            if call.name in MODE_CALLS:
                is_own = paths.access(path) == "write" or path.startswith(("/dev/shm/", "/dev/pts/", "/proc/"))
                return 0 if is_own else errno.EROFS
            if any(is_within(path, exception) for exception in self._exceptions):
                if paths.access(path) == "hide":
                    return errno.EEXIST if "mkdir" in call.name and os.path.isdir(path) else errno.EACCES
                if paths.access(path) == "read" and _writes(call):
                    return errno.EEXIST if "mkdir" in call.name and os.path.isdir(path) else errno.EROFS
            if "rename" in call.name and any(is_within(exception, path) for exception in self._exceptions):
                return errno.EBUSY
        return 0


def _real_path(call: Call, name: str, folder: int, follows_link: bool) -> str:
    own = f"/proc/{call.pid}"
    if not name.startswith("/"):
        name = f"{own}/cwd/{name}" if folder == AT_CWD else f"{own}/fd/{folder}/{name}"
    for alias, meaning in (("/proc/self/", f"{own}/"), ("/proc/thread-self/", f"{own}/"), ("/dev/fd/", f"{own}/fd/")):
        if name.startswith(alias):
            name = meaning + name.removeprefix(alias)
    parent, _, last = name.rstrip("/").rpartition("/")
    if follows_link or last in ("", ".", ".."):
        return os.path.realpath(name)
    return f"{os.path.realpath(parent or '/').rstrip('/')}/{last}"


def _spares_link(call: Call) -> bool:
    place = {"fchmodat2": 3, "fchownat": 4}.get(call.name)
    return place is not None and bool(call.arguments[place] & AT_NO_FOLLOW)


def _writes(call: Call) -> bool:
    if call.name == "openat2":
        return bool(int.from_bytes(call.read(call.arguments[2], 8), sys.byteorder) & WRITING)
    if call.name in ("open", "openat"):
        return bool(call.arguments[1 if call.name == "open" else 2] & WRITING)
    return True
