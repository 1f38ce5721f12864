"""The ways in which one node of a syntax tree can be broken."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from tree_sitter import Node

from stretto.syntax import wrong_values
from stretto.syntax.hazards import mentions_paths
from stretto.syntax.nodes import (
    BINDINGS,
    BLOCKS,
    CALLS,
    CONDITIONAL_LOOPS,
    FUNCTIONS,
    STRINGS,
    ancestors,
    callee_of,
    chain_of,
    enclosing,
    field,
    field_text,
    members,
    target_of,
    value_of,
)
from stretto.syntax.source import Language, Source, descendants, text_of

_BRANCHES = frozenset({"if_statement", "if_expression", "elif_clause", "ternary_expression", "conditional_expression"})
_OPERATIONS = frozenset({"binary_expression", "binary_operator", "boolean_operator", "comparison_operator"})
_COMPARISONS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "==", "===": "!==", "!==": "==="}
_ARITHMETIC = {"-": "+", "*": "+", "/": "*", "//": "*"}
_NUMBERS = frozenset(
    {
        "decimal_floating_point_literal",
        "decimal_integer_literal",
        "float",
        "float_literal",
        "int_literal",
        "integer",
        "integer_literal",
        "number",
    }
)
_TRUTH_VALUES = {"True": "False", "False": "True", "true": "false", "false": "true"}
_INDEXES = frozenset({"subscript", "subscript_expression", "index_expression", "slice_expression", "array_access"})
_NOT_WORTH_ALTERING = FUNCTIONS | {"class", "none", "null", "undefined", "this", "yield", "jsx_element"}
_WHOLE_PART = re.compile(r"(0|[1-9][\d_]*?)(?=$|\.|_?[iuf]\d|_?[iu]size|[LlFfDdn]$)")
_IS_MISSING = re.compile(r"(\bis|===?)\s*(None|nil|null|undefined)\b|^\(?(not |!)[\w.]+\)?$|\.is_(none|empty)\(")
_IS_PRESENT = re.compile(r"(\bis not|!==?)\s*(None|nil|null|undefined)\b|^\(?[\w.]+\)?$|\.is_some\(|instance")
_RAISES = re.compile(r"\s*(raise|throw|panic|unreachable|todo|unimplemented|bail)\b")
# Without one of these calls, a program hangs or crashes rather than gives a wrong result.
_VITAL_CALL = re.compile(
    r"super|__init__|lock|acquire|release|close|wait|done|notify|resolve|reject|next|callback|^cb$"
)


class Rank(IntEnum):
    """The lower, the likelier that a real test notices."""

    RESULT = 0
    CONDITION = 1
    OPERATOR = 2
    LITERAL = 3
    STATEMENT = 4
    CRASH = 5


@dataclass(frozen=True)
class Breakage:
    rank: Rank
    node: Node
    replacement: str
    what: str


def raises(node: Node) -> bool:
    return bool(_RAISES.match(text_of(node)))


class BreakageFinder:
    """Finds the breakages of one file's nodes."""

    def __init__(self, source: Source, language: Language) -> None:
        self.source = source
        self.language = language

    def breakages_of(self, node: Node) -> Iterator[Breakage]:
        if self._is_result(node):
            yield from self._break_result(node)
        if node.type in _BRANCHES:
            yield from self._break_condition(node)
        elif node.type in _OPERATIONS:
            yield from self._break_operator(node)
        elif node.type in _NUMBERS or node.type in ("true", "false"):
            yield from _break_literal(node)
        elif node.type in STRINGS:
            yield from _break_string(node)
        elif node.type in BINDINGS:
            yield from self._break_assignment(node)
        elif node.type == "expression_statement":
            yield from self._drop_call(node)

    def _is_result(self, node: Node) -> bool:
        parent = node.parent
        if parent is None or not node.is_named or node.is_extra:
            return False
        if self.language == "rust":
            return _is_rust_result(node)
        if parent.type in ("arrow_function", "lambda"):
            return field(parent, "body") == node and node.type not in BLOCKS
        return parent.type in ("return_statement", "yield", "yield_expression")

    def _break_result(self, node: Node) -> Iterator[Breakage]:
        function = enclosing(node, FUNCTIONS)
        text = text_of(node)
        if function is None or node.type in FUNCTIONS:
            return
        if self.language == "go":
            wrong = wrong_values.wrong_in_go(node, function, self._declared_types)
        elif self.language == "rust":
            wrong = wrong_values.wrong_in_rust(text, function, self._declared_types)
        elif self.language == "java":
            wrong = wrong_values.wrong_in_java(text, field_text(function, "type"))
        elif text in ("self", "this", "NotImplemented"):
            return
        elif _makes_object(node):
            lost = f"(({text}), None)[1]" if self.language == "python" else self._wrong(text, loses_objects=True)
            yield Breakage(Rank.CRASH, node, lost, "the result was lost")
            return
        else:
            wrong = self._wrong(text, loses_objects=True)
        if wrong:
            yield Breakage(Rank.RESULT, node, wrong, "the result was altered")
        else:
            yield from self._crash(node)

    def _crash(self, result: Node) -> Iterator[Breakage]:
        if self.language == "rust":
            yield Breakage(Rank.CRASH, result, f"{{ if true {{ panic!() }} {text_of(result)} }}", "it panicked")
        elif statement := result.parent:
            if self.language == "go":
                yield Breakage(Rank.CRASH, statement, f"if true {{ panic(0) }}; {text_of(statement)}", "it panicked")
            else:
                thrown = f"{{ if (true) throw new IllegalStateException(); {text_of(statement)} }}"
                yield Breakage(Rank.CRASH, statement, thrown, "it threw an exception")

    def _wrong(self, expression: str, loses_objects: bool) -> str:
        if self.language == "python":
            return wrong_values.wrong_in_python(expression, loses_objects)
        return wrong_values.wrong_in_javascript(expression, loses_objects, is_typescript(self.source))

    @cached_property
    def _declared_types(self) -> dict[str, Node]:
        """What this file's Go types stand for, or the fields of its Rust structs."""
        items = members(self.source.root)
        specs = [spec for item in items for spec in (item, *members(item)) if spec.type in ("type_spec", "struct_item")]
        return {field_text(spec, "name"): type_ for spec in specs if (type_ := field(spec, "type", "body"))}

    def _break_condition(self, branch: Node) -> Iterator[Breakage]:
        condition = _condition_of(branch)
        if condition is None or enclosing(branch, FUNCTIONS) is None or _binds_names(condition):
            return
        text = text_of(condition)
        safe_value = _safe_value(branch, condition)
        if safe_value is None:
            replacement = f"not ({text})" if self.language == "python" else f"!({text})"
            what = "the condition was negated"
        elif mentions_paths(condition):
            return
        else:
            suffixes = ("and False", "or True") if self.language == "python" else ("&& false", "|| true")
            replacement = f"({text}) {suffixes[safe_value]}"
            what = "the condition always held" if safe_value else "the condition never held"
        if self.language in ("java", "javascript"):
            replacement = f"({replacement})"
        yield Breakage(Rank.CONDITION, condition, replacement, what)

    def _break_operator(self, operation: Node) -> Iterator[Breakage]:
        operator = field(operation, "operator", "operators")
        if operator is None or _steers(operation):
            return
        old = text_of(operator)
        has_sequence = any(operand.type in STRINGS or operand.type == "list" for operand in members(operation))
        new = _COMPARISONS.get(old)
        if new and (_IS_MISSING.search(text_of(operation)) or _IS_PRESENT.search(text_of(operation))):
            return
        if old in _ARITHMETIC and not has_sequence and not mentions_paths(operation) and not _is_index(operation):
            new = _ARITHMETIC[old]
        if new:
            yield Breakage(Rank.OPERATOR, operator, new, f"`{old}` became `{new}`")

    def _break_assignment(self, binding: Node) -> Iterator[Breakage]:
        value = value_of(binding)
        target = target_of(binding)
        if value is None or target is None or _is_in_conditional_loop(binding) or text_of(target).startswith("__"):
            return
        if self.language in ("python", "javascript"):
            is_empty = value.type in ("list", "dictionary", "array", "object", "tuple") and not members(value)
            is_plain = not (is_empty or value.type in _NOT_WORTH_ALTERING or value.type in BINDINGS)
            if is_plain and not _makes_object(value) and enclosing(binding, FUNCTIONS):
                wrong = self._wrong(text_of(value), loses_objects=False)
                yield Breakage(Rank.STATEMENT, value, wrong, "the value that is assigned was altered")
        elif self.language == "java" and (altered := wrong_values.wrong_in_java(text_of(value), _java_type(binding))):
            yield Breakage(Rank.STATEMENT, value, altered, "the value that is assigned was altered")
        else:
            yield from self._repeat_or_drop(binding, target)

    def _repeat_or_drop(self, binding: Node, target: Node) -> Iterator[Breakage]:
        statement = binding if self.language == "go" else binding.parent
        if statement is None or not _stands_in_block(statement):
            return
        operator = field_text(binding, "operator")
        if operator in ("+=", "-=", "*="):
            twice = f"{text_of(binding)}; {text_of(binding)}"
            yield Breakage(Rank.STATEMENT, binding, twice, f"`{operator}` was applied twice")
        elif re.search(r"[.\[]", text_of(target)) and "assignment" in binding.type:
            function = enclosing(binding, FUNCTIONS)
            if function and function.type != "constructor_declaration" and not mentions_paths(binding):
                yield Breakage(Rank.STATEMENT, statement, self._dropped(statement), "the assignment was dropped")

    def _drop_call(self, statement: Node) -> Iterator[Breakage]:
        call = statement.children[0]
        if call.type in ("await", "await_expression", "try_expression") and members(call):
            call = members(call)[0]
        if call.type not in CALLS or not _stands_in_block(statement) or enclosing(statement, FUNCTIONS) is None:
            return
        if _VITAL_CALL.search(callee_of(call).lower()) or mentions_paths(call) or _is_in_conditional_loop(statement):
            return
        yield Breakage(Rank.STATEMENT, statement, self._dropped(statement), "the call was dropped")

    def _dropped(self, statement: Node) -> str:
        """The statement stays in the text, so that no variable or import becomes unused."""
        if self.language == "python":
            return f"False and ({text_of(statement)})"
        condition = "false" if self.language in ("go", "rust") else "(false)"
        return f"if {condition} {{ {text_of(statement)} }}"


def is_typescript(source: Source) -> bool:
    return source.path.endswith((".ts", ".tsx", ".mts", ".cts"))


def _is_rust_result(node: Node) -> bool:
    """Whether the node is returned, or is the last expression of a function or of a branch that ends one."""
    passes_on = ("block", "else_clause", "expression_statement", "if_expression", "match_block", "match_expression")
    if node.type in (*passes_on, "match_arm", "return_expression", "loop_expression") or raises(node):
        return False
    if node.type.endswith(("_declaration", "_item", "_statement")) or node.type in ("for_expression", "label"):
        return False
    child = node
    for parent in ancestors(node):
        if parent.type == "return_expression":
            return True
        if parent.type in FUNCTIONS:
            return field(parent, "body") == child and field(parent, "return_type") is not None
        if parent.type in ("block", "match_arm"):
            is_result = members(parent)[-1] == child
        elif parent.type == "expression_statement":
            is_result = parent.children[-1].type != ";"
        else:
            is_result = parent.type in passes_on and child != field(parent, "condition", "value")
        if not is_result:
            return False
        child = parent
    return False


def _java_type(binding: Node) -> str:
    """That of a new local variable, or of the parameter that is assigned. Empty if it is not known."""
    if binding.parent and binding.parent.type == "local_variable_declaration":
        return "" if field(binding, "dimensions") else field_text(binding.parent, "type")
    method = enclosing(binding, FUNCTIONS)
    for parameter in members(field(method, "parameters")) if method else ():
        if field_text(parameter, "name") == field_text(binding, "right") and not field(parameter, "dimensions"):
            return field_text(parameter, "type")
    return ""


def _makes_object(node: Node) -> bool:
    chain = chain_of(node) if node.type in CALLS else []
    return bool(chain) and (chain[-1].lstrip("_")[:1].isupper() or chain[-1] == "cls")


def _condition_of(branch: Node) -> Node | None:
    return members(branch)[1] if branch.type == "conditional_expression" else field(branch, "condition")


def _binds_names(condition: Node) -> bool:
    return any(
        node.type == "let_condition" or (node.type == "instanceof_expression" and field(node, "name", "pattern"))
        for node in descendants(condition)
    )


def _safe_value(branch: Node, condition: Node) -> bool | None:
    """For a condition whose negation would make sound calls raise an error, the fixed value that does not."""
    if any(raises(statement) for statement in members(field(branch, "consequence"))):
        return False
    consequence = field(branch, "consequence")
    if consequence and raises(consequence):
        return False
    alternative = field(branch, "alternative")
    if alternative and any(raises(node) for node in descendants(alternative) if node.type.endswith("_statement")):
        return True
    if _IS_MISSING.search(text_of(condition)):
        return True
    return False if _IS_PRESENT.search(text_of(condition)) else None


def _steers(node: Node) -> bool:
    """Whether the node is in the head of a loop, or in a condition that guards against an error."""
    child = node
    for parent in ancestors(node):
        if parent.type in BLOCKS:
            break
        if parent.type in CONDITIONAL_LOOPS or parent.type in ("for_statement", "for_clause"):
            return True
        if parent.type in _BRANCHES and child == _condition_of(parent):
            return _safe_value(parent, child) is not None or enclosing(parent, FUNCTIONS) is None
        child = parent
    return False


def _is_index(node: Node) -> bool:
    """Another index is likelier to be out of range, or to cut a string short, than to be merely wrong."""
    return enclosing(node, _INDEXES) is not None


def _is_in_conditional_loop(node: Node) -> bool:
    """Such a loop may depend on the statement to end."""
    for loop in ancestors(node):
        is_bare_go_loop = loop.type == "for_statement" and not field(loop, "left", "condition")
        if loop.type in CONDITIONAL_LOOPS or (is_bare_go_loop and not members(loop)[0].type.endswith("_clause")):
            return True
    return False


def _stands_in_block(statement: Node) -> bool:
    is_statement = statement.type in ("expression_statement", "assignment_statement")
    return is_statement and statement.parent is not None and statement.parent.type in BLOCKS


def _break_literal(literal: Node) -> Iterator[Breakage]:
    old = text_of(literal)
    whole = _WHOLE_PART.match(old)
    if _is_index(literal) or _steers(literal) or (literal.parent and literal.parent.type == "field_expression"):
        return
    if old in _TRUTH_VALUES:
        new = _TRUTH_VALUES[old]
    elif whole:
        number = int(whole[0].replace("_", "")[:100])
        is_largest_of_type = number >= 127 and number & (number + 1) == 0
        new = f"{number - 1 if is_largest_of_type else number + 1}{old[whole.end() :]}"
    else:
        return
    yield Breakage(Rank.LITERAL, literal, new, f"`{old}` became `{new}`")


def _break_string(string: Node) -> Iterator[Breakage]:
    """Only a string that is stored, compared or written. One that is a key or an option would raise an error."""
    holder = string.parent
    if holder is not None and holder.type in ("expression_list", "literal_element", "token_tree"):
        holder = holder.parent
    if holder is None or _steers(string):
        return
    is_written = holder.type == "macro_invocation" and callee_of(holder) in ("write", "writeln", "format")
    is_value = holder.type in ("pair", "keyed_element", "field_initializer") and holder.end_byte == string.end_byte
    is_stored = holder.type in BINDINGS and not text_of(holder).startswith("__")
    if is_written or is_value or is_stored or holder.type in _OPERATIONS:
        text = text_of(string)
        closing = re.search(r"""(\"\"\"|'''|["'`]#*)$""", text[1:])
        if closing:
            yield Breakage(Rank.LITERAL, string, f"{text[: -len(closing[0])]}x{closing[0]}", "the string was altered")
