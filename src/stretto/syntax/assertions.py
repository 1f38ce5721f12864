"""A test's assertions, and the rows of the tables that drive it."""

import re
from collections.abc import Collection, Iterable, Iterator

from tree_sitter import Node

from stretto.syntax.nodes import (
    BINDINGS,
    CALLS,
    FUNCTIONS,
    arguments_of,
    callee_of,
    chain_of,
    enclosing,
    field,
    field_text,
    members,
    target_of,
    value_of,
)
from stretto.syntax.source import descendants, text_of

_ASSERTING_CALL = re.compile(
    r"""
    (^|\.)(_*(debug_|prop_)?assert\w* | expect(Type\w*)?(?=\.|$)(?<=^expect) | should)(\.|$)
    | ^(require|chai|Assertions|Assert)\. | ^(self\.|pytest\.)?(fail\w*|raises|warns|deprecated_call|verify\w*)$
    | ^(t|b|tb|tt)\.(Error|Fatal|Fail)\w*$
    | ^t\.(is|not|true|false|truthy|falsy|like|ok|notOk|same|match|regex|snapshot|\w*[Ee]qual|\w*[Tt]hrows\w*)$
    | ^(ok|equal|strictEqual|deepEqual|deepStrictEqual|throws|rejects)$
    """,
    re.VERBOSE,
)
_LISTS = frozenset(
    {"array", "array_expression", "array_initializer", "element_value_array_initializer", "list", "tuple"}
)
_TAKES_TABLE = frozenset({"parametrize", "each", "for", "expand"})
_LOOPS_OVER_ITEMS = frozenset({"enhanced_for_statement", "for_expression", "for_in_statement", "for_statement"})


def is_assertion(node: Node, checking_helpers: Collection[str] = ()) -> bool:
    """Go has no assertions, so there a branch that fails the test counts as one."""
    if node.type == "assert_statement":
        return True
    if node.type in CALLS:
        chain = chain_of(node)
        return bool(chain) and (chain[-1] in checking_helpers or bool(_ASSERTING_CALL.search(".".join(chain))))
    if node.type == "with_statement":
        return any(is_assertion(call) for call in descendants(members(node)[0]) if call.type in CALLS)
    if node.type == "if_statement":
        calls = [child for line in members(field(node, "consequence")) for child in line.children[:1]]
        return any(re.search(r"\.(Error|Fatal|Fail)\w*$", callee_of(call)) for call in calls if call.type in CALLS)
    return node.type == "attribute_item" and "should_panic" in text_of(node)


def assertions_in(nodes: Iterable[Node], checking_helpers: Collection[str] = ()) -> Iterator[Node]:
    pending = [*nodes][::-1]
    while pending:
        node = pending.pop()
        if is_assertion(node, checking_helpers):
            yield node
        else:
            pending.extend(reversed(node.named_children))


def tables_named_in(nodes: Iterable[Node]) -> set[str]:
    """The variables that are run through as tables of cases, and used in no other way."""
    as_table = set()
    otherwise = set()
    for root in nodes:
        for node in descendants(root):
            if node.type != "identifier" or _is_declared(node):
                continue
            is_indexed = node.parent is not None and node.parent.type == "index_expression"
            if _drives_cases(node):
                as_table.add(text_of(node))
            elif not is_indexed:
                otherwise.add(text_of(node))
    return as_table - otherwise


def rows_in(nodes: Iterable[Node], table_names: Collection[str]) -> Iterator[Node]:
    for root in nodes:
        for node in descendants(root):
            if node.type == "attribute_item" and re.match(r"#\[(test_)?case\b", text_of(node)):
                yield node
            elif node.type in _LISTS or node.type == "composite_literal":
                if _drives_cases(node) or _variable_holding(node) in table_names:
                    yield from members(field(node, "body") or node)
            elif node.type == "method_invocation" and callee_of(node) in ("arguments", "Arguments.of"):
                yield _statement_adding(node) or node


def _statement_adding(row: Node) -> Node | None:
    """JUnit's rows may be put in a list one by one."""
    call = enclosing(row, CALLS)
    statement = call.parent if call and field_text(call, "name") == "add" else None
    return statement if statement and statement.type == "expression_statement" else None


def _is_declared(name: Node) -> bool:
    holder = name.parent
    if holder is not None and holder.type == "expression_list":
        return holder.parent is not None and holder.parent.type in BINDINGS and target_of(holder.parent) == holder
    return holder is not None and holder.type in BINDINGS and target_of(holder) == name


def _variable_holding(table: Node) -> str | None:
    binding = enclosing(table, BINDINGS)
    value = value_of(binding) if binding else None
    if binding is None or value is None or table not in (value, *value.named_children[:1], *value.named_children[-1:]):
        return None
    target = target_of(binding)
    is_whole_value = value == table or value.type in ("as_expression", "reference_expression")
    return text_of(target) if target and is_whole_value else None


def _drives_cases(table: Node) -> bool:
    """Whether each of its items is a case of its own, so that another item cannot affect the others."""
    holder = table.parent
    while holder is not None and holder.type in ("reference_expression", "range_clause", "as_expression"):
        table = holder
        holder = holder.parent
    if holder is None:
        return False
    if holder.type in _LOOPS_OVER_ITEMS:
        is_iterated = table.type == "range_clause" or field(holder, "right", "value") == table
        return is_iterated and _checks_something(field(holder, "body"))
    if holder.type in ("member_expression", "field_expression", "attribute"):
        return _is_iterated_by_method(holder)
    if annotation := enclosing(table, ("annotation",)):
        return field_text(annotation, "name").endswith("Source")
    call = holder.parent
    if call is None or call.type not in CALLS or _TAKES_TABLE.isdisjoint(chain_of(call)[-1:]):
        return False
    return table in arguments_of(call)[1:] if chain_of(call)[-1] == "parametrize" else True


def _is_iterated_by_method(member: Node) -> bool:
    call = member.parent
    method = field_text(member, "property", "field", "attribute")
    if call is None or call.type not in CALLS:
        return False
    if method == "forEach":
        return any(_checks_something(function) for function in arguments_of(call) if function.type in FUNCTIONS)
    return method in ("iter", "into_iter") and _drives_cases(call)


def _checks_something(body: Node | None) -> bool:
    """A loop that asserts nothing, and has no subtest or checking helper, only builds the test's input."""
    if body is None:
        return False
    return any(assertions_in([body])) or bool(re.search(r"\bt\.Run\(|\(t,|\b(it|test|check\w*)\(", text_of(body)))
