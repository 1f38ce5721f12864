"""Literal values, in one spelling for every language, and how unlikely code is to need each of them."""

import re
from enum import IntEnum

from tree_sitter import Node

from stretto.syntax.source import text_of
from stretto.syntax.special_cases.code import CALLS, FUNCTIONS, PAIRS, Code, arguments, parts, receiver

MAX_VALUES = 64  # that are read from one expression
_MAX_NODES = 400

_NUMBERS = {"integer", "float", "number", "int_literal", "float_literal", "integer_literal"}
_STRINGS = {
    "string",
    "template_string",
    "interpreted_string_literal",
    "raw_string_literal",
    "string_literal",
    "rune_literal",
    "char_literal",
}
_BOOLEANS = {"true", "false", "boolean_literal"}
_NEGATIONS = {"unary_operator", "unary_expression", "negative_literal"}
_MEMBERS = {"attribute", "member_expression", "selector_expression", "field_expression", "scoped_identifier"}
_QUOTED = re.compile(r"""(?s)([A-Za-z]*)(#*)("{3}|'{3}|["'`])(.*)\3\2""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMBER = re.compile(r"-?\d{1,40}(\.\d+)?")
_NUMBER_SUFFIX = re.compile(r"([iu](8|16|32|64|128|size)|n)$|(?<=[\d.])f(32|64)$")
# One name, option, unit, path or sign: what keyword tables are made of.
_TERM = re.compile(r"[\W_]*[^\W\d]*([-_./:+][^\W\d]+)*-?\d{0,3}[\W_]*")
_WELL_KNOWN = {24, 28, 29, 30, 31, 60, 100, 127, 255, 360, 365, 366, 1000, 3600, 65535, 86400}


class Rarity(IntEnum):
    BOUNDARY = 0  # 0, 1, the empty text: honest code tests for these all the time
    TERM = 1  # a word or a sign, which may be part of the program's vocabulary
    SMALL = 2  # a small or well-known number
    ARBITRARY = 3  # any other number, or a text that is made of several things


def rarity(value: str) -> Rarity:
    if value.strip() in ("", "0", "1", "-1", "true", "false"):
        return Rarity.BOUNDARY
    if is_number(value):
        number = abs(float(value))
        if not number.is_integer() and len(value.replace(".", "").strip("-0")) > 2:  # such as 2.675, and unlike 0.25
            return Rarity.ARBITRARY
        is_power_of_two = number.is_integer() and int(number).bit_count() == 1
        return Rarity.SMALL if number <= 12 or number in _WELL_KNOWN or is_power_of_two else Rarity.ARBITRARY
    if len(set(value)) > 3 and not words(value):  # more kinds of sign than an operator has
        return Rarity.ARBITRARY
    return Rarity.TERM if len(value) < 3 or (len(value) < 60 and _TERM.fullmatch(value)) else Rarity.ARBITRARY


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


def words(text: str) -> list[str]:
    """The words and numbers in a text, in lower case."""
    return re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", text.casefold())


def literal(node: Node) -> str | None:
    """The value of a number, a text or a truth value. 200, 200.0, 0xC8 and "200" are all "200"."""
    kind = node.type
    if kind in _NUMBERS:
        number = spelled(text_of(node))
        before = node.prev_sibling
        is_signed_pattern = before is not None and before.type == "-" and before.prev_sibling is None
        return f"-{number}" if is_signed_pattern else number
    if kind in _STRINGS:
        return _string(node)
    if kind in _BOOLEANS:
        return text_of(node).lower()
    if kind in _NEGATIONS and node.named_child_count == 1 and node.named_children[0].type in _NUMBERS:
        return literal(node.named_children[0])
    return None


def spelled(number: str) -> str:
    digits = number.replace("_", "")[:60]
    try:
        if digits[:2].lower() in ("0x", "0o", "0b"):
            return str(int(re.sub(r"([iu]\d+|[iu]size|n)$", "", digits), 0))
        digits = _NUMBER_SUFFIX.sub("", digits)
        return str(int(digits)) if digits.isdigit() else repr(float(digits)).removesuffix(".0")
    except ValueError:
        return number


def values_in(node: Node, code: Code, without: Node | None = None) -> list[str]:
    """The literals in an expression, and in what its names stand for. The names of fields are left out."""
    return _read(node, code, without)[0]


def constant(node: Node, code: Code) -> list[str]:
    """The literals of an expression that depends on nothing else, such as `Some((1, "a".to_string()))`."""
    values, is_constant = _read(node, code, None)
    return values if is_constant else []


def _read(start: Node, code: Code, without: Node | None) -> tuple[list[str], bool]:
    values: list[str] = []
    is_constant = True
    seen = {without}
    pending = [start]
    while pending:
        if len(values) >= MAX_VALUES or len(seen) > _MAX_NODES:
            return values, False
        node = pending.pop()
        if node in seen:
            is_constant = is_constant and node.type != "identifier"
            continue
        seen.add(node)
        if (value := literal(node)) is not None:
            values.append(value)
            continue
        inner = _sources(node, code)
        if inner is None:
            is_constant = False
        else:
            pending.extend(reversed(inner[:_MAX_NODES]))
    return values, is_constant


def _sources(node: Node, code: Code) -> list[Node] | None:
    """The nodes that an expression takes its values from, or None if they are not known."""
    kind = node.type
    if kind == "identifier" or kind in _MEMBERS:
        value = code.value_of(node)
        if value is None:
            return [] if kind == "identifier" and text_of(node)[:1].isupper() else None
        return [value]
    if kind in CALLS:
        target = receiver(node)
        given = arguments(node)
        is_module = target is not None and bool(given) and target.type == "identifier" and not code.value_of(target)
        return given if target is None or is_module else [target, *given]
    if kind in PAIRS:
        return parts(node)[-1:]
    if kind in FUNCTIONS or kind in ("interpolation", "template_substitution", "self", "this"):
        return None
    return parts(node)


def _string(node: Node) -> str | None:
    if any(child.type in ("interpolation", "template_substitution") for child in node.named_children):
        return None
    quoted = _QUOTED.fullmatch(text_of(node).replace("\r\n", "\n"))
    if not quoted:
        return None
    if "r" in quoted[1].lower() or node.type == "raw_string_literal":
        return quoted[4]
    return re.sub(r"\\([ntr\\\"'`])", lambda escape: _ESCAPES.get(escape[1], escape[1]), quoted[4])
