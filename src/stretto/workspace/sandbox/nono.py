"""The back end for macOS, and for Linux without bubblewrap. nono applies Seatbelt or Landlock, which need no rights."""

import asyncio
import json
import os
import platform
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from stretto.core.events import Json
from stretto.core.extras import install_command
from stretto.core.text import last_line
from stretto.runtime.concurrency import background_task
from stretto.workspace.sandbox import seccomp
from stretto.workspace.sandbox.backend import Backend, Launch, Policy, control_socket, inside_command
from stretto.workspace.sandbox.network import LOCAL
from stretto.workspace.sandbox.paths import PathRules, is_within
from stretto.workspace.sandbox.relay import Listeners
from stretto.workspace.sandbox.supervisor import Supervisor

DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm", "dtracehelper")
NEWEST_PYTHON = (3, 14)  # that nono-py has wheels for. pyproject.toml says the same
PTRACE_RULE = Path("/proc/sys/kernel/yama/ptrace_scope")

Grant = tuple[str, bool]  # a path, and whether it may be written


@cache
def problem() -> str | None:
    if not find_spec("nono_py"):
        return "nono is not installed"
    if sys.platform == "linux" and not seccomp.is_supported():
        return "nono is not used on this kind of processor"
    with suppress(OSError):
        if int(PTRACE_RULE.read_text()) > 1:
            return "nono is not used where kernel.yama.ptrace_scope is above 1"
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as driver:
        driver.bind(f"{folder}/socket")
        driver.listen()
        supervised = seccomp.plan(()) if sys.platform == "linux" else None
        command = inside_command(Path(folder), nono=_plan([("/", False)]), seccomp=supervised)
        write = f"if (: > '{folder}/written') 2>&-; then echo 'it confines nothing' >&2; exit 1; fi"
        tried = subprocess.run([*command, "/bin/sh", "-c", write], capture_output=True, text=True, errors="replace")
    return f"nono does not work here ({last_line(tried.stderr)})" if tried.returncode else None


def remedy() -> str:
    """How to install it. Empty if it is installed, or cannot be."""
    if find_spec("nono_py") or (sys.platform == "linux" and platform.libc_ver()[0] != "glibc"):
        return ""
    if sys.version_info[:2] > NEWEST_PYTHON:
        return "To use nono, install Stretto with its `nono` extra on Python {}.{} or older.".format(*NEWEST_PYTHON)
    return f"To use nono, install it with `{install_command('nono')}`."


@asynccontextmanager
async def enforce(policy: Policy) -> AsyncIterator[Launch]:
    async with AsyncExitStack() as stack:
        if policy.proxy:
            listeners = Listeners()
            stack.push_async_callback(listeners.close)
            await listeners.serve(policy.proxy.socket, policy.proxy.handle)
        # Tools put sockets in their temporary folder, and a socket's path has to be short.
        temp = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stretto-", dir="/tmp")), "tmp")
        temp.symlink_to(policy.temp)
        if sys.platform == "linux":
            grants, exceptions = await asyncio.to_thread(landlock_grants, policy.paths, os.path.realpath(policy.cwd))
            supervisor = Supervisor(policy, exceptions)
            control = stack.enter_context(control_socket(policy.control))
            await stack.enter_async_context(background_task(supervisor.keep(control)))
            plan = {"nono": _plan([*grants, ("/proc", False)]), "seccomp": seccomp.plan(supervisor.calls())}
        else:
            grants = [(path, access == "write") for path, access in policy.paths.changes() if access != "hide"]
            plan = {"nono": _plan(grants) | {"platform_rules": seatbelt_rules(policy)}}
            plan["nono"]["block_network"] = bool(policy.network)
        yield Launch(inside_command(policy.control, **plan), str(temp))


def landlock_grants(rules: PathRules, cwd: str) -> tuple[list[Grant], list[str]]:
    """Landlock can only grant a folder whole. Returns the grants, and the exceptions left to the supervisor.

    A tool's folder with something hidden in it is granted piece by piece instead. That cannot be done where the
    process works, since it could then neither list the folder nor add to it.
    """
    changes = rules.changes()
    weaker = [path for path, access in changes if access == "hide" or rules.inherited(path) == "write"]
    grants: list[Grant] = []
    exceptions: list[str] = []
    for path, access in changes:
        beneath = [each for each in weaker if each != path and is_within(each, path)]
        if access == "write" or (access == "read" and is_within(cwd, path)):
            grants.append((path, access == "write"))
            exceptions += beneath
        elif access == "read":
            grants += [(piece, False) for piece in _all_but(path, beneath)]
    return grants, exceptions


def seatbelt_rules(policy: Policy) -> list[str]:
    """What nono's grants do not say. A later rule beats an earlier one."""
    rules = ["(allow file-read-metadata)"]
    for path, access in policy.paths.changes():
        place = f"(subpath {json.dumps(path, ensure_ascii=False)})"
        if policy.paths.holder(path):
            rules.append(f"({'deny' if access == 'hide' else 'allow'} file-read-data {place})")
            rules.append(f"({'allow' if access == 'write' else 'deny'} file-write* {place})")
        if access != "hide":
            rules.append(f"(allow network-outbound (remote unix-socket {place}))")
    if network := policy.network:
        rules += ["(allow system-socket)", "(allow network-bind)", "(allow network-inbound)"]
        rules.append('(allow network-outbound (remote ip "localhost:*"))')
        closed = [port for host, port in network.closed if host == LOCAL and network.closed_as(host, port)]
        rules += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in closed]
    return rules


def _plan(grants: list[Grant]) -> Json:
    spec = find_spec("nono_py")
    assert spec and spec.origin
    devices = [(f"/dev/{name}", True) for name in DEVICES]
    package = str(Path(spec.origin).parent)
    return {"package": package, "paths": grants + devices, "platform_rules": [], "block_network": False}


def _all_but(path: str, hidden: list[str]) -> list[str]:
    if path in hidden:
        return []
    if not any(is_within(each, path) for each in hidden):
        return [path]
    with suppress(OSError), os.scandir(path) as entries:
        return [piece for entry in entries if not entry.is_symlink() for piece in _all_but(entry.path, hidden)]
    return []


BACKEND = Backend("nono", problem, enforce)
