"""Runs the real `stretto` command in a fork of a process that has done its imports, which are most of a short test."""

import atexit
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import patch

STRETTO = str(Path(sys.executable).with_name("stretto"))

_context = multiprocessing.get_context("forkserver")
_preloaded = ["support.forking.warm"]


def preload(module):
    """Add a module of this package to what the fork server imports. Call it before the first command."""
    _preloaded.append(f"{__name__}.{module}")


def start(args, cwd, env, stdin, out, err):
    """Start `stretto`, in a fork if that behaves the same. `out` and `err` are the paths of files, or of one."""
    command = [STRETTO, *map(str, args)]
    env = env | {name: value for name, value in os.environ.items() if name.startswith("COVERAGE_")}
    out.write_text("")
    err.write_text("")
    with out.open("a") as stdout, err.open("a") as stderr:
        if _can_fork(env):
            _start_server()
            process = ForkedCommand(command, cwd, env, stdin, out, err)
        else:
            process = subprocess.Popen(command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
    process.files = out, err
    return process


def _can_fork(env):
    """Python reads these variables only as it starts."""
    if env.get("LANG") != "C.UTF-8" or os.environ.get("STRETTO_TEST_FORK") == "no":
        return False
    names = env.keys() - {"PYTHON_KEYRING_BACKEND"}  # which is a library's
    return not any(name.startswith(("PYTHON", "LC_")) for name in names)


@cache
def _start_server():
    _context.set_forkserver_preload(["pytest", __name__, *_preloaded])  # a fork runs pytest's script again
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[2])):  # Python 3.11 does not pass it sys.path
        forkserver.ensure_running()


class ForkedCommand:
    """Has as much of `subprocess.Popen` as the tests use."""

    def __init__(self, args, cwd, env, stdin, out, err):
        self.args = args
        self.stdin = None
        if stdin == subprocess.PIPE:
            source, ours = os.pipe()
            self.stdin = os.fdopen(ours, "wb")
        elif stdin == subprocess.DEVNULL:
            source = os.open(os.devnull, os.O_RDONLY)
        else:
            source = os.dup(stdin if isinstance(stdin, int) else stdin.fileno())
        with Connection(source) as carried:  # which is how multiprocessing hands a descriptor to a child
            self._process = _context.Process(target=_run, args=(args, cwd, env, carried, out, err, _preloaded))
            self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(args, cwd, env, stdin, out, err, preloaded):
    for name in preloaded:  # the server keeps quiet about an import that fails
        import_module(name)
    gc.freeze()  # a collection would copy every page that the imports filled
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.dup2(stdin.fileno(), 0)
    stdin.close()
    os.dup2(os.open(out, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(os.open(err, os.O_WRONLY | os.O_APPEND), 2)
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, encoding="utf-8", closefd=False)
    sys.argv = args

    from stretto.__main__ import main

    try:
        main()
    finally:
        atexit._run_exitfuncs()  # which multiprocessing leaves out
