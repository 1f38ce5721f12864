"""The sandbox's rules and its proxy, in process. All traffic stays on loopback."""

import asyncio
import base64
import sys
from pathlib import Path

import pytest
from support.web_server import WebServer

from stretto.workspace.sandbox import programs
from stretto.workspace.sandbox.backend import inside_command
from stretto.workspace.sandbox.network import LOCAL, Network, closed_endpoints, host_entry, matches
from stretto.workspace.sandbox.paths import PathRules, locate
from stretto.workspace.sandbox.proxy import Proxy
from stretto.workspace.sandbox.refusals import Complaints
from stretto.workspace.sandbox.relay import Stream


def network(named=(), closed=None, refused=None, **more):
    async def of_project():
        return []

    def on_refusal(entry, what):
        refused.append((entry, what))

    return Network(lambda: named, [], of_project, closed or {}, on_refusal, **more)


def through_proxy(network, request, env=None):
    """What the proxy answers, up to the end of its connection."""

    async def exchange():
        proxy = Proxy(network, env or {})

        async def serve(reader, writer):
            await proxy.handle(Stream(reader, writer))
            writer.close()

        async with await asyncio.start_server(serve, sock=proxy.socket):
            reader, writer = await asyncio.open_connection(*proxy.address)
            writer.write(request.replace("\n", "\r\n").encode())
            answer = await reader.read()
            writer.close()
            return answer.decode()

    return asyncio.run(exchange())


@pytest.mark.parametrize(
    ("typed", "entry"),
    [
        (" API.Example.invalid ", "api.example.invalid"),
        ("https://me:made-up@git.invalid:8443/team/repo", "git.invalid:8443"),
        ("*.example.invalid/", "*.example.invalid"),
        ("::1", "[::1]"),
        ("bücher.invalid", "xn--bcher-kva.invalid"),
    ],
)
def test_a_host_is_understood_as_people_type_it(typed, entry):
    assert host_entry(typed) == entry


@pytest.mark.parametrize("typed", ["*", "a.invalid, b.invalid", "10.0.0.0/8", ""])
def test_what_names_no_host_is_an_error(typed):
    with pytest.raises(ValueError, match="is no host"):
        host_entry(typed)


def test_a_pattern_matches_whole_labels_and_its_own_port():
    assert matches("*.a.invalid", "x.y.a.invalid", 443) and matches("a.invalid:80", "a.invalid", 80)
    assert not matches("*.a.invalid", "xa.invalid", 443) and not matches("a.invalid:80", "a.invalid", 443)


@pytest.mark.parametrize(
    ("store", "env", "closed"),
    [
        ("postgresql://me:p%40ss@127.0.0.1/stretto", {}, [(LOCAL, 5432)]),
        ("postgresql:///stretto?host=/run/postgresql&port=6000", {}, [(LOCAL, 6000)]),
        (
            "postgresql://a.invalid:6001,b.invalid/stretto",
            {"PGPORT": "6002"},
            [("a.invalid", 6001), ("b.invalid", 6002)],
        ),
    ],
)
def test_the_store_is_closed_however_its_address_is_written(store, env, closed):
    assert [endpoint for endpoint, what in closed_endpoints(store, env).items() if what == "Stretto's store"] == closed


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "127.0.0.2", "db.localhost", "[::ffff:127.0.0.1]"])
def test_a_closed_port_is_closed_under_each_name_of_loopback(host):
    refused = []
    with WebServer() as store:
        closed = {(LOCAL, store.port): "Stretto's store"}
        request = f"CONNECT {host}:{store.port} HTTP/1.1\nHost: x\n\nGET / HTTP/1.0\n\n"
        assert " 403 " in through_proxy(network(["localhost"], closed, refused), request)
    assert (store.asked, refused) == ([], [(f"localhost:{store.port}", "Stretto's store")])


def test_naming_its_very_port_opens_what_is_closed():
    with WebServer() as store:
        opened = network([f"localhost:{store.port}"], {(LOCAL, store.port): "Stretto's store"})
        through_proxy(opened, f"CONNECT localhost:{store.port} HTTP/1.1\nHost: x\n\nGET /tunnelled HTTP/1.0\n\n")
    assert store.asked == ["/tunnelled"]


def test_a_body_is_forwarded_and_a_second_request_is_not():
    with WebServer() as server:
        first = f"POST {server.url}/one?a=1 HTTP/1.1\nHost: other.invalid\nContent-Length: 4\n\nbody"
        answer = through_proxy(network(), first + "GET http://other.invalid/ HTTP/1.1\nHost: other.invalid\n\n")
    assert answer.endswith("\r\nConnection: close\r\n\r\nbody") and server.asked == ["/one?a=1"]
    assert server.headers[0]["Host"] == f"127.0.0.1:{server.port}"


@pytest.mark.parametrize("line", ["GET http://api.invalid/", "CONNECT api.invalid:443"])
def test_the_users_proxy_is_used_with_its_login(line):
    with WebServer() as upstream:
        env = {"all_proxy": upstream.url.replace("//", "//me:made%20up@")}
        through_proxy(network(["api.invalid"]), f"{line} HTTP/1.1\nHost: api.invalid\n\n", env)
    assert upstream.asked == [line.split()[1]]
    assert upstream.headers[0]["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:made up').decode()}"


def test_a_request_that_names_no_host_is_answered_with_an_error():
    assert " 400 " in through_proxy(network(), "GET /relative HTTP/1.1\nHost: x\n\n")


def test_a_web_reader_reaches_only_public_addresses_and_those_listed():
    reader = network(public=True, private=["192.168.7.0/24", "wiki.invalid"])
    addresses = ["8.8.8.8", "192.168.7.9", "192.168.8.9", "10.0.0.1", "169.254.0.1", "::ffff:10.0.0.1", "224.0.0.1"]
    assert [address for address in addresses if reader.is_public("any.invalid", address)] == addresses[:2]
    assert reader.is_public("wiki.invalid", "10.0.0.1")


def test_the_deeper_rule_wins_and_a_link_is_judged_by_its_target(tmp_path):
    (tmp_path / "open/secret/shown").mkdir(parents=True)
    (tmp_path / "link").symlink_to("open/secret")
    rules = PathRules()
    rules.set("write", [tmp_path / "open"])
    rules.set("hide", [tmp_path / "link"])
    rules.show(locate([tmp_path / "open/secret", tmp_path / "open/secret/shown", tmp_path / "missing"]))
    names = ("other", "missing", "open/new", "open/secret", "open/secret/shown/file")
    assert [rules.access(f"{tmp_path}/{name}") for name in names] == ["hide", "hide", "write", "hide", "read"]


def test_a_folder_on_path_opens_its_installation_but_not_the_home_or_a_project(tmp_path):
    for folder in ("bin", "tool/bin", "project/bin", "project/.git"):
        (tmp_path / folder).mkdir(parents=True)
    assert tmp_path / "tool/lib" in programs.on_path(tmp_path / "tool/bin", tmp_path)
    assert programs.on_path(tmp_path / "project/bin", tmp_path) == [tmp_path / "project/bin"]
    assert programs.on_path(tmp_path / "bin", tmp_path) == [tmp_path / "bin"]
    assert programs.on_path(tmp_path, tmp_path) == []


def test_a_link_on_path_gets_a_rule_only_if_it_leaves_the_systems_folders(tmp_path, monkeypatch):
    usr = tmp_path / "usr"
    monkeypatch.setattr(programs, "is_system", lambda path: path.startswith(f"{usr}/"))
    for file in (usr / "bin/gcc-12", tmp_path / "linked/cli.js"):
        file.parent.mkdir(parents=True)
        file.touch()
    (usr / "bin/gcc").symlink_to("gcc-12")
    (usr / "package").symlink_to(tmp_path / "linked")  # as `npm link` makes
    (usr / "bin/cli").symlink_to("../package/cli.js")
    (tmp_path / "bin").symlink_to("usr/bin")
    for folder in (usr / "bin", tmp_path / "bin"):
        found = programs.on_path(folder, tmp_path / "home")
        assert folder / "cli" in found
        assert folder / "gcc" not in found


def test_the_first_process_starts_by_a_path_that_the_sandbox_shows(tmp_path, monkeypatch):
    python = Path(sys.executable).resolve()
    (tmp_path / "hidden").mkdir()
    (tmp_path / "python").symlink_to(python)
    monkeypatch.setattr(sys, "executable", f"{tmp_path}/hidden/../python")
    assert inside_command(tmp_path)[0] == str(python)


def test_an_error_that_comes_in_pieces_still_names_the_refused_path(tmp_path):
    class Noted(list):
        def of_path(self, key, path):
            self.append((key, Path(path).name))

    (tmp_path / "hidden").touch()
    noted = Noted()
    complaints = Complaints(PathRules(), noted, str, networked=True)
    for piece in (f"cat: {tmp_path}/absent: No such file\ncat: ", f"{tmp_path}/hidden", ": No such file\n"):
        complaints.read(piece.encode())
    assert noted == [("read", "hidden")]
