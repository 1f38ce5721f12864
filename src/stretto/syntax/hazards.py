"""The code that must not be broken on purpose, because a wrong value there could delete files or start processes."""

import re
from collections import defaultdict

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
)
from stretto.syntax.source import Language, Source, descendants, text_of

_HAZARDOUS_CALL = re.compile(
    r"""
    (^|\.)(
        rmtree | rmdir(Sync)? | removedirs | unlink(Sync)? | rm(Sync)? | rimraf\w* | emptyDir(Sync)? | removeSync
        | remove_(file|dir|dir_all|tree) | RemoveAll | send2trash
        | delete(IfExists|Directory|Recursively|Quietly|OnExit) | (force|clean)(Delete|Directory)
        | [Pp]open | check_(call|output) | create_subprocess_\w+ | (posix_)?spawn\w* | fork | StartProcess
        | exec(Sync|File|FileSync|a|aSync|[lv]p?e?) | ProcessBuilder | kill | killpg | Kill
    )(\.|$)
    | (^|\.)(subprocess|child_process|exec|Command|pexpect|sh)\.
    | (^|\.)(os|fs|fse|fsp|promises|shutil|Files|syscall|Deno)\.(
        [Rr]emove | delete | system | startfile | [Rr]ename(Sync)? | replace | move | [Tt]runcate | Exec
    )$
    | ^(exec|\$)$ | (^|\.)(cp|getRuntime|shell|shelljs|Runtime)\.exec$
    """,
    re.VERBOSE,
)
_PATH_WORD = re.compile(r"path|dir(?!ect(?!or))|file|folder|root|cwd|te?mp(?!l)|home|cmd|command", re.IGNORECASE)


def mentions_paths(node: Node) -> bool:
    """Whether its names suggest a path or a command, which another file may go on to delete or run."""
    return any(_PATH_WORD.search(name) for name in identifiers_in(node))


def hazardous_lines(source: Source, language: Language) -> set[int]:
    """Each such call, what comes before it in its function, and whatever of this file those lines name.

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
    while hazards:
        call = hazards.pop()
        lines.update(_lines_leading_to(call))
        for function in ancestors(call):
            if function.type in FUNCTIONS:
                hazards.extend(calls.pop(_name_of_function(function), ()))
    return _with_what_they_name(source, lines) if lines else lines


def _name_of_function(function: Node) -> str:
    holder = function.parent
    if function.type in NAMED_FUNCTIONS or holder is None:
        return field_text(function, "name")
    return field_text(holder, "name", "left", "key").split(".")[-1]


def _lines_leading_to(call: Node) -> range:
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
    return range(first.start_point.row + 1, last.end_point.row + 2)


def _with_what_they_name(source: Source, lines: set[int]) -> set[int]:
    definitions: dict[str, list[Node]] = defaultdict(list)
    pending = []
    for node in descendants(source.root):
        if node.type in NAMED_FUNCTIONS:
            definitions[field_text(node, "name")].append(node)
        elif node.type in BINDINGS and (target := target_of(node)):
            member = field(target, "attribute", "property", "field")
            if member or enclosing(node, FUNCTIONS) is None:
                definitions[text_of(member or target)].append(node)
        elif node.child_count == 0 and node.start_point.row + 1 in lines and not _names_a_function(node):
            pending.append(text_of(node))
    while pending:
        for definition in definitions.pop(pending.pop(), ()):
            lines.update(range(definition.start_point.row + 1, definition.end_point.row + 2))
            pending.extend(identifiers_in(definition))
    return lines


def _names_a_function(leaf: Node) -> bool:
    parent = leaf.parent
    return parent is not None and parent.type in NAMED_FUNCTIONS and field(parent, "name") == leaf
