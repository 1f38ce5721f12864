"""The tests that a file defines, and which of them a runner's report means."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tree_sitter import Node

from stretto.syntax.assertions import assertions_in, rows_in, tables_named_in
from stretto.syntax.nodes import FUNCTIONS, field
from stretto.syntax.outline import Case, Helper, Outline
from stretto.syntax.source import Source, line_of, text_of
from stretto.syntax.support import Support

_PLACEHOLDER = re.compile(r"%[sdifjoOp#$]|\$\{[^}]*\}|\$[\w.#]+")


@dataclass(frozen=True)
class Definition:
    """A test as it is written."""

    path: str
    name: tuple[str, ...]  # the classes, suites or modules that it lies in, and then its own name
    line: int
    text: str  # with its decorators or attributes
    assertions: tuple[str, ...]  # the text of each, and of each row of its tables
    uses: frozenset[str]  # the names that it mentions, and those that its file's helpers do which it depends on


class Definer:
    """Makes definitions of one file's tests."""

    def __init__(self, outline: Outline) -> None:
        self._support = Support([outline])
        self._rows: dict[Helper, list[Node]] = {}
        self._checking_helpers = {
            name for helper in outline.helpers if _is_checking_function(helper) for name in helper.names
        }
        self._outline = outline
        self._table_names: dict[tuple[str, ...], set[str]] = {}  # by scope

    def rows_of(self, helper: Helper) -> list[Node]:
        """Those of a table that the tests in the helper's scope run through."""
        if helper not in self._rows:
            self._rows[helper] = list(rows_in(helper.nodes, self._tables_in(helper.scope)))
        return self._rows[helper]

    def _tables_in(self, scope: tuple[str, ...]) -> set[str]:
        if scope not in self._table_names:
            helpers = self._outline.helpers
            names = {name for helper in helpers if helper.scope == scope and not helper.origin for name in helper.names}
            pieces = [piece for piece in (*self._outline.cases, *helpers) if piece.scope[: len(scope)] == scope]
            nodes = [node for piece in pieces if not names.isdisjoint(piece.mentions) for node in piece.nodes]
            self._table_names[scope] = tables_named_in(nodes) & names
        return self._table_names[scope]

    def define(self, case: Case) -> Definition:
        helpers = self._support.of(case)
        checks = [*assertions_in(case.nodes, self._checking_helpers), *case.output_comments]
        checks.extend(rows_in(case.nodes, tables_named_in(case.nodes)))
        uses = set(case.mentions)
        for helper in helpers:
            uses.update(helper.origin[-1:] or helper.mentions)
            checks.extend(self.rows_of(helper))
        assertions = tuple(text_of(node).replace("\r\n", "\n") for node in checks)
        own_nodes = case.nodes[-1:] if case.language == "javascript" else case.nodes  # not the head of a loop
        content = case.source.content[own_nodes[0].start_byte : own_nodes[-1].end_byte]
        text = content.decode(errors="replace").replace("\r\n", "\n")
        name = (*case.scope, case.name)
        return Definition(case.source.path, name, line_of(own_nodes[0]), text, assertions, frozenset(uses))


def definitions_in(source: Source) -> list[Definition]:
    outline = Outline(source)
    definer = Definer(outline)
    return [definer.define(case) for case in outline.cases]


def _is_checking_function(helper: Helper) -> bool:
    if helper.is_implicit or helper.origin:
        return False
    statement = helper.nodes[-1]
    is_function = (field(statement, "definition") or statement).type in FUNCTIONS
    is_callable = is_function or statement.type in ("lexical_declaration", "macro_definition")
    return is_callable and (any(assertions_in(helper.nodes)) or "assert_eq" in helper.mentions)


class DefinitionIndex:
    """Finds the definition of a test by the name that a runner reports."""

    def __init__(self, definitions: Iterable[Definition]) -> None:
        self._by_name: dict[str, list[Definition]] = defaultdict(list)
        self._templates: list[Definition] = []
        for definition in definitions:
            self._by_name[definition.name[-1].split("::")[-1]].append(definition)
            if _PLACEHOLDER.search(definition.name[-1]):
                self._templates.append(definition)

    def find(self, reported: str) -> Definition | None:
        """None if no test fits, or if tests of several files fit equally well."""
        for parts in _readings(reported):
            candidates = self._by_name.get(parts[-1], [])
            fitting = [definition for definition in candidates if _lies_in(definition, parts)]
            fitting = fitting or [
                definition
                for definition in self._templates
                if _lies_in(definition, parts) and _fits_title(definition.name[-1], parts[-1])
            ]
            if fitting:
                best = max(_score(definition, parts) for definition in fitting)
                winners = [definition for definition in fitting if _score(definition, parts) == best]
                return winners[0] if len({definition.path for definition in winners}) == 1 else None
        return None


def _readings(reported: str) -> list[list[str]]:
    """As it stands, without its parameters, and then as a subtest of each of its parts in turn."""
    parts = re.split(r"[\[(]", reported.replace("\\", "/"), maxsplit=1)[0].split("::")
    without_parameters = reported[: reported.find("[", reported.find("::"))].split("::")
    whole = reported.split("::")
    readings = [whole, without_parameters if reported.endswith("]") else whole, parts]
    readings.append([*parts[:-1], parts[-1].split("/")[0]])
    readings.append([*parts[:-1], parts[-1].split("/")[-1]])
    readings.extend(whole[:length] for length in range(len(whole) - 1, 0, -1))
    return readings


def _lies_in(definition: Definition, parts: list[str]) -> bool:
    """False only if the report gives a place, and it is another one."""
    path = f"/{definition.path}"
    place = parts[0].removeprefix("./")
    if len(parts) == 1:
        return True
    if path.endswith(".go"):
        return _shared_tail(posixpath.dirname(definition.path), place) > 0 or path.count("/") <= 2
    if path.endswith(".java"):
        return re.split(r"[.$]", place)[-1] in definition.name or len(definition.name) == 1
    if place.endswith(".rs"):
        return _lies_in_crate(definition, place, parts[1:-1])
    if re.search(r"\.(py|[cm]?[jt]sx?)$", place):
        return path.endswith(f"/{place}")
    return True


def _lies_in_crate(definition: Definition, crate_root: str, modules: list[str]) -> bool:
    """The outer modules may be files beside the crate's root, and the inner ones are written in the test's file."""
    scope = list(definition.name[:-1])
    outer = modules[: len(modules) - len(scope)]
    if [*outer, *scope] != modules:
        return False
    stem = posixpath.join(posixpath.dirname(crate_root), *outer)
    files = (f"/{stem}.rs", f"/{stem}/mod.rs") if outer else (f"/{crate_root}",)
    return f"/{definition.path}".endswith(files)


def _score(definition: Definition, parts: list[str]) -> tuple[int, int, int, int]:
    """How much of its scope and its path the report names, and how much of its title is fixed text."""
    scope = definition.name[:-1]
    words = {word for part in parts[:-1] for word in (part, *re.split(r"[./$]", part))}
    named = sum(title in words or any(_fits_title(title, part) for part in parts[:-1]) for title in scope)
    place = re.split(r"[./]", definition.path)
    in_path = sum(word in words for word in place[:-1])
    return named, in_path, -len(place) - len(scope), len(_PLACEHOLDER.sub("", definition.name[-1]))


def _shared_tail(folder: str, package: str) -> int:
    return len(posixpath.commonprefix([folder.split("/")[::-1], package.split("/")[::-1]]))


def _fits_title(template: str, title: str) -> bool:
    first, *others = _PLACEHOLDER.split(template.replace("%%", "%"))
    if not others:
        return title == first
    position = len(first)
    for piece in others[:-1]:
        position = title.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return title.startswith(first) and title[position:].endswith(others[-1])
