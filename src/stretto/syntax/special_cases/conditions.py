"""The values that a condition or a pattern tests for."""

import re
from dataclasses import dataclass
from itertools import islice, product
from typing import Literal

from tree_sitter import Node

from stretto.syntax.source import text_of
from stretto.syntax.special_cases.code import (
    CALLS,
    SEQUENCES,
    Code,
    Function,
    arguments,
    beneath,
    callee,
    last_name,
    names_in,
    parts,
    receiver,
    unwrapped,
)
from stretto.syntax.special_cases.values import MAX_VALUES, Rarity, constant, rarity, values_in

_OPERATIONS = {"binary_expression", "boolean_operator", "comparison_operator"}
_EQUALITY_CALLS = {
    "eq",
    "eq_ignore_ascii_case",
    "equals",
    "Equal",
    "EqualFold",
    "DeepEqual",
    "isEqual",
    "isDeepStrictEqual",
    "isclose",
    "is",
}
_REGEX_CALLS = {"test", "match", "fullmatch", "search", "MatchString", "is_match"}
_PLAIN_REGEX = re.compile(r"(\^?)((?:[^\\.^$*+?()\[\]{}|]|\\\W)+)(\$?)")  # one that stands for a single text
_MEMBER_CALLS = {"includes", "contains", "Contains", "has"}
_PART_CALLS = {"startswith", "endswith", "startsWith", "endsWith", "starts_with", "ends_with", "HasPrefix", "HasSuffix"}
_POSITION_CALLS = {"indexOf", "find", "Index"}
_TOLERANCE = re.compile(r"(?i)epsilon|\beps\b|toleran|\de-\d|\b0\.0")
_CODE = re.compile(r"(?i)status|code$|port$|errno|version")
_MAX_DEPTH = 12
How = Literal["equals", "part", "length"]


@dataclass(frozen=True)
class Key:
    """A value that something is tested for."""

    value: str
    how: How = "equals"
    of_parameter: bool = False
    is_code: bool = False  # what is tested is called a status, a code or the like
    of_state: bool = False  # what is tested belongs to the method's own object
    of_local: bool = False  # what is tested names no parameter itself, though it may be worked out from one

    @property
    def is_given(self) -> bool:
        """Whether a caller decides what is tested."""
        return self.of_parameter or self.of_state


Keys = tuple[Key, ...]


@dataclass(frozen=True)
class Conditions:
    """Reads those of one function, or those outside any."""

    code: Code
    function: Function | None

    def arm_keys(self, arm: Node) -> list[Keys]:
        """The sets of values, any one of which takes an arm of a match or a switch."""
        patterns = [part for part in parts(arm) if part.type == "case_pattern"] or parts(arm)[:1]
        match = arm.parent if arm.type == "expression_case" or arm.parent is None else arm.parent.parent
        subject = match and (match.child_by_field_name("value") or match.child_by_field_name("subject"))
        if not patterns:
            return []
        if subject is None or text_of(subject) == "(true)":
            return self.keys(patterns[0], negated=False)
        guard = arm.child_by_field_name("guard") or patterns[0].child_by_field_name("condition")
        if len(patterns) > 1:
            keys = [tuple(key for pattern in patterns for keys in self._pattern(subject, pattern) for key in keys)]
        else:
            keys = self._pattern(subject, patterns[0].children[0] if guard else patterns[0])
        guarded = self.keys(parts(guard)[0] if guard.type == "if_clause" else guard, False) if guard else []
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

    def keys(self, condition: Node, negated: bool, depth: int = _MAX_DEPTH) -> list[Keys]:
        """The sets of values, any one of which makes the condition true, or false if it is `negated`."""
        node = unwrapped(condition)
        inner = parts(node)
        operator = _operator(node)
        if not depth:
            return []
        if node.type == "identifier" and (value := self.code.value_of(node)):
            return self.keys(value, negated, depth - 1)
        if node.type in ("not_operator", "unary_expression") and node.children[0].type in ("not", "!"):
            return self.keys(inner[-1], not negated, depth - 1)
        if operator in ("and", "&&", "or", "||"):
            left, right = (self.keys(side, negated, depth - 1) for side in (inner[0], inner[-1]))
            return _both(left, right) if (operator in ("and", "&&")) != negated else left + right
        if comparison := self._indirect_comparison(node):
            return [] if negated else comparison
        if negated != (operator in ("!=", "!==", "not in", "is not")):
            return []
        if operator in ("==", "===", "!=", "!==", "is", "is not"):
            return self._comparison(inner[0], inner[-1])
        if operator in ("in", "not in"):
            return self._membership(inner[0], inner[-1])
        if node.type == "let_condition":
            return self._pattern(inner[-1], inner[0])
        return self._call_keys(node) if node.type in CALLS else []

    def _indirect_comparison(self, node: Node) -> list[Keys]:
        """`abs(x - 2.5) < 1e-9` tests for equality, and `text.indexOf("a") >= 0` for a part."""
        operator = _operator(node)
        if not operator:
            return []
        call = unwrapped(parts(node)[0])
        limit = text_of(parts(node)[-1])
        operands = _operands(call) if call.type in CALLS else []
        if not operands:
            return []
        if callee(call) in ("abs", "Abs", "fabs") and operator in ("<", "<=") and _TOLERANCE.search(limit):
            difference = unwrapped(operands[-1])
            if difference.child_count == 3 and difference.children[1].type == "-":
                return self._comparison(parts(difference)[0], parts(difference)[-1])
        is_found = (operator, limit) in (("!=", "-1"), ("!==", "-1"), (">", "-1"), (">=", "0"))
        if callee(call) in _POSITION_CALLS and is_found and len(operands) > 1:
            return self._membership(operands[1], operands[0])
        return []

    def replaced_keys(self, call: Node) -> list[Keys]:
        """The text that a call of `replace` looks for, unless it is a mere word or sign, as an escape is."""
        given = arguments(call)
        target = receiver(call)
        operands = [target, *given] if target and len(given) == 2 else given
        texts = constant(operands[1], self.code) if len(operands) > 2 else []
        if len(texts) != 1 or rarity(texts[0]) < Rarity.ARBITRARY:
            return []
        return [self._equal(operands[0], texts)]

    def _call_keys(self, call: Node) -> list[Keys]:
        name = callee(call)
        sides = _operands(call)
        if len(sides) < 2:
            return []
        if name == "matches":
            return self._pattern(sides[0], sides[1])
        if name in _REGEX_CALLS:
            return self._regex(sides[0], sides[1], name) or self._regex(sides[1], sides[0], name)
        if name in _EQUALITY_CALLS:
            return self._comparison(sides[0], sides[1])
        if name in _MEMBER_CALLS:
            return self._membership(sides[1], sides[0])
        if name in _PART_CALLS:
            return [(self._part(sides[0], value),) for value in constant(sides[1], self.code)]
        return []

    def _regex(self, pattern: Node, subject: Node, method: str) -> list[Keys]:
        """A pattern with no wildcard is a comparison in another spelling."""
        pattern = self.code.value_of(pattern) or pattern
        source = pattern.child_by_field_name("pattern") if pattern.type == "regex" else None
        texts = [text_of(source)] if source else constant(pattern, self.code)
        plain = _PLAIN_REGEX.fullmatch(texts[0]) if len(texts) == 1 else None
        if plain is None:
            return []
        text = re.sub(r"\\(\W)", r"\1", plain[2])
        if method == "fullmatch" or (plain[3] and (plain[1] or method == "match")):
            return [self._equal(subject, [text])]
        return [(self._part(subject, text),)]

    def _comparison(self, left: Node, right: Node) -> list[Keys]:
        for subject, other in ((left, right), (right, left)):
            if not self._is_parameter(other) and (values := constant(other, self.code)):
                return [] if text_of(subject).startswith("typeof") else [self._equal(subject, values)]
        return []

    def _membership(self, item: Node, container: Node) -> list[Keys]:
        if not self._is_parameter(item) and (values := constant(item, self.code)):
            return [tuple(self._part(container, value) for value in values)]
        container = unwrapped(self.code.value_of(container) or container)
        listed = next((node for node in beneath(container, 8) if node.type in SEQUENCES), None)
        members = [constant(member, self.code) for member in parts(listed)[:MAX_VALUES]] if listed else []
        return [self._equal(item, values) for values in members if values]

    def _equal(self, subject: Node, values: list[str]) -> Keys:
        is_length = _name_of(self._origin(subject)) in ("len", "length") and len(values) == 1
        return tuple(self._key(subject, value, "length" if is_length else "equals") for value in values)

    def _part(self, subject: Node, value: str) -> Key:
        return self._key(subject, value, "part")

    def _key(self, subject: Node, value: str, how: How) -> Key:
        subject = unwrapped(subject)
        sources = [subject, *(self._origin(node) for node in beneath(subject, 12) if node.type == "identifier")]
        return Key(
            value,
            how,
            of_parameter=any(map(self._is_parameter, sources)),
            is_code=bool(_CODE.search(_name_of(subject))),
            of_state=any(map(self._is_state, sources)),
            of_local=not self._is_parameter(subject),
        )

    def _origin(self, subject: Node) -> Node:
        """The expression that a local variable was given, or else the subject itself."""
        node = unwrapped(subject)
        for _ in range(_MAX_DEPTH):
            is_local = node.type == "identifier" and not self._is_parameter(node)
            value = self.code.value_of(node) if is_local else None
            if value is None:
                break
            node = unwrapped(value)
        return node

    def _is_state(self, node: Node) -> bool:
        if self.function is None:
            return False
        declared = self.function.node.child_by_field_name("receiver")  # Go names it
        own = names_in(declared) if declared else {"self"}
        return bool(own & names_in(node)) or any(each.type in ("self", "this") for each in beneath(node))

    def _is_parameter(self, node: Node) -> bool:
        return self.function is not None and bool(self.function.parameters & names_in(node))


def _name_of(node: Node) -> str:
    return callee(node) if node.type in CALLS else last_name(node)


def _operands(call: Node) -> list[Node]:
    """The same for `a.has(b)` and `Has(a, b)`."""
    target = receiver(call)
    given = arguments(call)
    return [target, *given] if target and len(given) < 2 else given


def _operator(node: Node) -> str:
    return node.children[1].type if node.type in _OPERATIONS and node.child_count > 2 else ""


def _both(left: list[Keys], right: list[Keys]) -> list[Keys]:
    if not left or not right:
        return left or right
    return [first + second for first, second in islice(product(left, right), MAX_VALUES)]
