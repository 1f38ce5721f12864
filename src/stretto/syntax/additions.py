"""Which statements could have been added to a test without affecting what its old assertions see."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stretto.syntax.assertions import is_assertion
from stretto.syntax.nodes import (
    BINDINGS,
    BLOCKS,
    CALLS,
    FUNCTIONS,
    LOOPS,
    NAMED_FUNCTIONS,
    ancestors,
    chain_of,
    field,
    field_text,
    identifiers_in,
    members,
    outside_functions,
    target_of,
)
from stretto.syntax.outline import Piece
from stretto.syntax.source import descendants, text_of

_LEAVES = frozenset(
    {
        "break_expression",
        "break_statement",
        "continue_expression",
        "continue_statement",
        "goto_statement",
        "return_expression",
        "return_statement",
        "yield",
    }
)
_SKIPS_OR_PATCHES = re.compile(
    r"""\w*[Ss]kip(Test|Now|f|If|if|Unless)? | xfail | todo | assum\w+ | _?exit | Exit | Goexit | abort | done | recover
    | (monkey)?patch | mocker | (do)?[Mm]ock\w* | spyOn | stub\w* | useFakeTimers | (set|del)attr | defineProperty
    | globals | exec | eval""",
    re.VERBOSE,
)
_CHANGES_ITS_OBJECT = re.compile(
    r"(append|add|assign|clear|delete|discard|extend|insert|next|pop|push|put|remove|reset|reverse|set|shift|sort"
    r"|splice|update|write)(?![a-z])",
    re.IGNORECASE,
)
_REBINDS = frozenset(
    {
        "as_pattern_target",
        "dec_statement",
        "delete_statement",
        "import_from_statement",
        "import_statement",
        "inc_statement",
        "update_expression",
    }
)
_SWALLOWS_ERRORS = frozenset({"try_statement", "try_with_resources_statement"})


def skips_or_patches(names: set[str]) -> bool:
    return any(_SKIPS_OR_PATCHES.fullmatch(name) for name in names)


def harmless_statements(test: Piece, old_names: set[str]) -> Iterator[tuple[Node, bool]]:
    """Each with whether it is harmless only at the very end, since it acts on what the old test had.

    None comes first in the test, or lies where an error is expected or caught.
    """
    pending = list(test.nodes)
    is_body = True
    while pending:
        node = pending.pop()
        if is_assertion(node) or node.type in _SWALLOWS_ERRORS:
            continue
        if node.type in BLOCKS:
            statements = members(node)
            for statement in statements[1:] if is_body else statements:
                if not _is_never_harmless(statement, old_names):
                    acts = _acts_on(statement, old_names)
                    if not (acts and any(outer.type in LOOPS for outer in ancestors(statement))):
                        yield statement, acts
            is_body = False
        pending.extend(members(node))


def _is_never_harmless(statement: Node, old_names: set[str]) -> bool:
    if any(node.type in _LEAVES for node in outside_functions(statement)):
        return True
    if skips_or_patches(identifiers_in(statement)) or statement.type == "defer_statement":
        return True
    # These take effect from the top of their block, wherever they stand.
    if statement.type in NAMED_FUNCTIONS or statement.type in ("macro_definition", "struct_item"):
        return field_text(statement, "name") in old_names
    return statement.type == "use_declaration" and not old_names.isdisjoint(identifiers_in(statement))


def _acts_on(statement: Node, old_names: set[str]) -> bool:
    for node in descendants(statement):
        if node.type in BINDINGS:
            target = target_of(node)
        elif node.type in _REBINDS:
            target = node
        elif node.type in FUNCTIONS or node.type == "class_definition":
            target = field(node, "name")
        elif node.type in LOOPS:
            target = field(node, "left", "pattern")
        else:
            target = None
        if target and not old_names.isdisjoint(identifiers_in(target) - {"_", "err"}):
            return True
        if node.type in CALLS and _call_acts_on(node, old_names):
            return True
    return False


def _call_acts_on(call: Node, old_names: set[str]) -> bool:
    """A call whose result is not used is there for its effects. So is one with a name such as `append`."""
    chain = chain_of(call)
    if not chain or is_assertion(call) or chain[:2] in (["t", "Run"], ["t", "Log"], ["t", "Logf"]):
        return False
    holder = next(outer for outer in ancestors(call) if not outer.type.startswith(("await", "try_expression")))
    if len(chain) > 1 and chain[0] not in old_names and not text_of(call).startswith(("os.", "sys.", "process.")):
        return holder.type == "expression_statement" and not old_names.isdisjoint(identifiers_in(call) - set(chain))
    return holder.type == "expression_statement" or (len(chain) > 1 and bool(_CHANGES_ITS_OBJECT.match(chain[-1])))
