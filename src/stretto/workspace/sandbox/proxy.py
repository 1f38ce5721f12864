"""The HTTP proxy that is a sandboxed process's only way to other hosts. It reads names, and never what TLS carries."""

import asyncio
import base64
import re
import socket
import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from stretto.runtime.tasks import alongside
from stretto.workspace.sandbox.network import HOST, LOCAL, PROXY_ADDRESS, Network, canonical, matches
from stretto.workspace.sandbox.relay import CHUNK, Stream, carry, join

CONNECT_SECONDS = 60
HOP_BY_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade", b"host")


class _Refused(Exception):
    pass


class Proxy:
    """`env` is the environment that the process would have had, whose own proxy is used for what is allowed."""

    def __init__(self, network: Network, env: Mapping[str, str]) -> None:
        self._network = network
        self._env = env
        # Held from the start, so that nothing else on this machine takes the port.
        self.socket = socket.socket()
        self.socket.bind((PROXY_ADDRESS if sys.platform == "linux" else "127.0.0.1", 0))
        self.address: tuple[str, int] = self.socket.getsockname()
        self.url = f"http://{self.address[0]}:{self.address[1]}"

    def variables(self) -> dict[str, str]:
        direct = "localhost,127.0.0.1,::1"
        names = {"http_proxy": self.url, "https_proxy": self.url, "all_proxy": self.url, "no_proxy": direct}
        return names | {name.upper(): value for name, value in names.items()}

    async def handle(self, client: Stream) -> None:
        """One request for each connection, so that none can follow an allowed one to another host."""
        parser = h11.Connection(h11.SERVER, max_incomplete_event_size=CHUNK)
        try:
            request = await _next_event(parser, client)
            if not isinstance(request, h11.Request):
                return
            if request.method == b"CONNECT":
                await self._tunnel(request, parser, client)
            else:
                await self._forward(request, parser, client)
        except _Refused as refusal:
            _answer(client, "403 Refused by Stretto's sandbox", str(refusal))
        except (h11.ProtocolError, ValueError) as error:
            _answer(client, "400 Bad Request", f"Stretto's proxy cannot read this request: {error}")
        except (OSError, TimeoutError) as error:
            _answer(client, "502 Bad Gateway", f"Stretto's proxy could not connect: {error or 'no answer'}")

    async def _tunnel(self, request: h11.Request, parser: h11.Connection, client: Stream) -> None:
        host, port = _destination(urlsplit(f"//{request.target.decode()}"), 443)
        server = await self._connect(host, port, self._upstream("https", host, port))
        client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        server.writer.write(parser.trailing_data[0])
        await join(client, server)

    async def _forward(self, request: h11.Request, parser: h11.Connection, client: Stream) -> None:
        url = urlsplit(request.target.decode())
        if url.scheme not in ("http", "https"):
            raise ValueError("it names no web address")
        host, port = _destination(url, 443 if url.scheme == "https" else 80)
        headers = [(name, value) for name, value in request.headers.raw_items() if name.lower() not in HOP_BY_HOP]
        headers += [(b"Host", url.netloc.rpartition("@")[2].encode()), (b"Connection", b"close")]
        upstream = self._upstream(url.scheme, host, port)
        if upstream and upstream.scheme == "http":  # which takes the whole address, and may refuse a tunnel to port 80
            await self._judge(host, port, resolve=False)
            target = request.target
            headers += _login(upstream)
            server = Stream(*await asyncio.open_connection(upstream.hostname, upstream.port or 80, limit=CHUNK))
        else:
            target = url._replace(scheme="", netloc="", path=url.path or "/").geturl().encode()
            server = await self._connect(host, port, upstream)

        async def send() -> None:
            writer = h11.Connection(h11.CLIENT)
            event: object = h11.Request(method=request.method, target=target, headers=headers)
            with suppress(OSError):  # a server may answer, and close, before it has read all of a request
                while isinstance(event, h11.Request | h11.Data | h11.EndOfMessage):
                    server.writer.write(writer.send(event) or b"")
                    await server.writer.drain()
                    if isinstance(event, h11.EndOfMessage):
                        break
                    event = await _next_event(parser, client)

        try:
            if url.scheme == "https" and target != request.target:  # as some libraries ask, in place of a tunnel
                await server.writer.start_tls(ssl.create_default_context(), server_hostname=host)
            async with alongside(send()):
                await _pass_head(server, client)
                await carry(server, client)
        finally:
            server.writer.close()

    async def _connect(self, host: str, port: int, upstream: SplitResult | None) -> Stream:
        async with asyncio.timeout(CONNECT_SECONDS):
            addresses = await self._judge(host, port, resolve=not upstream)
            if upstream:
                return await _through(upstream, host, port)
            for address in addresses[:-1]:
                with suppress(OSError, TimeoutError):
                    async with asyncio.timeout(CONNECT_SECONDS / 12):
                        return Stream(*await asyncio.open_connection(address, port, limit=CHUNK))
            return Stream(*await asyncio.open_connection(addresses[-1], port, limit=CHUNK))

    async def _judge(self, host: str, port: int, resolve: bool) -> list[str]:
        """The addresses to connect to. A name that is not allowed is not even looked up."""
        network = self._network
        listed = await network.lists(host, port)
        if what := network.closed_as(host, port):
            raise self._refuse(f"{canonical(host)}:{port}", what)
        if not (listed or network.public):
            raise self._refuse(host)
        if listed and not resolve:
            return []
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if resolve:
                raise
            return []  # behind a proxy, public names often cannot be looked up at all
        addresses = [str(entry[4][0]) for entry in sorted(found, key=lambda entry: entry[0])]
        for address in addresses:
            if what := network.closed_as(address, port):
                raise self._refuse(f"{canonical(address)}:{port}", what)
            if not (listed or network.is_public(host, address)):
                raise self._refuse(host)
        return addresses

    def _refuse(self, entry: str, what: str = "") -> _Refused:
        self._network.on_refusal(entry, what)
        return _Refused(f"The sandbox refuses {entry}. Only the user can allow it, in `sandbox.network`.")

    def _upstream(self, scheme: str, host: str, port: int) -> SplitResult | None:
        def variable(name: str) -> str:
            return self._env.get(name) or self._env.get(name.upper(), "")

        url = variable(f"{scheme}_proxy") or variable("all_proxy")
        direct = [entry.strip().lstrip("*.") for entry in variable("no_proxy").split(",") if entry.strip()]
        if not url or canonical(host) == LOCAL or "" in direct:
            return None
        if any(matches(entry, host, port) or matches(f"*.{entry}", host, port) for entry in direct):
            return None
        return urlsplit(url if "://" in url else f"http://{url}")


async def _next_event(parser: h11.Connection, client: Stream) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await client.reader.read(CHUNK))
    return event


async def _pass_head(server: Stream, client: Stream) -> None:
    """With word that the connection will close, or the client would send its next request into a closed one."""
    while True:
        try:
            head = await server.reader.readuntil(b"\r\n\r\n")
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError) as error:
            raise ConnectionError("the server's answer has no proper head") from error
        if not re.match(rb"\S+ 1\d\d", head):
            break
        client.writer.write(head)  # such as `100 Continue`, which the real answer follows
    head = re.sub(rb"(?i)\r\n(connection|proxy-connection|keep-alive):[^\r]*", b"", head)
    client.writer.write(head.removesuffix(b"\r\n") + b"Connection: close\r\n\r\n")


def _destination(url: SplitResult, usual_port: int) -> tuple[str, int]:
    host = (url.hostname or "").rstrip(".")
    if len(host) > 253 or "*" in host or not HOST.fullmatch(f"[{host}]" if ":" in host else host):
        raise ValueError("it names no host")
    return host, url.port or usual_port


async def _through(upstream: SplitResult, host: str, port: int) -> Stream:
    """A tunnel through the user's own proxy, which may speak HTTP or SOCKS."""
    from python_socks import ProxyError
    from python_socks.async_.asyncio import Proxy as Upstream

    if not upstream.port and upstream.scheme == "http":
        upstream = upstream._replace(netloc=f"{upstream.netloc}:80")
    scheme = upstream.scheme.removesuffix("h").removesuffix("a")
    try:
        connected = await Upstream.from_url(upstream._replace(scheme=scheme).geturl(), rdns=True).connect(host, port)
    except (ProxyError, ValueError) as error:
        raise ConnectionError(f"your own proxy failed ({error})") from error
    return await Stream.of(connected)


def _login(upstream: SplitResult) -> list[tuple[bytes, bytes]]:
    if not upstream.username:
        return []
    login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(login.encode()))]


def _answer(client: Stream, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    with suppress(RuntimeError):  # it has had its answer already
        client.writer.write(head.encode() + body)
