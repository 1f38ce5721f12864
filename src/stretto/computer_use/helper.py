"""The driver's end of a helper. It starts at its first request, and is paused and ended with its run."""

import asyncio
import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from stretto.agents.agent import allowed_environment
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.lines import LineBuffer
from stretto.core.text import last_line
from stretto.runtime.concurrency import first, shielded
from stretto.workspace.processes.launcher import Process
from stretto.workspace.sandbox.needs import Needs
from stretto.workspace.workdir import Workdir

LIMIT = 400.0  # seconds, beyond any of a helper's own


class Helper:
    def __init__(self, name: str, workdir: Workdir, needs: Needs) -> None:
        self._name = name
        self._workdir = workdir
        self._needs = needs
        self._life: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._asked = 0

    async def call(self, verb: str, *args: object) -> Any:
        async with self._turn:
            if not self._life or self._life.done():
                self._started = asyncio.Future[Process]()
                self._life = asyncio.ensure_future(self._live())
            try:
                async with self._workdir.run.clock.timeout(LIMIT):
                    reply = await first(self._ask(verb, args), asyncio.shield(self._life))
            except TimeoutError:
                await self.close()
                raise StrettoError(f"The {self._name} hung, and was ended. The next call starts another.") from None
        if not reply:
            cause = last_line(self._errors.decode(errors="replace")) or "it gave no cause"
            raise StrettoError(f"The {self._name} ended ({cause}). The next call starts another.")
        if "error" in reply:
            raise StrettoError(reply["error"])
        return reply["value"]

    async def close(self) -> None:
        if self._life:
            self._life.cancel()
            await shielded(asyncio.wait([self._life]))

    async def _ask(self, verb: str, args: tuple[object, ...]) -> Json:
        process = await asyncio.shield(self._started)
        self._asked = self._asked + 1
        self._reply = asyncio.Future[Json]()
        process.stdin.write(json.dumps({"id": self._asked, "verb": verb, "args": args}).encode() + b"\n")
        try:
            return await self._reply
        except asyncio.CancelledError:
            if not process.stdin.is_closing():
                process.stdin.write(b"{}\n")
            raise

    async def _live(self) -> None:
        workdir = self._workdir
        lines = LineBuffer()
        self._errors = b""

        def on_output(chunk: bytes) -> None:
            for reply in map(json.loads, lines.feed(chunk)):
                if reply["id"] == self._asked and not self._reply.done():
                    self._reply.set_result(reply)

        def on_errors(chunk: bytes) -> None:
            self._errors = (self._errors + chunk)[-2000:]

        (own := workdir.shared / f"{self._name}-{workdir.run.id}").mkdir(exist_ok=True)
        argv = [sys.executable, "-P", "-m", f"stretto.computer_use.{self._name}", str(own)]
        env = allowed_environment("PLAYWRIGHT_.*")
        # Playwright keeps its own browsers in the user's cache, which a sandboxed process has another of.
        cache = "Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME") or ".cache"
        browsers = env.setdefault("PLAYWRIGHT_BROWSERS_PATH", str(Path.home() / cache / "ms-playwright"))
        needs = replace(self._needs, programs=[Path(browsers).absolute()])
        async with workdir.start(argv, env, needs, on_output, on_errors) as process:
            self._started.set_result(process)
            await process.wait()
