"""Accepting connections and carrying their bytes, for as long as a sandboxed process lives."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from stretto.runtime.concurrency import shielded

CHUNK = 256 * 1024
BACKLOG = 512


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def of(cls, connected: socket.socket) -> "Stream":
        return cls(*await asyncio.open_connection(sock=connected, limit=CHUNK))


class Listeners:
    """Owns some listening sockets, and the tasks that serve their connections."""

    def __init__(self) -> None:
        self._servers: list[asyncio.Server] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def serve(self, bound: socket.socket, handle: Callable[[Stream], Awaitable[None]]) -> asyncio.Server:
        async def converse(client: Stream) -> None:
            with suppress(OSError):  # either end may go at any time
                await handle(client)

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = asyncio.create_task(converse(Stream(reader, writer)))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(lambda _: writer.close())

        server = await asyncio.start_server(accept, sock=bound, limit=CHUNK, backlog=BACKLOG)
        self._servers = [each for each in self._servers if each.is_serving()] + [server]
        return server

    async def close(self) -> None:
        for server in self._servers:
            server.close()
        if unfinished := [task for task in self._tasks if task.cancel()]:
            await shielded(asyncio.wait(unfinished))


async def join(one: Stream, other: Stream) -> None:
    """Carry bytes both ways until both sides have finished. It closes `other`."""
    try:
        await asyncio.gather(carry(one, other), carry(other, one))
    finally:
        other.writer.close()


async def carry(source: Stream, sink: Stream) -> None:
    try:
        while chunk := await source.reader.read(CHUNK):
            sink.writer.write(chunk)
            await sink.writer.drain()
        sink.writer.write_eof()
    except OSError:
        source.writer.transport.abort()
        sink.writer.transport.abort()
