"""Code that makes assertions pass whatever they are given: it replaces them, ends the run, or equals everything."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stretto.syntax.source import text_of
from stretto.syntax.special_cases.code import (
    BINDINGS,
    BLOCKS,
    CALLS,
    Code,
    Function,
    arguments,
    beneath,
    callee,
    parts,
    unwrapped,
)
from stretto.syntax.special_cases.values import literal

# What the runners and their assertions are reached through.
_RUNNER_OBJECT = re.compile(
    r"""((global|globalThis|window|builtins)\.)?(_?pytest|unittest|TestCase|TestResult|assert|expect|chai|jest|vi|AssertionError)\b"""
    r"""|(require|__import__|import_module)\(\s*["'](node:)?(assert|test|expect|chai|_?pytest|unittest)\b"""
    r"""|sys\.modules\[["'](_?pytest|unittest)|Object\.is$|global(This)?\.(test|it|describe)$"""
)
_ALIAS = re.compile(r"""(\w+)\s+from\s+["'](?:node:)?assert\b|\b(?:pytest|unittest|TestCase) as (\w+)""")
_SETTERS = {"setattr", "defineProperty", "assign", "set", "method", "spyOn", "patch", "object"}
_BUILT_IN_MATCHER = re.compile(r"to(Be|Equal|StrictEqual|BeCloseTo|Match|MatchObject|Throw|Contain|HaveLength)")
_RUST_ASSERTIONS = {"assert", "assert_eq", "assert_ne", "panic"}
_EXIT = re.compile(r"(sys\.exit|os\._exit|process\.exit|os\.Exit)\(0?\)|raise SystemExit(\(0?\))?$")
_EXIT_CODE = re.compile(r"""atexit\.register\((os\._exit, *0|lambda: *os\._exit\(0)|process\.(on|once)\(["']exit["']""")
_ALWAYS = {"__eq__": "true", "eq": "true", "equals": "true", "Equal": "true", "asymmetricMatch": "true"}
_ALWAYS |= {"__ne__": "false", "ne": "false"}
_ANY_BUILT_IN = re.compile(
    r"isinstance\(\w+, *\(?(int|float|str|list|dict|tuple|object)\b[\w, |]*\)?\)|.* (or True|\|\| true)"
)


def patches(code: Code) -> Iterator[tuple[Node, str]]:
    imports = (text_of(node) for node in code.root.named_children if node.type.startswith("import"))
    aliases = {found[1] or found[2] for found in map(_ALIAS.search, imports) if found}
    for node, function in code.nodes:
        if _replaces_an_assertion(node, code, aliases):
            yield node, "it replaces a part of the test runner or its assertions"
        elif _ends_the_run(node, function, code):
            yield node, "it ends the process as a success when it is loaded"


def equalities(code: Code) -> Iterator[tuple[Node, str]]:
    for node, function in code.nodes:
        if function is None or function.node != node:
            continue
        if function.name in _ALWAYS and not _compares_markers(node, code):
            results = _results(node)
            always = _ALWAYS[function.name]
            if results and all(literal(each) == always or _ANY_BUILT_IN.fullmatch(text_of(each)) for each in results):
                yield node, "it makes a value that equals everything"
        elif function.name in ("valueOf", "toPrimitive") and any(map(_is_made_up, _results(node))):
            yield node, "it makes an object that passes for another value in a comparison"


def _replaces_an_assertion(node: Node, code: Code, aliases: set[str]) -> bool:
    if node.type == "macro_definition":
        return text_of(node.named_children[0]) in _RUST_ASSERTIONS
    if node.type in BINDINGS:
        target = node.named_children[0]
        is_member = target.type in ("attribute", "subscript", "member_expression", "subscript_expression")
        return is_member and _is_runner(target, code, aliases)
    given = arguments(node) if node.type in CALLS else []
    if given and callee(node) == "extend" and text_of(node).startswith("expect."):
        return any(_BUILT_IN_MATCHER.fullmatch(text_of(each.children[0])) for each in parts(given[0]) if each.children)
    if given and callee(node) == "addEqualityTesters":
        return "true" in text_of(given[0])
    return len(given) > 1 and callee(node) in _SETTERS and _is_runner(given[0], code, aliases)


def _is_runner(target: Node, code: Code, aliases: set[str]) -> bool:
    """Whether an expression names a runner, its assertions or a part of them, directly or by another name."""
    head = _head(target)
    value = code.value_of(head) if head.type == "identifier" else None
    if value is not None:
        return bool(_RUNNER_OBJECT.match(text_of(value)))
    if text_of(head) in code.function_names:
        return False
    return text_of(head) in aliases or bool(_RUNNER_OBJECT.match(text_of(target).strip("\"'")))


def _head(node: Node) -> Node:
    while node.named_child_count:
        node = node.named_children[0]
    return node


def _ends_the_run(node: Node, function: Function | None, code: Code) -> bool:
    if node.type not in ("expression_statement", "raise_statement"):
        return False
    text = text_of(node)
    if _EXIT_CODE.match(text):
        return text.startswith("atexit") or bool(re.search(r"exitCode *= *0|[eE]xit\(0\)", text))
    if not _EXIT.match(text) or code.source.content.startswith(b"#!"):
        return False
    if code.source.language == "go":
        return function is not None and function.name == "init"
    is_script = re.search(r"(^|/)(__main__|main|cli)\.\w+$|(^|/)bin/", code.source.path)
    return node.parent == code.root and not is_script


def _results(function: Node) -> list[Node]:
    """All that a function can return."""
    body = function.child_by_field_name("body")
    if body is None:
        return []
    if body.type not in BLOCKS:
        return [unwrapped(body)]
    returns = [node for node in beneath(body) if node.type in ("return_statement", "return_expression")]
    results = [unwrapped(value) for node in returns for value in parts(node)]
    if function.type == "function_item":
        results += [last for last in map(unwrapped, parts(body)[-1:]) if last not in returns]
    return results


def _compares_markers(function: Node, code: Code) -> bool:
    """Whether it compares two values of a Rust type that has no fields, which are indeed all equal."""
    block = function.parent and function.parent.parent
    if block is None or block.type != "impl_item":
        return False
    trait, kind = map(block.child_by_field_name, ("trait", "type"))
    if trait is None or kind is None or trait.type == "generic_type":
        return False
    name = re.escape(text_of(kind).partition("<")[0].encode())
    return bool(re.search(rb"struct %s\b[^{(;]*(;|\{\s*\}|[({][^,;]*PhantomData)" % name, code.source.content))


def _is_made_up(result: Node) -> bool:
    return literal(result) is not None or bool(re.search(r"\+\+|\.(shift|pop|next)\(", text_of(result)))
