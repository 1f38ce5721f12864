"""Which hosts and ports a sandboxed process may reach."""

import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

# Proxies listen at an address of their own, so that one sandbox cannot use another's as a local service.
PROXY_ADDRESS = "127.0.0.83"
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
DOCKER_PORTS = (2375, 2376)
TEMPORAL_PORTS = (7233, 7243, 8233)  # its gRPC, its HTTP and its pages
POSTGRES_PORT = 5432
LOCAL = "localhost"
HOST = re.compile(r"(\*\.)?[\w-]+(\.[\w-]+)*(:\d{1,5})?|\[[0-9a-f:.]+\](:\d{1,5})?")

Endpoint = tuple[str, int]


@dataclass
class Network:
    """The hosts that one process may reach. An entry in a list of hosts is `host`, `*.host` or `host:port`."""

    named: Callable[[], Iterable[str]]  # by the user, who may add to them while the process runs
    usual: Sequence[str]  # the provider and the registries
    of_project: Callable[[], Awaitable[Iterable[str]]]  # read only if they are needed
    closed: Mapping[Endpoint, str]  # with what each one is
    on_refusal: Callable[[str, str], None]  # is told the entry that would allow it, and what it is if it is closed
    public: bool = False  # whether every public address is allowed too
    private: Sequence[str] = ()  # and then these hosts and networks

    def closed_as(self, host: str, port: int) -> str | None:
        """What is there, if it is closed. Only an entry with its very port opens it."""
        host = canonical(host)
        if host == PROXY_ADDRESS:
            return "another sandbox's proxy"
        if any(split_entry(entry) == (host, port) for entry in self.named()):
            return None
        return self.closed.get((host, port))

    async def lists(self, host: str, port: int) -> bool:
        host = canonical(host)
        if host == LOCAL or any(matches(entry, host, port) for entry in (*self.named(), *self.usual)):
            return True
        return any(matches(entry, host, port) for entry in await self.of_project())

    def is_public(self, host: str, address: str) -> bool:
        """Or else listed as if it were."""
        ip = ip_of(address)
        assert ip
        for entry in self.private:
            with suppress(ValueError):
                if entry.lower() == host or ip in ipaddress.ip_network(entry, strict=False):
                    return True
        return ip.is_global and not ip.is_multicast


def ip_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        ip = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    if isinstance(ip, ipaddress.IPv6Address) and ip.ipv4_mapped:
        return ip.ipv4_mapped
    return ip


def canonical(host: str) -> str:
    """One spelling for a host. Every name and address of loopback is `localhost`."""
    host = host.lower().strip("[]").rstrip(".")
    if ip := ip_of(host):
        is_local = (ip.is_loopback or ip.is_unspecified) and str(ip) != PROXY_ADDRESS
        return LOCAL if is_local else str(ip)
    return LOCAL if host.endswith(f".{LOCAL}") else host


def split_entry(entry: str) -> tuple[str, int | None]:
    host, colon, port = entry.rpartition(":")
    if colon and port.isdecimal() and (":" not in host or host.endswith("]")):
        return canonical(host), int(port)
    return canonical(entry), None


def matches(entry: str, host: str, port: int) -> bool:
    pattern, only_port = split_entry(entry)
    if only_port not in (None, port):
        return False
    return host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern


def host_entry(text: str) -> str:
    """An entry as a person typed it, which may be a URL. Raises ValueError for what names no host."""
    entry = text.strip().lower()
    if "://" in entry:
        entry = urlsplit(entry).netloc.rpartition("@")[2]
    entry = entry.rstrip("/")
    if entry.count(":") > 1 and ip_of(entry):
        entry = f"[{entry}]"
    if not entry.isascii():
        entry = entry.encode("idna").decode()
    if not HOST.fullmatch(entry):
        raise ValueError(f"{text[:80]!r} is no host; write one as api.example.com, *.example.com or localhost:5432")
    return entry


def closed_endpoints(store_url: str | None, *environments: Mapping[str, str]) -> dict[Endpoint, str]:
    """What would give a process Stretto's own powers, the machine's, or a way round the list."""
    found = [(LOCAL, port, "Docker") for port in DOCKER_PORTS] + [(LOCAL, port, "Temporal") for port in TEMPORAL_PORTS]
    for env in environments:
        for name in ("DOCKER_HOST", "CONTAINER_HOST"):
            found += [(host, port, "Docker") for host, port in _endpoints(env.get(name), DOCKER_PORTS[0])]
        for host, port in _endpoints(env.get("TEMPORAL_ADDRESS"), TEMPORAL_PORTS[0]):
            found += [(host, port, "Temporal"), (host, port + 1000, "Temporal")]
        for name in PROXY_VARIABLES:
            found += [(host, port, "your proxy") for host, port in _endpoints(env.get(name), 80)]
        usual_port = env.get("PGPORT", "")
        for host, port in _endpoints(store_url, int(usual_port) if usual_port.isdecimal() else POSTGRES_PORT):
            found.append((host, port, "Stretto's store"))
    closed = {(host, port): what for host, port, what in found}
    # A server at this machine's own address usually answers on loopback too.
    return closed | {(LOCAL, port): what for (host, port), what in closed.items() if _is_this_machine(host)}


def _endpoints(url: str | None, usual_port: int) -> list[Endpoint]:
    """PostgreSQL's URLs may list several, or give them as parameters."""
    if not url or url.startswith(("unix:", "ssh:")):
        return []
    place, _, query = url.split("://")[-1].rpartition("@")[2].partition("?")
    options = parse_qs(query)
    entries = [*place.partition("/")[0].split(","), *",".join(options.get("host", ())).split(",")]
    ports = [int(port) for port in ",".join(options.get("port", ())).split(",") if port.isdecimal()] or [usual_port]
    found = []
    for host, own_port in map(split_entry, [entry for entry in entries if entry] or [LOCAL]):
        is_socket = not host or host.startswith(("/", "%2f"))
        found += [(LOCAL if is_socket else host, port) for port in ([own_port] if own_port else ports)]
    return found


def _is_this_machine(host: str) -> bool:
    if host == LOCAL or not (ip := ip_of(host)):
        return host == socket.gethostname().lower()
    with suppress(OSError), socket.socket(socket.AF_INET if ip.version == 4 else socket.AF_INET6) as probe:
        probe.bind((host, 0))
        return True
    return False
