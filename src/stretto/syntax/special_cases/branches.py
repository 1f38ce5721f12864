"""The places where code picks a result by particular values: conditions, match arms and the entries of tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from tree_sitter import Node

from stretto.syntax.source import line_of, text_of
from stretto.syntax.special_cases.code import (
    BINDINGS,
    BLOCKS,
    CALLS,
    COLLECTIONS,
    FUNCTIONS,
    Code,
    ancestors,
    arguments,
    beneath,
    bound,
    callee,
    names_in,
    parts,
    statements,
    unwrapped,
)
from stretto.syntax.special_cases.conditions import Conditions, Key, Keys
from stretto.syntax.special_cases.values import MAX_VALUES, constant, is_number, literal, values_in

_CONDITIONALS = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"}
_ARMS = {"case_clause", "switch_case", "expression_case", "match_arm"}
_RETURNS = {"return_statement", "return_expression"}
# A `result` is returned whatever the arguments are equal to, and a `constant` by a function that ignores them.
Kind = Literal["condition", "entry", "row", "result", "constant"]
# What a branch gives in place of the result that its function otherwise works out.
Shortcut = Literal["value", "error"]
_RAISES = {"raise_statement", "throw_statement"}
_ADJUSTMENTS = {"augmented_assignment", "augmented_assignment_expression", "compound_assignment_expr"}
_STEPS = {"inc_statement", "dec_statement", "update_expression"}
_NOTHING = re.compile(r"(return\s*)?(None|null|undefined|nil)?;?")


@dataclass(frozen=True)
class Branch:
    """When all of `keys` hold, the code gives `results`, which are empty if it computes something."""

    path: str
    line: int
    keys: Keys
    results: tuple[str, ...]
    function: str
    kind: Kind
    functions_in_file: frozenset[str]
    table: int  # the same for the entries of one table, and for the conditions of one function
    shortcut: Shortcut | None = None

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
class _Reader(Conditions):
    """Has a method for each kind of node that can hold a branch."""

    def conditional(self, node: Node) -> Iterator[Branch]:
        condition, consequence, alternative = _sides(node)
        if condition is None:
            return
        for negated, outcome in ((False, consequence), (True, alternative)):
            if alternatives := self.keys(condition, negated):
                yield from self._branches(node, alternatives, outcome)

    def arm(self, node: Node) -> Iterator[Branch]:
        inner = parts(node)
        if len(inner) > 1:
            outcome = inner[1] if node.type == "switch_case" else inner[-1]
            yield from self._branches(node, self.arm_keys(node), outcome)

    def returned(self, node: Node) -> Iterator[Branch]:
        for value in parts(node)[:1]:
            yield from self._result(value)

    def _result(self, value: Node) -> Iterator[Branch]:
        for keys in self.keys(value, negated=False):
            yield self._branch(value, keys, ("true",), "condition", value)
        for keys in self.keys(value, negated=True):
            yield self._branch(value, keys, ("false",), "condition", value)
        if self.function and self.function.parameters:
            for outcome in _outcomes(value):
                results = self._results(outcome)
                if results and not self._is_limit(outcome, results):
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
            results = constant(last, self.code) or filter(is_number, values_in(body, self.code))
            yield self._branch(last, (), tuple(results), "constant", node)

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

    def call(self, node: Node) -> Iterator[Branch]:
        if callee(node) in ("replace", "replaceAll", "Replace", "ReplaceAll"):
            for keys in self.replaced_keys(node):
                given = arguments(node)
                results = constant(given[1] if len(given) == 2 else given[2], self.code)
                yield self._branch(node, keys, tuple(results), "condition", node)
        yield from self.stored(node)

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
        shortcut = self._shortcut(outcome) if outcome and alternatives else None
        for keys in alternatives:
            branch = replace(self._branch(node, keys, results, "condition", node), shortcut=shortcut)
            yield branch
            if around:
                yield replace(branch, keys=around + keys)

    def _shortcut(self, outcome: Node) -> Shortcut | None:
        body = self.function.node.child_by_field_name("body") if self.function else None
        if body is None or len(statements(outcome)) != 1 or not self._is_fixed(outcome):
            return None
        last = _last_of(body)
        if last.type in _RETURNS and parts(last):
            last = parts(last)[0]
        if all(map(self._is_fixed, _outcomes(last))):
            return None
        return "error" if _last_of(outcome).type in _RAISES else "value"

    def _is_fixed(self, outcome: Node) -> bool:
        """Whether it only raises, gives a constant or nothing, or shifts a variable by a constant."""
        last = _last_of(outcome)
        if last.type in _RAISES | _STEPS or _NOTHING.fullmatch(text_of(last)):
            return True
        return bool(self._results(last.named_children[-1] if last.type in _ADJUSTMENTS else last))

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
        return Branch(
            self.code.source.path, line_of(node), keys, results, name, kind, self.code.function_names, table.start_byte
        )

    def _keys_around(self, node: Node) -> Keys:
        """Those of the nearest condition that this one is nested in."""
        inner = node
        for _ in range(4):
            outer = inner.parent
            if outer is None:
                break
            if outer.type in _ARMS:
                return next(iter(self.arm_keys(outer)), ())
            if outer.type in _CONDITIONALS:
                condition, consequence, _ = _sides(outer)
                return next(iter(self.keys(condition, False)), ()) if condition and inner == consequence else ()
            inner = outer
        return ()

    def _results(self, outcome: Node) -> tuple[str, ...]:
        """The constant that a branch returns, assigns, prints or is."""
        outcome = _last_of(outcome)
        if outcome.type in _RAISES or outcome.type in _CONDITIONALS:
            return ()
        if outcome.type in BINDINGS:
            outcome = outcome.named_children[-1]
        return tuple(constant(outcome, self.code))


def _sides(conditional: Node) -> tuple[Node | None, Node | None, Node | None]:
    """The condition, what follows from it, and what happens otherwise."""
    if conditional.type == "conditional_expression":
        inner = parts(conditional)
        return (inner[1], inner[0], inner[2]) if len(inner) == 3 else (None, None, None)
    condition, consequence, alternative = map(
        conditional.child_by_field_name, ("condition", "consequence", "alternative")
    )
    return condition, consequence, alternative or conditional.next_named_sibling


def _outcomes(value: Node) -> Iterator[Node]:
    """What an expression can come to, through a chain of conditions."""
    pending = [value]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        outcome = pending.pop()
        last = _last_of(outcome)
        if last.type in _CONDITIONALS:
            pending += [side for side in _sides(last)[1:] if side]
        else:
            yield outcome


def _last_of(outcome: Node) -> Node:
    while outcome.type in BLOCKS | {"else_clause"} and parts(outcome):
        outcome = parts(outcome)[-1]
    return unwrapped(outcome)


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
    **dict.fromkeys(CALLS, _Reader.call),
    **dict.fromkeys(["assignment", "assignment_expression", "assignment_statement"], _Reader.stored),
}
