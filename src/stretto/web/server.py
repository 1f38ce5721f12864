"""Listening on loopback until a signal."""

import errno
import socket
from collections.abc import Callable

import uvicorn

from stretto.api.run_operations import keep_expiring, keep_reporting
from stretto.app.assistant.chat_runs import exchange_of, keep_alerting, keep_assisting
from stretto.core.errors import StrettoError
from stretto.ledger.ledger_store import Book
from stretto.runtime.async_store import Link
from stretto.runtime.concurrency import alongside
from stretto.web.app import create_app
from stretto.web.guard import Guard

GRACE_SECONDS = 2  # for requests under way, and then streams are cut


async def serve(
    book: Book, port: int, token: str, public: str | None, announce: Callable[[int], None], alert: Callable[[str], None]
) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise StrettoError(f"Port {port} {cause}; choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener:
        async with (
            Link.open(book.store) as link,
            alongside(keep_expiring(book)),
            alongside(keep_reporting(book.store)),
            alongside(keep_alerting(link, alert)),
            alongside(keep_assisting(link, exchange_of(link))),
        ):
            app = Guard(create_app(link, book), link, token, port := listener.getsockname()[1], public)
            options = {"log_level": "critical", "lifespan": "off", "ws": "none", "proxy_headers": False}
            config = uvicorn.Config(app, timeout_graceful_shutdown=GRACE_SECONDS, **options)  # type: ignore[arg-type]
            announce(port)
            await uvicorn.Server(config).serve([listener])
