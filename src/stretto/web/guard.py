"""What every request passes first: where it comes from, its token, and the size of its body."""

import hmac
import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stretto.api.remote import MAX_UPLOAD, UPLOADS
from stretto.core.errors import StrettoError
from stretto.core.shapes import MAX_BYTES

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
TOKEN_FILE = "token"


def token_for(home: Path) -> str:
    """A generated one is kept, so that clients outlast a restart."""
    if token := os.environ.get("STRETTO_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise StrettoError("STRETTO_TOKEN has characters that a header cannot carry; use printable ASCII.")
        return token
    (path := home / TOKEN_FILE).touch(0o600)
    if not path.read_text().strip():
        path.write_text(f"{secrets.token_urlsafe(32)}\n")
    return path.read_text().strip()


class Guard:
    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self.app, self.token, self.cookie = app, token, f"stretto-{port}"  # a cookie is sent to every port

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, body = Request(scope, receive), bytearray()
        if response := self._turn_away(request):
            return await response(scope, receive, send)
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > _most(request):
                    return await _too_large(request)(scope, receive, send)
        except ClientDisconnect:
            return None
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        # Every body is JSON, also where curl calls it a form. The Origin was checked, so no page can abuse that.
        headers = [each for each in scope["headers"] if each[0] != b"content-type"]
        return await self.app({**scope, "headers": [*headers, (b"content-type", b"application/json")]}, replay, send)

    def _turn_away(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not any(
            host == name or (host.startswith(f"{name}:") and host[len(name) + 1 :].isdecimal()) for name in LOOPBACK
        ):
            return _refusal(403, "This server answers only as localhost or 127.0.0.1; use one of those names.")
        if origin not in (None, f"http://{host}"):
            return _refusal(403, "Pages from other origins may not use this server.")
        if request.method == "GET" and self._is_token(request.query_params.get("token")):
            onward = urlsplit(str(request.url.remove_query_params("token")))
            response = RedirectResponse(f"/{onward.path.lstrip('/')}{'?' * bool(onward.query)}{onward.query}", 303)
            response.set_cookie(self.cookie, self.token, httponly=True, samesite="strict")
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer.strip() if scheme.lower() == "bearer" else request.cookies.get(self.cookie)
        request.scope["trusted"] = self._is_token(given)
        if not request.scope["trusted"] and (request.method, request.scope["path"]) != ("GET", "/"):
            refusal = _refusal(401, "Send `Authorization: Bearer TOKEN`, with the token that `stretto serve` names.")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        return _too_large(request) if int(request.headers.get("content-length", 0)) > _most(request) else None

    def _is_token(self, given: str | None) -> bool:
        return hmac.compare_digest((given or "").encode(errors="replace"), self.token.encode())


def _most(request: Request) -> int:
    return MAX_UPLOAD if request.scope["path"] == UPLOADS and request.scope["trusted"] else MAX_BYTES


def _too_large(request: Request) -> Response:
    return _refusal(413, f"The body is over {_most(request):,} bytes; keep large material in a file, and name that.")


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
