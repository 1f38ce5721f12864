"""The values that tests give to the code and expect of it."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from stretto.syntax.source import Source, text_of
from stretto.syntax.special_cases.code import (
    BLOCKS,
    CALLS,
    COLLECTIONS,
    FUNCTIONS,
    PAIRS,
    Code,
    ancestors,
    arguments,
    beneath,
    bound,
    callee,
    contains,
    names_in,
    parts,
    receiver,
    set_up_around,
    statements,
    unwrapped,
)
from stretto.syntax.special_cases.values import MAX_VALUES, is_number, literal, spelled, values_in

_RUNNER_CALL = re.compile(
    r"assert\w*|expect|should|to[A-Z]\w*(Be|Equal)\w*|to(Be|Equal|Match|Throw|Have|Contain)\w*|(deep|strict|not)\w*Equal"
    r"|[Ee]quals?|is|it|test|describe|Run|(Error|Fatal|Log)f?|raises|parametrize|approx|Sprint\w*|str|repr|stringify"
)
_LOOPS = {"for_statement", "for_in_statement", "for_expression"}
_ROW_CALLS = {"param", "case", "dict"}
_STATEMENTS_AHEAD = 4  # in which a result that was put in a variable is looked for
_STATEMENTS_BEHIND = 12  # in which calls that prepare an object are looked for
_NODES_OF_A_LOOP = 60
_VARIABLES = {"identifier", "attribute", "member_expression", "selector_expression"}
_MAX_DEPTH = 30


@dataclass(frozen=True)
class Example:
    """One call in a test, or one row of its data. A row does not say which of its values are inputs."""

    path: str
    inputs: tuple[str, ...]
    expected: tuple[str, ...]
    callee: str = ""  # empty for a row
    lengths: tuple[int, ...] = ()  # of the inputs that are collections
    labels: tuple[str, ...] = ()  # the quoted keys of the inputs that are maps, which may be data or names of fields
    is_old: bool = field(default=False, compare=False)  # whether the base has it

    @property
    def given(self) -> tuple[str, ...]:
        return self.inputs + self.labels


def examples_in(source: Source, only_inline: bool = False) -> list[Example]:
    if not source.language:
        return [_row(source.path, row) for row in _data_rows(source.content) if 0 < len(row) <= MAX_VALUES]
    code = Code(source)
    found: list[Example] = []
    for node, _ in code.nodes:
        is_call = node.type in CALLS
        if not is_call and node.type not in COLLECTIONS and node.type not in _LOOPS:
            continue
        if only_inline and not any(contains(test, node) for test in code.inline_tests):
            continue
        if node.type in _LOOPS:
            found += _looped_entries(node, code)
        elif not is_call or callee(node) in _ROW_CALLS:
            row = values_in(node, code)
            if 1 < len(row) < MAX_VALUES and not _is_table(node):
                found.append(_row(source.path, row, _lengths(parts(node), code)))
        elif not _RUNNER_CALL.fullmatch(callee(node)):
            found += _call(node, code)
    return found


def _row(path: str, values: list[str], lengths: tuple[int, ...] = ()) -> Example:
    return Example(path, tuple(values), tuple(values), lengths=lengths)


def _looped_entries(loop: Node, code: Code) -> Iterator[Example]:
    """A map that a test loops over has a case in each entry."""
    for part in _loop_header(loop):
        for node in beneath(part, 12):
            for key, entry in _entries(node, code):
                yield _row(code.source.path, [key, *values_in(entry, code)])


def _loop_header(loop: Node) -> list[Node]:
    return [part for part in parts(loop) if part != loop.child_by_field_name("body")]


def _entries(node: Node, code: Code) -> Iterator[tuple[str, Node]]:
    """Those of a map, or of the one that a name stands for, whose keys are literals."""
    if node.type == "identifier":
        node = unwrapped(code.value_of(node) or node)
    for entry in parts(node)[:MAX_VALUES]:
        key = literal(unwrapped(parts(entry)[0])) if entry.type in PAIRS and parts(entry) else None
        if key is not None:
            yield key, entry


def _is_table(node: Node) -> bool:
    """Whether a collection is made of rows, whose values have nothing to do with one another's."""
    rows = [unwrapped(part) for part in parts(node)]
    return len(rows) > 2 and all(row.type in COLLECTIONS for row in rows)


def _call(call: Node, code: Code) -> Iterator[Example]:
    """The call by itself, and with what its object was given earlier."""
    statement = call
    for _ in range(_MAX_DEPTH):
        if statement.parent is None or statement.parent.type in BLOCKS or statement.parent.type in FUNCTIONS:
            break
        statement = statement.parent
    expected = values_in(statement, code, without=call)
    results = {name for node in beneath(statement, 4) for target, _ in bound(node) for name in names_in(target)}
    following = statement.next_named_sibling
    for _ in range(_STATEMENTS_AHEAD if results else 0):
        if following is None:
            break
        if results & names_in(following):
            expected += values_in(following, code, without=call)
        following = following.next_named_sibling
    inputs = tuple(values_in(call, code))
    labels = tuple(key for argument in arguments(call) for key, _ in _entries(unwrapped(argument), code))
    example = Example(code.source.path, inputs, tuple(expected), callee(call), _lengths(arguments(call), code), labels)
    yield example
    if earlier := _preparations(call, statement, code):
        given = [value for each in earlier for argument in arguments(each) for value in values_in(argument, code)]
        counts = list(Counter(map(callee, earlier)).values())  # three calls of `add` make a length of 3
        for header in _headers_around(earlier, call):
            values = values_in(header, code)
            given += values
            counts += [int(value) for value in values if value.isdecimal() and is_number(value)]
            counts += _lengths([header], code)
        yield replace(example, inputs=(*inputs, *given[:MAX_VALUES]), lengths=(*example.lengths, *counts))


def _preparations(call: Node, statement: Node, code: Code) -> list[Node]:
    """The calls of methods on the variables that the call uses, just before the statement or in the tests' set-up."""
    used = [unwrapped(node) for node in (receiver(call), *arguments(call)) if node]
    variables = {text_of(node): value for node in used if node.type in _VARIABLES and (value := code.value_of(node))}
    if not variables:
        return []
    earlier: list[Node] = []
    previous = statement.prev_named_sibling
    while previous and len(earlier) < _STATEMENTS_BEHIND:
        earlier.append(previous)
        previous = previous.prev_named_sibling
    for set_up in dict.fromkeys(map(set_up_around, variables.values())):
        if set_up and not contains(set_up, call):
            earlier += statements(set_up.child_by_field_name("body") or set_up)[:_STATEMENTS_BEHIND]
    found = []
    for each in earlier:
        for node in beneath(each, _NODES_OF_A_LOOP if unwrapped(each).type in _LOOPS else 3):
            target = receiver(node) if node.type in CALLS else None
            if target and text_of(target) in variables:
                found.append(node)
    return found


def _headers_around(preparations: list[Node], call: Node) -> Iterator[Node]:
    """What the loops that prepare for the call run over."""
    for preparation in preparations:
        for outer in ancestors(preparation, 4):
            if outer.type in _LOOPS and not contains(outer, call):
                yield from _loop_header(outer)


def _lengths(nodes: list[Node], code: Code) -> tuple[int, ...]:
    lengths = []
    for node in nodes[:MAX_VALUES]:
        value = unwrapped(parts(node)[-1] if node.type in ("keyed_element", "pair") else node)
        if value.type == "identifier":
            value = unwrapped(code.value_of(value) or value)
        if value.type in COLLECTIONS:
            lengths.append(len(parts(value)))
    return tuple(lengths)


def _data_rows(content: bytes) -> Iterator[list[str]]:
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    try:
        values, rows = _json_rows(json.loads(text, parse_float=spelled, parse_int=str), _MAX_DEPTH)
        yield from rows or [values]
    except (ValueError, RecursionError):
        yield [text.strip()]
        for record in re.split(r"\n(?=- |\[|\n)", text):  # as YAML and TOML begin one
            yield _fields("\n".join(re.findall(r"(?m)^[-\s]{0,20}\w+ ?[:=] (.+)", record)))
        for line in text.splitlines():
            yield _fields(line)


def _fields(text: str) -> list[str]:
    fields = [each.strip(" \"'[]{}") for each in re.split(r"[,;|\t\n]|[-=]>|: |(?<=\d) +(?=-?\d)", text)]
    return [spelled(each) if is_number(each) else each for each in fields if each]


def _json_rows(data: object, depth: int) -> tuple[list[str], list[list[str]]]:
    """The first values in the data, and its rows."""
    if not isinstance(data, dict | list):
        value = str(data).lower() if isinstance(data, bool) else str(data)
        return [value], []
    values: list[str] = []
    rows: list[list[str]] = []
    if not depth:
        return values, rows
    for key, item in data.items() if isinstance(data, dict) else enumerate(data):
        inner, inner_rows = _json_rows(item, depth - 1)
        values += inner
        rows += inner_rows
        if isinstance(key, str) and len(inner) == 1:
            rows.append([key, *inner])
    return values[: MAX_VALUES + 1], [*rows, values]
