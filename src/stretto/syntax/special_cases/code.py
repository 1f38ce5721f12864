"""What the five languages have in common: functions, calls, collections and names that stand for a value."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from stretto.syntax.source import Source, text_of

MAX_NESTING = 150  # of the syntax tree; a chain of `else if` takes two levels for each

FUNCTIONS = {
    "function_definition",
    "lambda",
    "function_declaration",
    "function_expression",
    "generator_function_declaration",
    "arrow_function",
    "method_definition",
    "method_declaration",
    "func_literal",
    "function_item",
    "closure_expression",
}
CALLS = {"call", "call_expression", "new_expression"}
BLOCKS = {"block", "statement_block", "statement_list", "module", "program", "source_file"}
PAIRS = {"pair", "keyed_element", "field_initializer", "keyword_argument"}
SEQUENCES = {"list", "tuple", "set", "array", "array_expression", "tuple_expression", "literal_value", "token_tree"}
COLLECTIONS = SEQUENCES | {"dictionary", "object", "field_initializer_list"}
# For each node that gives a name a value, the fields that hold the two.
BINDINGS = {
    "assignment": ("left", "right"),
    "assignment_expression": ("left", "right"),
    "assignment_statement": ("left", "right"),
    "short_var_declaration": ("left", "right"),
    "variable_declarator": ("name", "value"),
    "public_field_definition": ("name", "value"),
    "field_definition": ("property", "value"),
    "const_spec": ("name", "value"),
    "var_spec": ("name", "value"),
    "const_item": ("name", "value"),
    "static_item": ("name", "value"),
    "let_declaration": ("pattern", "value"),
}
_WRAPPERS = {
    "parenthesized_expression",
    "expression_list",
    "literal_element",
    "expression_statement",
    "reference_expression",
    "as_expression",
    "satisfies_expression",
    "type_cast_expression",
    "case_pattern",
    "match_pattern",
}
_RUST_MACRO = re.compile(rb"\bvec!(?=\[)|(?<=\w)!(?=\()")
_RUST_TEST = re.compile(r"#\[\s*(cfg\(\s*(all\(\s*)?test\b|(\w+::)*(test|rstest|test_case)\b)")
_SET_UP = re.compile(r"(?i)(async)?set_?up(_?(class|method|test|suite))?|before(Each|All)?")
_LAST_NAME = re.compile(r"(\w+)\W*$")
_NAME = re.compile(r"[A-Za-z_$][\w$]*")


@dataclass(frozen=True)
class Function:
    node: Node
    name: str
    parameters: frozenset[str]


@dataclass(frozen=True)
class Code:
    """A parsed file, or the part of it that is not tests."""

    source: Source
    with_inline_tests: bool = True

    @cached_property
    def root(self) -> Node:
        if self.source.path.endswith(".json"):
            return Source("table.js", self.source.content).root
        if self.source.language != "rust":
            return self.source.root
        # The grammar leaves a macro's arguments unparsed. Without the `!` they are those of a call, in the same place.
        content = _RUST_MACRO.sub(lambda found: b" " * len(found[0]), self.source.content)
        return Source(self.source.path, content).root

    @cached_property
    def inline_tests(self) -> list[Node]:
        """Rust's items that only a test build has."""
        if self.source.language != "rust":
            return []
        items = []
        pending = [self.root]
        while pending:
            marked = False
            for child in parts(pending.pop()):
                if child.type == "attribute_item":
                    marked = marked or bool(_RUST_TEST.match(text_of(child)))
                    continue
                if marked:
                    items.append(child)
                elif child.type in ("mod_item", "impl_item", "declaration_list"):
                    pending.append(child)
                marked = False
        return items

    @cached_property
    def nodes(self) -> list[tuple[Node, Function | None]]:
        """Each named node in the order of the text, with the innermost named function around it."""
        skipped = set() if self.with_inline_tests else set(self.inline_tests)
        found = []
        pending: list[tuple[Node, Function | None, int]] = [(self.root, None, 0)]
        while pending:
            node, function, depth = pending.pop()
            if node in skipped or depth > MAX_NESTING:
                continue
            if node.type in FUNCTIONS:
                function = _function(node, function)
            found.append((node, function))
            pending.extend((child, function, depth + 1) for child in reversed(node.named_children))
        return found

    @cached_property
    def function_names(self) -> frozenset[str]:
        return frozenset(function.name for _, function in self.nodes if function and function.name)

    def value_of(self, name: Node) -> Node | None:
        """What was last given to the name before this use of it, or else is first given to it afterwards."""
        given = self._bindings.get(last_name(name))
        if not given:
            return None
        index = bisect_left(given, name.start_byte, key=lambda binding: binding[0].end_byte)
        for value, function in (given[max(index - 1, 0)], given[0], given[-1]):
            if function is None or contains(function.node, name):
                return value
        return None

    @cached_property
    def _bindings(self) -> dict[str, list[tuple[Node, Function | None]]]:
        bindings: dict[str, list[tuple[Node, Function | None]]] = {}
        for node, function in self.nodes:
            for name, value in bound(node):
                scope = None if self.with_inline_tests and set_up_around(node) else function
                bindings.setdefault(last_name(name), []).append((value, scope))
        return bindings


def bound(node: Node) -> list[tuple[Node, Node]]:
    """The names that a node gives a value, each with its value."""
    if node.type not in BINDINGS:
        return []
    name, value = (node.child_by_field_name(field) for field in BINDINGS[node.type])
    if name is None or value is None:
        return []
    if name.named_child_count == value.named_child_count and name.type.endswith(("_list", "_pattern")):
        return list(zip(name.named_children, value.named_children, strict=True))
    return [] if name.type.startswith(("subscript", "index")) else [(name, value)]


def set_up_around(node: Node) -> Node | None:
    """The function that holds the node, if a runner calls it before the tests, which then share its names."""
    function = next((outer for outer in ancestors(node, 6) if outer.type in FUNCTIONS), None)
    if function is None:
        return None
    names = [callee(outer) for outer in ancestors(function, 2) if outer.type in CALLS]
    if name := function.child_by_field_name("name"):
        names.append(text_of(name))
    return function if any(map(_SET_UP.fullmatch, names)) else None


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra]


def statements(body: Node) -> list[Node]:
    """Those of a block, or the one that stands in place of a block."""
    inner = parts(body) if body.type in BLOCKS else [body]
    return parts(inner[0]) if inner and inner[0].type == "statement_list" else inner


def unwrapped(node: Node) -> Node:
    """Without brackets, casts and the like."""
    while True:
        inner = parts(node) if node.type in _WRAPPERS else []
        if node.type == "composite_literal":
            node = node.named_children[-1]
        elif len(inner) == 1 or (inner and node.type.endswith("_expression")):
            node = inner[0]
        else:
            return node


def callee(call: Node) -> str:
    """The last part of the name that is called."""
    target = call.child_by_field_name("function") or call.child_by_field_name("constructor")
    return last_name(target) if target else ""


def receiver(call: Node) -> Node | None:
    """What stands before the dot in a method's call."""
    target = call.child_by_field_name("function")
    return target.named_children[0] if target and target.named_child_count > 1 else None


def arguments(call: Node) -> list[Node]:
    listed = call.child_by_field_name("arguments")
    return parts(listed) if listed else []


def last_name(node: Node) -> str:
    while node.named_child_count:
        node = node.named_children[0 if node.type == "generic_function" else -1]
    found = _LAST_NAME.search(text_of(node)[-100:])
    return found[1] if found else ""


def names_in(node: Node) -> set[str]:
    return {text_of(each) for each in beneath(node) if each.type.endswith(("identifier", "identifier_pattern"))}


def beneath(node: Node, limit: int = 400) -> Iterator[Node]:
    """The node and the first named nodes in it. The limit keeps nested code from costing its size many times over."""
    pending = [node]
    while pending and limit:
        limit -= 1
        current = pending.pop()
        yield current
        pending.extend(reversed(current.named_children[:limit]))


def ancestors(node: Node, limit: int = 30) -> Iterator[Node]:
    """The nearest first."""
    for _ in range(limit):
        parent = node.parent
        if parent is None:
            return
        yield parent
        node = parent


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def _function(node: Node, outer: Function | None) -> Function:
    listed = node.child_by_field_name("parameters") or node.child_by_field_name("parameter")
    parameters: set[str] = set()
    for parameter in (parts(listed) or [listed]) if listed else []:
        if parameter.type == "parameter_declaration":  # Go writes no colon before the type
            parameters.update(map(text_of, parameter.children_by_field_name("name")))
        else:
            parameters.update(_NAME.findall(re.split(r"[:=]", text_of(parameter))[0]))
    parameters -= {"self", "cls", "mut"}
    name = node.child_by_field_name("name")
    if name is None and node.parent and (node.parent.type in BINDINGS or node.parent.type == "pair"):
        name = node.parent.named_children[0]
    if name is None and outer:
        return Function(outer.node, outer.name, outer.parameters | parameters)
    return Function(node, last_name(name) if name else "", frozenset(parameters))
