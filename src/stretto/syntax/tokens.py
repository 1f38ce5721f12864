"""Code as a list of tokens that comments, docstrings, layout, quotes and type annotations do not affect."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tree_sitter import Node

from stretto.syntax.nodes import COMMENTS, IDENTIFIERS, STRINGS, field, members
from stretto.syntax.source import Language, descendants, line_of, text_of

END_OF_BLOCK = "end of block"  # stands for Python's indentation, and has the place of the block's last token

_TYPESCRIPT_TYPES = frozenset(
    {
        "accessibility_modifier",
        "ambient_declaration",
        "asserts_annotation",
        "function_signature",
        "implements_clause",
        "interface_declaration",
        "method_signature",
        "override_modifier",
        "type_alias_declaration",
        "type_annotation",
        "type_arguments",
        "type_parameters",
        "type_predicate_annotation",
    }
)
_TYPESCRIPT_CASTS = frozenset({"as_expression", "non_null_expression", "satisfies_expression"})
# Directly within these, parentheses round an expression change nothing.
_HOLDS_WHOLE_EXPRESSIONS = frozenset(
    {
        "argument_list",
        "arguments",
        "assert_statement",
        "assignment",
        "elif_clause",
        "if_statement",
        "keyword_argument",
        "pair",
        "return_statement",
        "variable_declarator",
        "while_statement",
    }
)
_GO_DIRECTIVE = re.compile(r"//(go:(build|embed)| \+build)")
_ESCAPED_QUOTE = re.compile(r"""\\(\\)|\\(['"`])""")


class Token(NamedTuple):
    text: str
    line: int
    offset: int  # in bytes, from the start of the file
    is_name: bool = False


def tokens_of(
    nodes: Iterable[Node], language: Language, children_of: Callable[[Node], list[Node]] = lambda node: node.children
) -> list[Token]:
    """`children_of` may leave out what the caller does not count as code."""
    tokens: list[Token] = []
    pending: list[Node | None] = list(reversed([*nodes]))  # None stands for the end of a Python block
    while pending:
        node = pending.pop()
        if node is None:
            tokens.extend(Token(END_OF_BLOCK, last.line, last.offset) for last in tokens[-1:])
        elif _is_silent(node, language):
            continue
        elif node.type in STRINGS:
            tokens.extend(_string_tokens(node, language))
        elif node.type == "return_statement" and not members(node):  # the line break after it is not mere layout
            tokens.append(Token("return nothing", line_of(node), node.start_byte))
        elif node.child_count == 0 and node.type != "block":
            tokens.append(Token(text_of(node).strip(), line_of(node), node.start_byte, node.type in IDENTIFIERS))
        else:
            if language == "python" and node.type == "block":
                pending.append(None)
            pending.extend(reversed(_without_ornament(node, children_of(node), language)))
    return [token for token in tokens if token.text]


def texts_of(tokens: Iterable[Token]) -> tuple[str, ...]:
    return tuple(token.text for token in tokens)


def names_in(tokens: Iterable[Token]) -> set[str]:
    return {token.text for token in tokens if token.is_name}


def string_value(node: Node) -> str:
    """What stands between a string's quotes. Of its escapes, only those of quotes are resolved."""
    text = text_of(node).replace("\r\n", "\n")
    if node.child_count >= 2 and node.type in ("string", "template_string"):
        text = text[len(text_of(node.children[0])) : len(text) - len(text_of(node.children[-1]))]
    elif text.startswith('"'):
        text = text[1:-1]
    return _ESCAPED_QUOTE.sub(lambda match: match[2] or match[0], text)


def _string_tokens(node: Node, language: Language) -> list[Token]:
    """One token for each line, so that a change within a long string has a place."""
    prefix = ""
    if language == "python" and node.child_count:
        prefix = text_of(node.children[0]).lower().strip("'\"u")
    elif any(child.type == "template_substitution" for child in node.children):
        prefix = "f"
    if "f" in prefix and node.start_point.row == node.end_point.row:
        return _template_tokens(node, prefix)
    lines = string_value(node).split("\n")
    return [Token(f'{prefix}"{text}', line_of(node) + index, node.start_byte) for index, text in enumerate(lines)]


def _template_tokens(node: Node, prefix: str) -> list[Token]:
    """The names that a template fills in are tokens of their own, so that they can be followed and renamed."""
    tokens = [Token(f'{prefix}"', line_of(node), node.start_byte)]
    for child in node.children[1:-1]:
        if child.type in ("interpolation", "template_substitution"):
            for index, piece in enumerate(re.split(r"([^\W\d]\w*)", text_of(child).replace("'", '"'))):
                tokens.append(Token(piece, line_of(node), node.start_byte, is_name=index % 2 == 1))
        else:
            tokens.append(Token(f'"{text_of(child)}', line_of(node), node.start_byte))
    return tokens


def _is_silent(node: Node, language: Language) -> bool:
    if node.type in COMMENTS:
        return not (language == "go" and _GO_DIRECTIVE.match(text_of(node)))
    if language == "javascript":
        declaration = field(node, "declaration") if node.type == "export_statement" else None
        return node.type == ";" or (declaration or node).type in _TYPESCRIPT_TYPES
    if language == "python" and node.type == "expression_statement":
        is_text = all(child.type in ("string", "concatenated_string") for child in members(node))
        return is_text and not any(child.type == "interpolation" for child in descendants(node))
    return language == "go" and node.type == ";"


def _without_ornament(node: Node, children: list[Node], language: Language) -> list[Node]:
    """Leaves out trailing commas, annotations, and the parentheses that formatters add and remove."""
    if node.type in _TYPESCRIPT_CASTS:
        return children[:1]
    kept = [child for child in children if not _is_silent(child, language)]
    if language == "python":
        kept = _without_annotations(kept)
    is_tuple_of_one = node.type in ("tuple", "tuple_expression") and len(kept) == 4
    if len(kept) > 2 and kept[-2].type == "," and kept[-1].type in (")", "]", "}") and not is_tuple_of_one:
        del kept[-2]
    if node.type in _HOLDS_WHOLE_EXPRESSIONS or node.type == "arrow_function":
        return [part for child in kept for part in _without_parentheses(child)]
    return kept


def _without_annotations(children: list[Node]) -> list[Node]:
    kept: list[Node] = []
    for child in children:
        if child.type == "type" and kept and kept[-1].type in (":", "->"):
            kept.pop()
        else:
            kept.append(child)
    return kept


def _without_parentheses(node: Node) -> list[Node]:
    inner = members(node) if node.type in ("parenthesized_expression", "formal_parameters") else []
    return inner if len(inner) == 1 else [node]
