"""The names that a file imports, and where from."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from stretto.syntax.nodes import IMPORTS, arguments_of, field, field_text, members, value_of
from stretto.syntax.source import SUFFIXES, Language, descendants, text_of
from stretto.syntax.tokens import string_value

_NAMED_BY_FOLDER = ("__init__", "index", "mod")


class Import(NamedTuple):
    name: str  # as the importing file knows it; `*` if the import brings in any name, or none
    origin: tuple[str, ...]  # the parts of the module's path, and then the name that it has there
    node: Node


def is_import(node: Node) -> bool:
    if node.type in ("lexical_declaration", "variable_declaration"):
        return all(_required_module(declarator) for declarator in members(node))
    return node.type in IMPORTS


def module_name(path: str) -> str:
    """What other files call this one when they import it."""
    folder, file = posixpath.split(path)
    stem = posixpath.splitext(file)[0]
    return posixpath.basename(folder) if stem in _NAMED_BY_FOLDER else stem


def imports_in(statement: Node, language: Language) -> Iterator[Import]:
    """For a statement that `is_import`."""
    readers = {"python": _python, "javascript": _javascript, "go": _go, "rust": _rust, "java": _java}
    for name, origin in readers[language](statement):
        yield Import(name, tuple(re.findall(r"[\w$*-]+", origin)), statement)


def _python(statement: Node) -> Iterator[tuple[str, str]]:
    module = field_text(statement, "module_name")
    names = statement.children_by_field_name("name")
    if not names:
        yield "*", module
    for imported in names:
        original = field_text(imported, "name") or text_of(imported)
        alias = field_text(imported, "alias")
        bound = original if alias else original.split(".")[0]  # `import a.b` binds only `a`
        yield alias or bound, f"{module}.{bound}"


def _javascript(statement: Node) -> Iterator[tuple[str, str]]:
    if statement.type == "import_statement":
        clauses = [(child, field(statement, "source")) for child in members(statement) if child.type == "import_clause"]
        if not clauses:
            yield "*", field_text(statement, "source")
    else:
        clauses = [(declarator.children[0], _required_module(declarator)) for declarator in members(statement)]
    for clause, source in clauses:
        module = string_value(source) if source else ""
        if module.endswith(SUFFIXES):
            module = posixpath.splitext(module)[0]
        pending = [clause]
        while pending:
            node = pending.pop()
            if node.type in ("import_specifier", "pair_pattern", "shorthand_property_identifier_pattern"):
                original = field_text(node, "name", "key") or text_of(node)
                yield field_text(node, "alias", "value") or original, f"{module}/{original}"
            elif node.type == "identifier":
                yield text_of(node), module
            else:
                pending.extend(members(node))


def _required_module(declarator: Node) -> Node | None:
    value = value_of(declarator) if declarator.type == "variable_declarator" else None
    if value is None or field_text(value, "function") != "require":
        return None
    return next(iter(arguments_of(value)), None)


def _go(statement: Node) -> Iterator[tuple[str, str]]:
    for spec in descendants(statement):
        if spec.type == "import_spec":
            path = re.sub(r"[/.]v\d+$", "", field_text(spec, "path").strip('"`'))
            name = field_text(spec, "name") or posixpath.basename(path)
            yield "*" if name in (".", "_") else name, path


def _rust(statement: Node) -> Iterator[tuple[str, str]]:
    pending = [("", field(statement, "argument", "name"))]
    while pending:
        prefix, node = pending.pop()
        if node is None:
            continue
        if node.type == "scoped_use_list":
            pending.append((f"{prefix}::{field_text(node, 'path')}", field(node, "list")))
        elif node.type == "use_list":
            pending.extend((prefix, child) for child in members(node))
        else:
            path = field_text(node, "path") if node.type == "use_as_clause" else text_of(node)
            origin = f"{prefix}::{path}".removesuffix("::self")
            yield field_text(node, "alias") or origin.split("::")[-1], origin


def _java(statement: Node) -> Iterator[tuple[str, str]]:
    origin = ".".join(text_of(child) for child in members(statement))
    yield origin.split(".")[-1], origin
