"""The parts of a change that alter what the code does, each of which can be undone alone."""

import io
from codecs import BOM_UTF8
from collections import defaultdict
from dataclasses import dataclass, field

from tree_sitter import Node

from stretto.syntax.hunks import Hunk, hunks_between
from stretto.syntax.imports import is_import
from stretto.syntax.nodes import field_text, shipped_children
from stretto.syntax.source import Source, SourceChange
from stretto.syntax.tokens import tokens_of

_DEPTH = {"(": 1, "[": 1, "{": 1, "${": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True)
class Part:
    """One hunk of a changed file, or several that only make sense together."""

    line: int  # where it begins in the new file; for a deletion, the line that follows it
    lines: tuple[int, ...]  # its lines of code in the new file
    _new_lines: list[bytes] = field(repr=False, compare=False)  # of the whole file, shared among its parts
    _replaced: range = field(repr=False)
    _old_text: bytes = field(repr=False)

    @property
    def undone(self) -> bytes:
        """The whole new file, with only this part as it was before."""
        head = b"".join(self._new_lines[: self._replaced.start])
        tail = b"".join(self._new_lines[self._replaced.stop :])
        pieces = [piece for piece in (head, self._old_text, tail) if piece]
        ended = [piece if piece.endswith(b"\n") else piece + b"\n" for piece in pieces[:-1]]
        return b"".join(ended + pieces[-1:])


class _Version:
    """One side of a change, line by line."""

    def __init__(self, source: Source, is_parsed: bool) -> None:
        self.lines = io.BytesIO(source.content).readlines()
        self.bare_lines = [line.removeprefix(BOM_UTF8).rstrip(b"\r\n") for line in self.lines]
        self.code: dict[int, list[str]] = defaultdict(list)  # by the line's index
        if is_parsed and source.language:
            for token in tokens_of([source.root], source.language, _children_that_run):
                self.code[token.line - 1].append(token.text)
        else:
            self.code.update((index, [repr(line)]) for index, line in enumerate(self.bare_lines))

    def code_in(self, indexes: range) -> list[str]:
        return [text for index in indexes for text in self.code.get(index, ())]

    def depth_of(self, indexes: range) -> int:
        return sum(_DEPTH.get(text, 0) for text in self.code_in(indexes))


def parts_of(change: SourceChange) -> list[Part]:
    """Leaves out hunks of only comments, docstrings, layout, imports, type annotations or Rust's inline tests."""
    is_parsed = bool(change.before.language and change.after.language)
    before = _Version(change.before, is_parsed)
    after = _Version(change.after, is_parsed)
    parts = []
    for old, new in _whole_hunks(before, after):
        if before.code_in(old) != after.code_in(new):
            lines = tuple(index + 1 for index in new if index in after.code)
            old_text = b"".join(before.lines[old.start : old.stop])
            parts.append(Part(lines[0] if lines else new.start + 1, lines, after.lines, new, old_text))
    return parts


def _whole_hunks(before: _Version, after: _Version) -> list[Hunk]:
    """Joins hunks that could not be undone apart: one opens a bracket, or only blank lines lie between them."""
    hunks: list[Hunk] = []
    open_brackets = 0
    for hunk in hunks_between(before.bare_lines, after.bare_lines):
        if hunks and (open_brackets or not b"".join(after.lines[hunks[-1].after.stop : hunk.after.start]).strip()):
            first = hunks.pop()
            hunks.append(Hunk(range(first.before.start, hunk.before.stop), range(first.after.start, hunk.after.stop)))
        else:
            hunks.append(hunk)
        open_brackets += after.depth_of(hunk.after) - before.depth_of(hunk.before)
    return hunks


def _children_that_run(node: Node) -> list[Node]:
    return [child for child in shipped_children(node) if not is_import(child) and not _is_for_type_checkers(child)]


def _is_for_type_checkers(node: Node) -> bool:
    return node.type == "if_statement" and field_text(node, "condition").endswith("TYPE_CHECKING")
