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
from multiprocessing.connection import Connection

COMMON_IMPORTS = (
    "stretto.cli.main",
    "stretto.cli.session",
    "stretto.app.jobs.lifecycle",
    "stretto.api.runs",
    "genai_prices",
)
MODEL_IMPORTS = (
    "pydantic_ai.direct",
    "pydantic_ai.models.openai",
    "pydantic_ai.models.anthropic",
    "openai.resources.chat",
    "stretto.app.assistant.chat_runs",
    "stretto.models.chat",
    "numpy",
)

_context = multiprocessing.get_context("forkserver")


def preload(models):
    """Before the first command. The models' libraries take seconds, so they are loaded only for tests that use them."""
    _context.set_forkserver_preload([*COMMON_IMPORTS, *(MODEL_IMPORTS if models else ())])


def can_fork(env):
    """Python reads these variables only as it starts."""
    if env.get("LANG") != "C.UTF-8" or os.environ.get("STRETTO_TEST_FORK") == "no":
        return False
    return not any(name.startswith(("PYTHON", "LC_")) for name in env)


class ForkedCommand:
    """Has as much of `subprocess.Popen` as the tests use. `out` and `err` are the paths of files."""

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
            self._process = _context.Process(target=_run, args=(args, cwd, env, carried, out, err))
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


def _run(args, cwd, env, stdin, out, err):
    gc.freeze()  # a collection would copy every page that the imports filled
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.dup2(stdin.fileno(), 0)
    stdin.close()
    os.dup2(os.open(out, os.O_WRONLY), 1)
    os.dup2(os.open(err, os.O_WRONLY), 2)
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, encoding="utf-8", closefd=False)
    sys.argv = args

    from stretto.__main__ import main

    try:
        main()
    finally:
        atexit._run_exitfuncs()  # which multiprocessing leaves out
