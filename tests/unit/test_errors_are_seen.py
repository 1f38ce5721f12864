"""No exception is dropped where nobody can see it."""

import ast
import asyncio
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import stretto
from stretto.actor.kernel.faults import if_possible
from stretto.actor.kernel.hazards import _fingerprint
from stretto.assistant.inbound import ChannelListener
from stretto.channels.channel import Later
from stretto.runtime.concurrency import gather_all

BROAD = {"Exception", "BaseException"}


def names_in(nodes):
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def swallowing(source):
    """The lines that catch every exception, and neither raise it again nor do anything with it."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and "suppress" in ast.unparse(node.func) and names_in(node.args) & BROAD:
            yield node.lineno
        if isinstance(node, ast.ExceptHandler) and (node.type is None or names_in([node.type]) & BROAD):
            raises = any(isinstance(each, ast.Raise) for each in ast.walk(node))
            if not raises and node.name not in names_in(node.body):
                yield node.lineno


def test_the_source_swallows_no_exception():
    files = Path(stretto.__file__).parent.rglob("*.py")
    sources = {path: text for path in files if "except" in (text := path.read_text()).lower()}
    assert [f"{path}:{line}" for path, text in sources.items() for line in swallowing(text)] == []


@pytest.mark.parametrize("source", ["with suppress(Exception): f()", "try: f()\nexcept Exception as error: pass"])
def test_swallowing_is_noticed(source):
    assert list(swallowing(source))


def test_the_error_that_is_raised_names_those_that_came_with_it():
    async def fail(error):
        raise error

    with pytest.raises(OSError) as raised:
        asyncio.run(gather_all([fail(OSError("one")), fail(KeyError("other"))]))
    assert raised.value.__notes__ == ["At the same time: KeyError('other')"]


def test_a_fault_in_a_cells_own_object_is_in_its_output(capfd):
    class Faulty:
        def __reduce__(self):
            raise KeyError("missing")

    assert _fingerprint(threading.Lock()) is None
    with if_possible("converting"):
        int("not a number")
    assert capfd.readouterr().err == ""
    assert _fingerprint(Faulty()) is None
    assert "KeyError: 'missing'" in capfd.readouterr().err


@pytest.mark.parametrize(("error", "reported"), [(KeyError("field"), True), (Later("the server is down"), False)])
def test_a_listeners_own_fault_is_reported_at_once_and_one_outage_is_not(error, reported):
    errors = [error]
    alerts = []

    async def listen():
        if errors:
            raise errors.pop()

    async def alert(text):
        alerts.append(text)

    asyncio.run(ChannelListener._persist(SimpleNamespace(_alert=alert), "mail", listen))
    assert bool(alerts) is reported
