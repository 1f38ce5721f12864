"""The code that must not be broken on purpose, because a wrong value there could delete files or start processes."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import takewhile

from tree_sitter import Node

from stretto.syntax.imports import imports_in, is_import
from stretto.syntax.nodes import (
    BINDINGS,
    CALLS,
    FUNCTIONS,
    LOOPS,
    NAMED_FUNCTIONS,
    ancestors,
    chain_of,
    enclosing,
    field,
    field_text,
    identifiers_in,
    target_of,
    value_of,
)
from stretto.syntax.source import Language, Source, descendants, line_of, text_of

_HAZARDOUS_CALL = re.compile(
    r"""
    (^|\.)(
        rmtree | rmdir(Sync)? | removedirs | unlink(Sync)? | rm(Sync)? | rimraf\w* | emptyDir(Sync)? | removeSync
        | remove_(file|dir|dir_all|tree) | RemoveAll | send2trash
        | delete(IfExists|Directory|Recursively|Quietly|OnExit) | (force|clean)(Delete|Directory)
        | [Pp]open | check_(call|output) | create_subprocess_\w+ | posix_spawnp? | spawn(Sync|[lv]p?e?) | fork
        | StartProcess | exec(Sync|File|FileSync|a|aSync|[lv]p?e?) | ProcessBuilder | kill | killpg | Kill
    )(\.|$)
    | (^|\.)(subprocess|child_process|pexpect|sh)\. | (^|\.)(exec\.Command|Command\.new)
    | (?<!thread\.)(?<!tokio\.)(?<!task\.)\bspawn$
    | (^|\.)(os|fs|fse|fsp|promises|shutil|Files|syscall|Deno)\.(
        [Rr]emove | delete | system | startfile | [Rr]ename(Sync)? | replace | move | [Tt]runcate | Exec
    )$
    | ^(exec|\$)$ | (^|\.)(cp|getRuntime|shell|shelljs|Runtime)\.exec$
    """,
    re.VERBOSE,
)
_GUARDING_CALL = re.compile(r"assert|check|confirm|ensure|guard|refuse|require|safe|valid|verif", re.IGNORECASE)
_PATH_WORD = re.compile(r"path|dir(?!ect(?!or))|file|folder|root|cwd|te?mp(?!l)|home|cmd|command", re.IGNORECASE)


def mentions_paths(node: Node) -> bool:
    """Whether its names suggest a path or a command, which another file may go on to delete or run."""
    return any(_PATH_WORD.search(name) for name in identifiers_in(node))


@lru_cache(maxsize=8)  # it is asked once for each part of a file
def hazardous_lines(source: Source, language: Language) -> frozenset[int]:
    """Each such call, what comes before it in its function, and whatever of this file feeds or guards it.

    A function that makes such a call counts as one itself.
    """
    calls: dict[str, list[Node]] = defaultdict(list)  # by the last name in the call
    origins = {}
    hazards = []
    for node in descendants(source.root):
        if is_import(node):
            origins.update({found.name: ".".join(found.origin) for found in imports_in(node, language)})
        elif node.type in CALLS and (chain := chain_of(node)):
            calls[chain[-1]].append(node)
            callee = ".".join([origins.get(chain[0], chain[0]), *chain[1:]])
            if _HAZARDOUS_CALL.search(callee) or (language == "java" and chain[-1] == "delete"):
                hazards.append(node)
    lines: set[int] = set()
    names: set[str] = set()
    while hazards:
        call = hazards.pop()
        first, last = _reach_of(call)
        lines.update(range(line_of(first), last.end_point.row + 2))
        names.update(_names_behind(call, first, last))
        for function in ancestors(call):
            if function.type in FUNCTIONS:
                hazards.extend(calls.pop(_name_of_function(function), ()))
    return frozenset(lines | _lines_defining(names, source))


def _name_of_function(function: Node) -> str:
    holder = function.parent
    if function.type in NAMED_FUNCTIONS or holder is None:
        return field_text(function, "name")
    return field_text(holder, "name", "left", "key").split(".")[-1]


def _reach_of(call: Node) -> tuple[Node, Node]:
    """The function that holds the call, and the last node that can run before it does."""
    first = call
    last = call
    for ancestor in ancestors(call):
        if ancestor.parent is None:
            break
        first = ancestor
        if ancestor.type in LOOPS or ancestor.type in ("defer_statement", "try_statement"):
            last = ancestor
        if ancestor.type in NAMED_FUNCTIONS:
            break
    return first, last


def _names_behind(call: Node, function: Node, last: Node) -> set[str]:
    """Those in the call, in the conditions and checks before it, and in whatever gave their variables a value."""
    names = identifiers_in(call) - set(chain_of(call)[-1:])
    earlier = takewhile(lambda node: node.start_byte < last.end_byte, descendants(function))
    for node in reversed(list(earlier)):
        if node.type in BINDINGS or node.type in LOOPS:
            target = target_of(node) if node.type in BINDINGS else field(node, "left", "pattern", "name")
            value = value_of(node) if node.type in BINDINGS else field(node, "right", "value")
            if target and value and not names.isdisjoint(identifiers_in(target) - {"self"}):
                names.update(identifiers_in(value))
        if condition := field(node, "condition"):
            names.update(identifiers_in(condition))
        elif field_text(node, "operator") in ("and", "or", "&&", "||"):
            names.update(identifiers_in(node))
        elif node.type in CALLS and node != call and (chain := chain_of(node)) and _GUARDING_CALL.search(chain[-1]):
            names.add(chain[-1])
    return names


def _lines_defining(names: set[str], source: Source) -> set[int]:
    """Of the functions, constants and fields of these names, and of those that they name in turn."""
    definitions: dict[str, list[Node]] = defaultdict(list)
    for node in descendants(source.root) if names else ():
        if node.type in NAMED_FUNCTIONS:
            definitions[field_text(node, "name")].append(node)
        elif node.type in BINDINGS and (target := target_of(node)):
            member = field(target, "attribute", "property", "field")
            if member or enclosing(node, FUNCTIONS) is None:
                definitions[text_of(member or target)].append(node)
    lines: set[int] = set()
    pending = list(names)
    while pending:
        for definition in definitions.pop(pending.pop(), ()):
            lines.update(range(line_of(definition), definition.end_point.row + 2))
            pending.extend(identifiers_in(definition))
    return lines
