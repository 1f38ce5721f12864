"""Each kind of run is declared once, and code that treats kinds differently asks for their traits."""

import ast
import inspect
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

import stretto
from stretto.app.jobs.kinds import flow_of
from stretto.core.errors import StrettoError
from stretto.core.kinds import KINDS, RunKind, Traits, traits_of
from stretto.runtime import steering
from stretto.store.store import NewRun, Store

SOURCE = Path(stretto.__file__).parent


def compared_kinds(text):
    """For each comparison of something called `kind` with literals, the kinds of run among them."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Compare) and "kind" in ast.unparse(node.left):
            literals = (each.value for each in ast.walk(node.comparators[0]) if isinstance(each, ast.Constant))
            if kinds := [literal for literal in literals if literal in KINDS]:
                yield kinds


@pytest.fixture
def store(home):
    store = Store(home)
    with closing(store.database):
        yield store


def test_every_kind_has_a_row():
    assert tuple(KINDS) == get_args(RunKind)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_a_flow(kind):
    assert inspect.iscoroutinefunction(flow_of(kind))
    assert list(inspect.signature(flow_of(kind)).parameters)[:2] == ["run", "spec"]


def test_a_kind_of_a_later_version_has_the_usual_traits():
    assert traits_of("later") == Traits()


def test_comparisons_with_kinds_are_noticed():
    text = 'run.kind == "chat" or run["kind"] in ("verify", "land") or event.kind == "ended" or verb == "ask"'
    assert list(compared_kinds(text)) == [["chat"], ["verify", "land"]]


def test_the_runtime_names_no_kind():
    found = {path.name: list(compared_kinds(path.read_text())) for path in (SOURCE / "runtime").glob("*.py")}
    assert {name: kinds for name, kinds in found.items() if kinds} == {}


def test_no_module_lists_kinds_of_its_own():
    lists = [
        (path.name, kinds)
        for path in SOURCE.rglob("*.py")
        for kinds in compared_kinds(path.read_text())
        if len(kinds) > 1
    ]
    assert lists == []


@pytest.mark.parametrize(("kind", "refusal"), [
    ("verify", "Run job only runs commands"),
    ("land", "Run job only runs commands"),
    ("command", "Run job only runs commands"),
    ("function", "Run job only runs commands"),
    ("voice", "Run job is a call; write to the assistant"),
])  # fmt: skip
def test_a_kind_without_an_agent_to_tell_refuses_messages(store, kind, refusal):
    store.create(NewRun("job", kind, "A goal", {}, {}, {}))
    with pytest.raises(StrettoError, match=refusal):
        steering.interject(store, "job", "Hello")


@pytest.mark.parametrize(("kind", "posted_as"), [("chat", "message"), ("loop", "interjection")])
def test_a_conversation_takes_a_message_and_other_runs_an_amendment(store, kind, posted_as):
    store.create(NewRun("job", kind, "A goal", {}, {}, {}))
    steering.interject(store, "job", "Hello")
    assert [sent.text for sent in store.inbox.of("job", posted_as)] == ["Hello"]
