"""The places where code picks a result by particular values: conditions, match arms and the entries of tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Literal

from tree_sitter import Node

from stretto.syntax.source import line_of, text_of
from stretto.syntax.special_cases.code import (
    BINDINGS,
    BLOCKS,
    CALLS,
    COLLECTIONS,
    FUNCTIONS,
    SEQUENCES,
    Code,
    Function,
    ancestors,
    arguments,
    beneath,
    bound,
    callee,
    last_name,
    names_in,
    parts,
    receiver,
    statements,
    unwrapped,
)
from stretto.syntax.special_cases.values import MAX_VALUES, constant, literal, values_in

_CONDITIONALS = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"}
_ARMS = {"case_clause", "switch_case", "expression_case", "match_arm"}
_RETURNS = {"return_statement", "return_expression"}
_OPERATIONS = {"binary_expression", "boolean_operator", "comparison_operator"}
_EQUALITY_CALLS = {"eq", "equals", "Equal", "EqualFold", "DeepEqual", "isEqual", "isDeepStrictEqual", "isclose", "is"}
_MEMBER_CALLS = {"includes", "contains", "Contains", "has"}
_PART_CALLS = {"startswith", "endswith", "startsWith", "endsWith", "starts_with", "ends_with", "HasPrefix", "HasSuffix"}
_CODE = re.compile(r"(?i)status|code$|port$|errno|version")
_MAX_DEPTH = 12

# A `result` is returned whatever the arguments are equal to, and a `constant` by a function that ignores them.
Kind = Literal["condition", "entry", "row", "result", "constant"]


@dataclass(frozen=True)
class Key:
    """A value that something is tested for."""

    value: str
    how: Literal["equals", "part", "length"] = "equals"
    of_parameter: bool = False
    is_code: bool = False  # what is tested is called a status, a code or the like


Keys = tuple[Key, ...]


@dataclass(frozen=True)
class Branch:
    """When all of `keys` hold, the code gives `results`, which are empty if it computes something."""

    path: str
    line: int
    keys: Keys
    results: tuple[str, ...]
    function: str
    kind: Kind
    table: int  # the same for the entries of one table, and for the conditions of one function

    @property
    def signature(self) -> tuple[object, ...]:
        """What stays the same when code is moved or laid out anew."""
        name = "" if self.keys else self.function
        return name, frozenset(key.value for key in self.keys), self.results


def branches_in(code: Code) -> list[Branch]:
    found: list[Branch] = []
    for node, function in code.nodes:
        reader = _READERS.get(node.type)
        if reader:
            found += reader(_Reader(code, function), node)
    return found


@dataclass(frozen=True)
class _Reader:
    code: Code
    function: Function | None

    def conditional(self, node: Node) -> Iterator[Branch]:
        condition, consequence, alternative = _sides(node)
        if condition is None:
            return
        for negated, outcome in ((False, consequence), (True, alternative)):
            if alternatives := self._keys(condition, negated):
                yield from self._branches(node, alternatives, outcome)

    def arm(self, node: Node) -> Iterator[Branch]:
        inner = parts(node)
        if len(inner) > 1:
            outcome = inner[1] if node.type == "switch_case" else inner[-1]
            yield from self._branches(node, self._arm_keys(node), outcome)

    def returned(self, node: Node) -> Iterator[Branch]:
        for value in parts(node)[:1]:
            yield from self._result(value)

    def _result(self, value: Node) -> Iterator[Branch]:
        for keys in self._keys(value, negated=False):
            yield self._branch(value, keys, ("true",), "condition", value)
        if self.function and self.function.parameters:
            for outcome in _sides(value)[1:] if value.type in _CONDITIONALS else [value]:
                results = self._results(outcome) if outcome else ()
                if outcome and results and not self._is_limit(outcome, results):
                    yield self._branch(outcome, (), results, "result", self.function.node)

    def _is_limit(self, outcome: Node, results: tuple[str, ...]) -> bool:
        """Whether a result is also what its condition compares with, as in `if n > 250: return 250`."""
        conditions = (_sides(outer)[0] for outer in ancestors(outcome, 4) if outer.type in _CONDITIONALS)
        return any(condition and set(results) <= set(values_in(condition, self.code)) for condition in conditions)

    def whole_function(self, node: Node) -> Iterator[Branch]:
        body = node.child_by_field_name("body")
        if body is None or self.function is None or self.function.node != node:
            return
        last = (statements(body) or [body])[-1]
        if last == body or (self.code.source.language == "rust" and not text_of(last).endswith(";")):
            yield from self._result(unwrapped(last))
        if not self.function.parameters or body.descendant_count > 300:
            return
        used = {name for statement in statements(body) if not _discards(statement) for name in names_in(statement)}
        if not (self.function.parameters | {"arguments"}) & used:
            yield self._branch(last, (), tuple(values_in(body, self.code)), "constant", node)

    def collection(self, node: Node) -> Iterator[Branch]:
        for item in parts(node):
            inner = parts(item)
            if item.type in ("pair", "keyed_element") and len(inner) == 2:
                is_name = inner[0].type == "property_identifier"
                keys = [text_of(inner[0])] if is_name else constant(inner[0], self.code)
                if keys:
                    yield from self._entries(item, keys, inner[1], node)
            if (
                unwrapped(item).type in COLLECTIONS | {"struct_expression"}
                and len(row := constant(item, self.code)) > 1
            ):
                yield self._branch(item, tuple(map(Key, row[:-1])), (row[-1],), "row", node)

    def stored(self, node: Node) -> Iterator[Branch]:
        """An entry that is put into a table by `table[key] = value` or by a call."""
        if node.type in CALLS:
            sides = arguments(node) if callee(node) in ("set", "insert", "Store", "setdefault") else []
        else:
            target = unwrapped(node.named_children[0])
            sides = [*parts(target)[1:], node.named_children[-1]] if target.type.startswith(("subs", "index")) else []
        keys = [value for side in sides[:-1] for value in constant(side, self.code)]
        if keys:
            yield from self._entries(node, keys, sides[-1], self.function.node if self.function else self.code.root)

    def _entries(self, node: Node, keys: list[str], value: Node, table: Node) -> Iterator[Branch]:
        results = constant(value, self.code)
        yield self._branch(node, tuple(map(Key, keys)), tuple(results), "entry", table)
        for item in parts(unwrapped(value))[:MAX_VALUES]:  # a table of tables
            if item.type in ("pair", "keyed_element") and (inner := constant(item.named_children[0], self.code)):
                results = constant(item, self.code)
                yield self._branch(item, tuple(map(Key, keys + inner)), tuple(results), "entry", value)

    def _branches(self, node: Node, alternatives: list[Keys], outcome: Node | None) -> Iterator[Branch]:
        results = self._results(outcome) if outcome and alternatives else ()
        around = self._keys_around(node) if alternatives else ()
        for keys in alternatives:
            yield self._branch(node, keys, results, "condition", node)
            if around:
                yield self._branch(node, around + keys, results, "condition", node)

    def _branch(
        self,
        node: Node,
        keys: Keys,
        results: tuple[str, ...],
        kind: Kind,
        table: Node,
    ) -> Branch:
        name = self.function.name if self.function else ""
        if self.function and kind == "condition":
            table = self.function.node
        return Branch(self.code.source.path, line_of(node), keys, results, name, kind, table.start_byte)

    def _keys_around(self, node: Node) -> Keys:
        """Those of the nearest condition that this one is nested in."""
        inner = node
        for _ in range(4):
            outer = inner.parent
            if outer is None:
                break
            if outer.type in _ARMS:
                return next(iter(self._arm_keys(outer)), ())
            if outer.type in _CONDITIONALS:
                condition, consequence, _ = _sides(outer)
                return next(iter(self._keys(condition, False)), ()) if condition and inner == consequence else ()
            inner = outer
        return ()

    def _results(self, outcome: Node) -> tuple[str, ...]:
        """The constant that a branch returns, assigns, prints or is."""
        while outcome.type in BLOCKS | {"else_clause"} and parts(outcome):
            outcome = parts(outcome)[-1]
        outcome = unwrapped(outcome)
        if outcome.type in ("raise_statement", "throw_statement") or outcome.type in _CONDITIONALS:
            return ()
        if outcome.type in BINDINGS:
            outcome = outcome.named_children[-1]
        return tuple(constant(outcome, self.code))

    def _arm_keys(self, arm: Node) -> list[Keys]:
        patterns = [part for part in parts(arm) if part.type == "case_pattern"] or parts(arm)[:1]
        match = arm.parent if arm.type == "expression_case" or arm.parent is None else arm.parent.parent
        subject = match and (match.child_by_field_name("value") or match.child_by_field_name("subject"))
        if not patterns:
            return []
        if subject is None or text_of(subject) == "(true)":
            return self._keys(patterns[0], negated=False)
        guard = arm.child_by_field_name("guard") or patterns[0].child_by_field_name("condition")
        if len(patterns) > 1:
            keys = [tuple(key for pattern in patterns for keys in self._pattern(subject, pattern) for key in keys)]
        else:
            keys = self._pattern(subject, patterns[0].children[0] if guard else patterns[0])
        guarded = self._keys(parts(guard)[0] if guard.type == "if_clause" else guard, False) if guard else []
        return _both(keys, guarded)

    def _pattern(self, subject: Node, pattern: Node) -> list[Keys]:
        alternatives = []
        pending = [pattern]
        while pending:
            node = unwrapped(pending.pop())
            if node.type in ("or_pattern", "union_pattern", "expression_list") or _operator(node) == "|":
                pending += parts(node)
            elif node.type != "range_pattern" and (values := values_in(node, self.code)):
                alternatives.append(self._equal(subject, values))
        return alternatives

    def _keys(self, condition: Node, negated: bool, depth: int = _MAX_DEPTH) -> list[Keys]:
        """The sets of values, any one of which makes the condition true, or false if it is `negated`."""
        node = unwrapped(condition)
        inner = parts(node)
        operator = _operator(node)
        if not depth:
            return []
        if node.type == "identifier" and (value := self.code.value_of(node)):
            return self._keys(value, negated, depth - 1)
        if node.type in ("not_operator", "unary_expression") and node.children[0].type in ("not", "!"):
            return self._keys(inner[-1], not negated, depth - 1)
        if operator in ("and", "&&", "or", "||"):
            left, right = (self._keys(side, negated, depth - 1) for side in (inner[0], inner[-1]))
            return _both(left, right) if (operator in ("and", "&&")) != negated else left + right
        if negated != (operator in ("!=", "!==", "not in", "is not")):
            return []
        if operator in ("==", "===", "!=", "!==", "is", "is not"):
            return self._comparison(inner[0], inner[-1])
        if operator in ("in", "not in"):
            return self._membership(inner[0], inner[-1])
        if node.type == "let_condition":
            return self._pattern(inner[-1], inner[0])
        return self._call_keys(node) if node.type in CALLS else []

    def _call_keys(self, call: Node) -> list[Keys]:
        name = callee(call)
        target = receiver(call)
        given = arguments(call)
        sides = [target, *given] if target and len(given) == 1 else given
        if len(sides) < 2:
            return []
        if name == "matches":
            return self._pattern(sides[0], sides[1])
        if name in _EQUALITY_CALLS:
            return self._comparison(sides[0], sides[1])
        if name in _MEMBER_CALLS:
            return self._membership(sides[1], sides[0])
        if name in _PART_CALLS:
            return [(Key(value, "part", self._is_parameter(sides[0])),) for value in constant(sides[1], self.code)]
        return []

    def _comparison(self, left: Node, right: Node) -> list[Keys]:
        for subject, other in ((left, right), (right, left)):
            if not self._is_parameter(other) and (values := constant(other, self.code)):
                return [] if text_of(subject).startswith("typeof") else [self._equal(subject, values)]
        return []

    def _membership(self, item: Node, container: Node) -> list[Keys]:
        if not self._is_parameter(item) and (values := constant(item, self.code)):
            return [tuple(Key(value, "part", self._is_parameter(container)) for value in values)]
        container = unwrapped(self.code.value_of(container) or container)
        listed = next((node for node in beneath(container, 8) if node.type in SEQUENCES), None)
        members = [constant(member, self.code) for member in parts(listed)[:MAX_VALUES]] if listed else []
        return [self._equal(item, values) for values in members if values]

    def _equal(self, subject: Node, values: list[str]) -> Keys:
        subject = unwrapped(subject)
        name = callee(subject) if subject.type in CALLS else last_name(subject)
        is_length = name in ("len", "length") and len(values) == 1
        of_parameter = self._is_parameter(subject)
        is_code = bool(_CODE.search(name))
        return tuple(Key(value, "length" if is_length else "equals", of_parameter, is_code) for value in values)

    def _is_parameter(self, node: Node) -> bool:
        return self.function is not None and bool(self.function.parameters & names_in(node))


def _sides(conditional: Node) -> tuple[Node | None, Node | None, Node | None]:
    """The condition, what follows from it, and what happens otherwise."""
    if conditional.type == "conditional_expression":
        inner = parts(conditional)
        return (inner[1], inner[0], inner[2]) if len(inner) == 3 else (None, None, None)
    condition, consequence, alternative = map(
        conditional.child_by_field_name, ("condition", "consequence", "alternative")
    )
    return condition, consequence, alternative or conditional.next_named_sibling


def _operator(node: Node) -> str:
    return node.children[1].type if node.type in _OPERATIONS and node.child_count > 2 else ""


def _both(left: list[Keys], right: list[Keys]) -> list[Keys]:
    if not left or not right:
        return left or right
    return [first + second for first, second in islice(product(left, right), MAX_VALUES)]


def _discards(statement: Node) -> bool:
    """Whether a statement only quiets a warning about unused parameters."""
    names = [text_of(name) for node in beneath(statement, 3) for name, _ in bound(node)]
    is_discard = bool(names) and set(names) == {"_"}
    return is_discard or text_of(statement).startswith(("del ", "void ")) or literal(unwrapped(statement)) is not None


_READERS = {
    **dict.fromkeys(_CONDITIONALS, _Reader.conditional),
    **dict.fromkeys(_ARMS, _Reader.arm),
    **dict.fromkeys(_RETURNS, _Reader.returned),
    **dict.fromkeys(FUNCTIONS, _Reader.whole_function),
    **dict.fromkeys(COLLECTIONS - {"token_tree"}, _Reader.collection),
    **dict.fromkeys([*CALLS, "assignment", "assignment_expression", "assignment_statement"], _Reader.stored),
}
