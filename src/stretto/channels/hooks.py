"""The listener for what providers call. It has a port of its own, so that exposing it exposes no dashboard."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Iterator
from typing import Protocol
from xml.sax.saxutils import quoteattr

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp
from starlette.websockets import WebSocket, WebSocketDisconnect

from stretto.channels.channel import MAX_BYTES, Channel, Hook, Inbound, Later
from stretto.channels.sms import Sms
from stretto.core.errors import Forbidden, Invalid, NotFound, StrettoError
from stretto.runtime.concurrency import first

MAX_AT_ONCE = 64
STATUSES = {Forbidden: 403, NotFound: 404, Invalid: 422, StrettoError: 503}


class Receiver(Protocol):
    """Whoever takes the messages and calls that come in."""

    async def take(self, channel: Channel, message: Inbound) -> None: ...

    async def turned_away(self, channel: Channel, why: str) -> None: ...

    async def ring(self, caller: str, owner: bool) -> str | None:
        """The address of a voice process that waits for this call, unless it is not to be taken."""


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are its host's


async def serving(app: ASGIApp, listener: socket.socket) -> None:
    """Until it is cancelled."""
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_level="critical", lifespan="off", ws_per_message_deflate=False)
    config.limit_concurrency = MAX_AT_ONCE
    config.timeout_graceful_shutdown = 2
    with listener:
        running = asyncio.ensure_future((server := _Server(config)).serve([listener]))
        try:
            await asyncio.shield(running)
        finally:
            server.should_exit = True
            await running


class Hooks:
    def __init__(self, channels: dict[str, Channel], url: str | None, receiver: Receiver) -> None:
        self._channels = channels
        self._url = url
        self._receiver = receiver
        self._calls: dict[str, str] = {}  # by the secret at the end of each, the addresses of those that are expected

    async def serve(self, port: int) -> None:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise Later(f"Port {port} cannot be used ({error.strerror}); free it, or set `channels.port`") from None
        routes = [Route("/{name}", self._hook, methods=["POST"]), WebSocketRoute("/call/{secret}", self._relay)]
        await serving(Starlette(routes=routes), listener)

    async def _hook(self, request: Request) -> Response:
        name = request.path_params["name"]
        body = bytearray()
        if not ((channel := self._channels.get("sms" if name == "call" else name)) and channel.hooked):
            return PlainTextResponse("No such channel is configured.", 404)
        with contextlib.suppress(ClientDisconnect):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BYTES:
                    return PlainTextResponse(f"The body is over {MAX_BYTES >> 20} MB.", 413)
        query = f"?{request.url.query}" if request.url.query else ""
        hook = Hook(f"{self._url or str(request.base_url).rstrip('/')}/{name}{query}", request.headers, bytes(body))
        try:
            if isinstance(channel, Sms) and name == "call":
                return _twiml(await self._call(channel, hook))
            await self._receiver.take(channel, await asyncio.to_thread(channel.receive, hook))
        except StrettoError as error:
            await self._receiver.turned_away(channel, str(error))
            return PlainTextResponse(
                str(error), next(code for kind, code in STATUSES.items() if isinstance(error, kind))
            )
        return _twiml("") if isinstance(channel, Sms) else Response(status_code=204)

    async def _call(self, sms: Sms, hook: Hook) -> str:
        form = sms.signed(hook)
        if not (
            sms.calls
            and (inner := await self._receiver.ring(form.get("From") or "anonymous", sms.is_owners_call(form)))
        ):
            return '<Reject reason="busy"/>'
        self._calls = {(secret := inner.rpartition("/")[2]): inner}
        return f"<Connect><Stream url={quoteattr(f'ws{hook.url.partition(chr(63))[0][4:]}/{secret}')}/></Connect>"

    async def _relay(self, outer: WebSocket) -> None:
        from websockets.asyncio.client import connect
        from websockets.exceptions import WebSocketException

        async def copy(receive: Callable[[], Awaitable[str | bytes]], send: Callable[[str], Awaitable[None]]) -> None:
            while True:
                await send(str(await receive()))

        if address := self._calls.pop(outer.path_params["secret"], None):
            await outer.accept()
            with contextlib.suppress(WebSocketException, WebSocketDisconnect, OSError):
                async with connect(address, proxy=None, open_timeout=120, compression=None) as inner:
                    await first(copy(outer.receive_text, inner.send), copy(inner.recv, outer.send_text))
        with contextlib.suppress(RuntimeError, WebSocketDisconnect):  # it may have been closed from its other end
            await outer.close()


def _twiml(verbs: str) -> Response:
    return Response(f'<?xml version="1.0" encoding="UTF-8"?><Response>{verbs}</Response>', media_type="text/xml")
