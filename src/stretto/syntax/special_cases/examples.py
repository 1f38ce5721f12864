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
    Code,
    arguments,
    beneath,
    bound,
    callee,
    contains,
    names_in,
    parts,
    receiver,
    unwrapped,
)
from stretto.syntax.special_cases.values import MAX_VALUES, is_number, spelled, values_in

_RUNNER_CALL = re.compile(
    r"assert\w*|expect|should|to[A-Z]\w*(Be|Equal)\w*|to(Be|Equal|Match|Throw|Have|Contain)\w*|(deep|strict|not)\w*Equal"
    r"|[Ee]quals?|is|it|test|describe|Run|(Error|Fatal|Log)f?|raises|parametrize|approx|Sprint\w*|str|repr|stringify"
)
_ROW_CALLS = {"param", "case", "dict"}
_STATEMENTS_AHEAD = 4  # in which a result that was put in a variable is looked for
_STATEMENTS_BEHIND = 12  # in which calls that prepare an object are looked for
_MAX_DEPTH = 30


@dataclass(frozen=True)
class Example:
    """One call in a test, or one row of its data. A row does not say which of its values are inputs."""

    path: str
    inputs: tuple[str, ...]
    expected: tuple[str, ...]
    callee: str = ""  # empty for a row
    lengths: tuple[int, ...] = ()  # of the inputs that are collections
    is_old: bool = field(default=False, compare=False)  # whether the base has it


def examples_in(source: Source, only_inline: bool = False) -> list[Example]:
    if not source.language:
        return [_row(source.path, row) for row in _data_rows(source.content) if 0 < len(row) <= MAX_VALUES]
    code = Code(source)
    found = []
    for node, _ in code.nodes:
        is_call = node.type in CALLS
        if not is_call and node.type not in COLLECTIONS:
            continue
        if only_inline and not any(contains(test, node) for test in code.inline_tests):
            continue
        if not is_call or callee(node) in _ROW_CALLS:
            row = values_in(node, code)
            if 1 < len(row) < MAX_VALUES and not _is_table(node):
                found.append(_row(source.path, row, _lengths(parts(node), code)))
        elif not _RUNNER_CALL.fullmatch(callee(node)):
            found += _call(node, code)
    return found


def _row(path: str, values: list[str], lengths: tuple[int, ...] = ()) -> Example:
    return Example(path, tuple(values), tuple(values), lengths=lengths)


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
    example = Example(code.source.path, inputs, tuple(expected), callee(call), _lengths(arguments(call), code))
    yield example
    if earlier := _preparations(call, statement, code):
        given = [value for each in earlier for argument in arguments(each) for value in values_in(argument, code)]
        counts = Counter(map(callee, earlier)).values()  # three calls of `add` make a length of 3
        yield replace(example, inputs=(*inputs, *given[:MAX_VALUES]), lengths=(*example.lengths, *counts))


def _preparations(call: Node, statement: Node, code: Code) -> list[Node]:
    """The calls of methods, just before the statement, on the variables that the call uses."""
    used = [unwrapped(node) for node in (receiver(call), *arguments(call)) if node]
    variables = {text_of(node) for node in used if node.type == "identifier" and code.value_of(node)}
    found = []
    earlier = statement.prev_named_sibling
    for _ in range(_STATEMENTS_BEHIND if variables else 0):
        if earlier is None:
            break
        for node in beneath(earlier, 3):
            target = receiver(node) if node.type in CALLS else None
            if target and text_of(target) in variables:
                found.append(node)
        earlier = earlier.prev_named_sibling
    return found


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
