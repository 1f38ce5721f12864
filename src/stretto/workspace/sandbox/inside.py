"""The first process in a sandbox. It does what can be done only from within, and then becomes the command.

    inside.py CONTROL_FOLDER COMMAND...

It starts before every agent and check, so it runs as a plain script and imports little. `_socket` and `_signal` are the
compiled halves of `socket` and `signal`, whose enums would make this process take half as long again.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PLAN = "plan"  # in the format of `marshal`, since `json` takes long to import
GO = b"G"
# What the driver may ask for. A socket belongs to the network in which it was made, whoever uses it.
SOCKETS = {
    b"4": (_socket.AF_INET, _socket.SOCK_STREAM, 0),
    b"6": (_socket.AF_INET6, _socket.SOCK_STREAM, 0),
    b"D": (16, _socket.SOCK_DGRAM, 4),  # netlink's sock_diag, which lists sockets
}
SET_MODE_FILTER = 1
NEW_LISTENER = 8


def socket_path(folder: int) -> str:
    """By way of a descriptor, since a socket's path has to be short."""
    return f"/proc/self/fd/{folder}/socket"


def connect(control: str) -> _socket.socket:
    folder = os.open(control, os.O_RDONLY)
    driver = _socket.socket(_socket.AF_UNIX)
    driver.connect(socket_path(folder))
    os.close(folder)
    return driver


def send_descriptor(driver: _socket.socket, message: bytes, descriptor: int) -> None:
    """As `socket.send_fds` does."""
    as_c_int = descriptor.to_bytes(4, sys.byteorder)
    driver.sendmsg([message], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, as_c_int)])


def supply_sockets(driver: _socket.socket) -> None:
    """Until the driver says to go, or has gone."""
    while (request := driver.recv(1)) in SOCKETS:
        try:
            made = _socket.socket(*SOCKETS[request])
            send_descriptor(driver, request, made.fileno())
            made.close()
        except OSError:
            driver.send(request)  # as on a machine without IPv6


def join_loopback(control: str) -> None:
    """Let the driver set up this network, and leave a process behind through which it keeps that up to date."""
    driver = connect(control)
    supply_sockets(driver)
    if child := os.fork():
        os.waitpid(child, 0)
        driver.close()
        return
    try:
        if not os.fork():  # twice, so that the command has no child that it did not start
            os.setsid()
            os.closerange(0, 3)
            supply_sockets(driver)
    finally:
        os._exit(0)


def apply_nono(plan: Any) -> None:
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    # The package itself imports pydantic, for its audit trail. Its compiled module is all that is needed here.
    spec = PathFinder.find_spec("_nono_py", [plan["package"]])
    assert spec and spec.loader
    nono = module_from_spec(spec)
    spec.loader.exec_module(nono)
    capabilities = nono.CapabilitySet()
    for path, writable in plan["paths"]:
        allow = capabilities.allow_path if os.path.isdir(path) else capabilities.allow_file
        if os.path.exists(path):
            allow(path, nono.AccessMode.READ_WRITE if writable else nono.AccessMode.READ)
    for rule in plan["platform_rules"]:
        capabilities.platform_rule(rule)
    if plan["block_network"]:
        capabilities.block_network()
    nono.apply(capabilities)


def submit_to_driver(driver: _socket.socket, plan: Any) -> None:
    """From here on, the system calls that the filter names wait for the driver's word."""
    import ctypes

    class Program(ctypes.Structure):
        _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))

    instructions = bytes.fromhex(plan["filter"])
    program = Program(len(instructions) // 8, instructions)
    libc = ctypes.CDLL(None, use_errno=True)
    listener = libc.syscall(plan["call"], SET_MODE_FILTER, NEW_LISTENER, ctypes.byref(program))
    if listener < 0:
        raise OSError(ctypes.get_errno(), f"seccomp: {os.strerror(ctypes.get_errno())}")
    send_descriptor(driver, GO, listener)
    os.close(listener)
    driver.close()


def main(control: str, *command: str) -> None:
    with open(f"{control}/{PLAN}", "rb") as file:
        plan = marshal.load(file)
    if plan.get("loopback"):
        join_loopback(control)
    if plan.get("nono"):
        apply_nono(plan["nono"])
    if plan.get("seccomp"):
        submit_to_driver(connect(control), plan["seccomp"])
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # which Python ignores, and a command would inherit that
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"{command[0]} could not be started ({error.strerror})", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main(*sys.argv[1:])
