"""Whether new code is old code with nothing but renames and harmless additions."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum

from tree_sitter import Node

from stretto.syntax.code_names import CodeNames
from stretto.syntax.outline import Piece
from stretto.syntax.source import descendants
from stretto.syntax.tokens import END_OF_BLOCK, Token

# No rename in the code can stand for a change of how a test asserts.
_ASSERTION_WORD = re.compile(r"assert.*|to(Be|Equal|StrictEqual|Match|Throw|Have|Contain).*|not|raises")
_ASSERTION_OWNERS = frozenset({"assert", "require", "t", "should", "to", "pytest"})
_TAKES_IMPORT_PATH = frozenset({"patch", "mock", "doMock", "require", "import", "setattr", "import_module"})
_CLOSERS = frozenset({END_OF_BLOCK, "}", ")"})


class Difference(IntEnum):
    """From the least to the most."""

    SAME = 0
    RENAMED = 1
    EXTENDED = 2
    CHANGED = 3


def difference_between(
    before: Piece, after: Piece, code: CodeNames, addable: Iterable[tuple[Node, bool]] = ()
) -> Difference:
    """`addable` are the nodes of `after` that may be new, each with whether it may only come last."""
    old = before.tokens
    new = after.tokens
    if before.code == after.code:
        return Difference.SAME
    spare = len(new) - len(old)
    if spare < 0:
        return Difference.CHANGED
    skips = _skips(new, addable) if spare else {}
    body_end = len(old)
    while body_end and old[body_end - 1].text in _CLOSERS:
        body_end -= 1
    pending = [(0, 0)]
    seen = set()
    while pending:
        old_index, new_index = state = pending.pop()
        if state in seen or new_index - old_index > spare:
            continue
        seen.add(state)
        if state == (len(old), len(new)):
            return Difference.EXTENDED if spare else Difference.RENAMED
        for end, only_last in skips.get(new_index, ()):
            if not only_last or old_index >= body_end:
                pending.append((old_index, end))
        if old_index < len(old) and _stands_for(new[new_index], before, old_index, code):
            pending.append((old_index + 1, new_index + 1))
    return Difference.CHANGED


def is_renamed_path(old: Iterable[str], new: Iterable[str], code: CodeNames) -> bool:
    """Whether the parts of two paths are the same, from their ends, apart from renames."""
    pairs = zip([*old][::-1], [*new][::-1], strict=False)
    return all(pair[0] == pair[1] or pair in code.renamed for pair in pairs)


def _stands_for(token: Token, before: Piece, index: int, code: CodeNames) -> bool:
    old = before.tokens[index]
    if old.text == token.text:
        return True
    context = before.code[max(index - 2, 0) : index]
    if old.text.startswith('"') and context and context[0] in _TAKES_IMPORT_PATH:
        old_parts = re.split(r'[./"]', old.text)
        new_parts = re.split(r'[./"]', token.text)
        return len(old_parts) == len(new_parts) and is_renamed_path(old_parts, new_parts, code)
    # A name that the old code had already would make two of its things one.
    if (old.text, token.text) not in code.renamed or token.text in before.mentions:
        return False
    is_asserting_member = len(context) == 2 and context[0] in _ASSERTION_OWNERS and context[1] == "."
    return not is_asserting_member and not _ASSERTION_WORD.fullmatch(old.text)


def _skips(tokens: list[Token], addable: Iterable[tuple[Node, bool]]) -> dict[int, list[tuple[int, bool]]]:
    """For each index where an addition may begin, where it ends. A row takes the comma on either side with it."""
    offsets = [token.offset for token in tokens]
    skips = defaultdict(list)
    for node, only_last in addable:
        start = bisect_left(offsets, node.start_byte)
        end = bisect_left(offsets, node.end_byte)
        # The ends of the Python blocks round the node have the offset of its last token.
        unclosed = sum(token.text == END_OF_BLOCK for token in tokens[start:end]) - _count_python_blocks(node)
        end -= max(unclosed, 0)
        skips[start].append((end, only_last))
        if end < len(tokens) and tokens[end].text == ",":
            skips[start].append((end + 1, only_last))
        if start and tokens[start - 1].text == ",":
            skips[start - 1].append((end, only_last))
    return skips


def _count_python_blocks(node: Node) -> int:
    return sum(descendant.type == "block" for descendant in descendants(node))
