"""The driver's end of an agent's question."""

import asyncio
import json
import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from stretto.agents import ask_user
from stretto.core.errors import StrettoError
from stretto.runtime.run import Run
from stretto.runtime.steering import MAX_MESSAGE, message
from stretto.runtime.tasks import alongside, uninterrupted


class Questions:
    """A socket for one run's agents, and beside it the command `ask-user`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        # An agent that is started again after a crash asks again, and gets the answer that it missed.
        self._unreturned = {asked.text for asked in run.store.inbox.of(run.id, "question")}
        self.folder = Path(tempfile.mkdtemp(prefix="stretto-", dir="/tmp"))  # a socket's path has to be short
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.folder / "socket"))
        self._listener.listen()
        self._listener.setblocking(False)
        command = (sys.executable, "-IS", ask_user.__file__, str(self.folder / "socket"))
        self.mcp_server = (*command, "--mcp")
        (self.folder / "ask-user").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (self.folder / "ask-user").chmod(0o700)

    def close(self) -> None:
        self._listener.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        """For the length of a turn, one at a time."""
        await self._withdraw()  # those of a driver that died
        async with alongside(self._serve()):
            yield

    async def _serve(self) -> None:
        while True:
            connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            reader, writer = await asyncio.open_unix_connection(sock=connection, limit=16 * MAX_MESSAGE)
            try:
                with suppress(ValueError, ConnectionError):
                    writer.write(json.dumps(await self._reply(reader)).encode() + b"\n")
                    await writer.drain()
            finally:
                writer.close()
                await uninterrupted(self._withdraw())

    async def _reply(self, reader: asyncio.StreamReader) -> dict[str, str]:
        run = self._run
        try:
            question = run.masker.text(message(str(json.loads(await reader.readline())), "question"))
        except StrettoError as error:
            return {"error": str(error)}
        earlier = {asked.text: asked.reply for asked in run.store.inbox.of(run.id, "question") if asked.reply}
        if question in earlier and question in self._unreturned:
            self._unreturned.remove(question)
            return {"answer": earlier[question]}

        async def asker_gone() -> None:
            await reader.read(1)
            raise ConnectionError

        async with alongside(asker_gone()):
            return {"answer": await run.ask(question)}

    async def _withdraw(self) -> None:
        run = self._run
        if any(asked.state == "queued" for asked in run.store.inbox.of(run.id, "question")):
            await run.commit(lambda: run.store.inbox.refuse(run.id, "question"))
