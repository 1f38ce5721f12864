"""A source file and its syntax tree, in the languages that Stretto can parse."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Literal

import tree_sitter
from tree_sitter import Node

Language = Literal["python", "javascript", "go", "rust", "java"]  # TypeScript's nodes are JavaScript's, and some more

MAX_SOURCE_BYTES = 2 * 2**20  # a larger file is generated, and is not parsed

_JAVASCRIPT = "tree_sitter_javascript:language"
_TYPESCRIPT = "tree_sitter_typescript:language_typescript"
_GRAMMARS: dict[str, tuple[Language, str]] = {
    ".py": ("python", "tree_sitter_python:language"),
    ".js": ("javascript", _JAVASCRIPT),
    ".jsx": ("javascript", _JAVASCRIPT),
    ".mjs": ("javascript", _JAVASCRIPT),
    ".cjs": ("javascript", _JAVASCRIPT),
    ".ts": ("javascript", _TYPESCRIPT),
    ".mts": ("javascript", _TYPESCRIPT),
    ".cts": ("javascript", _TYPESCRIPT),
    ".tsx": ("javascript", "tree_sitter_typescript:language_tsx"),
    ".go": ("go", "tree_sitter_go:language"),
    ".rs": ("rust", "tree_sitter_rust:language"),
    ".java": ("java", "tree_sitter_java:language"),
}
SUFFIXES = tuple(_GRAMMARS)


@dataclass(frozen=True)
class Source:
    """One version of a file. One that does not exist is empty."""

    path: str  # from the repository's root
    content: bytes

    @property
    def language(self) -> Language | None:
        """None for a file that is not parsed."""
        known = _GRAMMARS.get(posixpath.splitext(self.path)[1])
        return known[0] if known and len(self.content) <= MAX_SOURCE_BYTES else None

    @cached_property
    def root(self) -> Node:
        """Only for a file that has a `language`. What does not parse becomes a node of the type `ERROR`."""
        _, grammar = _GRAMMARS[posixpath.splitext(self.path)[1]]
        return tree_sitter.Parser(_load(grammar)).parse(self.content).root_node


@dataclass(frozen=True)
class SourceChange:
    """A file before and after the work."""

    before: Source
    after: Source


def descendants(node: Node) -> Iterator[Node]:
    """The node and all beneath it, in the order of the text. Deep nesting costs no recursion."""
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(reversed(current.children))


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def line_of(node: Node) -> int:
    """Counted from 1."""
    return node.start_point.row + 1


@cache
def _load(grammar: str) -> tree_sitter.Language:
    return tree_sitter.Language(resolve_name(grammar)())
