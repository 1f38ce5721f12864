"""Rewrites an expression so that it gives another value of the same type. A string only ever grows.

Python and JavaScript find out the type as they run. The compiled languages go by the function's declared result.
"""

import re

from tree_sitter import Node

from stretto.syntax.nodes import enclosing, field, field_text, members
from stretto.syntax.source import text_of

# It names no builtin, since the code around it may have given any of those names another meaning.
_PYTHON = (
    "(lambda v, f=lambda f, v, other: {"
    "'bool': lambda: not v, 'NoneType': lambda: 0, 'str': lambda: v + 'x', 'bytes': lambda: v + b'x', "
    "**{}.fromkeys(['int', 'float', 'complex', 'Decimal', 'Fraction', 'ndarray', 'float64', 'int64'], lambda: v + 1), "
    "**{}.fromkeys(['date', 'datetime', 'timedelta'], lambda: v + __import__('datetime').timedelta(1)), "
    "**{}.fromkeys(['PosixPath', 'PurePosixPath', 'WindowsPath'], lambda: v / 'x'), "
    "**{}.fromkeys(['set', 'frozenset'], lambda: v ^ {*([*v][:1] or [0])}), "
    "**{}.fromkeys(['generator', 'map', 'filter', 'zip', 'chain'], lambda: (f(f, x, x) for x in v)), "
    "**{}.fromkeys(['function', 'method', 'type', 'coroutine'], lambda: v), "
    "'list': lambda: [f(f, x, x) for x in v] + v[:1] or [0], "
    "'tuple': lambda: (*[f(f, x, x) for x in v],), "
    "'dict': lambda: {k: f(f, x, x) for k, x in v.items()} or {'x': 0}"
    "}.get(v.__class__.__name__, lambda: other)(): f(f, v, OTHER))"
)
_JAVASCRIPT_BODY = (
    "if (typeof v === 'boolean') return !v; "
    "if (typeof v === 'number' || typeof v === 'bigint') return ++v; "
    "if (typeof v === 'string') return v + 'x'; "
    "if (typeof v === 'function') return v; "
    "if (v === null || v === undefined) return 0; "
    "if (depth > 3) return v; "
    "if (typeof v.then === 'function') return v.then((x) => wrong(x, depth)); "
    "if (v instanceof Date) return new Date(+v + 864e5); "
    "if (v instanceof Set || v instanceof Map) return new v.constructor(Array.from(v).slice(1)); "
    "if (Array.isArray(v)) return v.map((x) => wrong(x, depth + 1)).concat(v.length ? [v[0]] : [0]); "
    "if (v.constructor && v.constructor.name !== 'Object') return depth ? v : OTHER; "
    "const copy = {}; Object.keys(v).forEach((key) => { copy[key] = wrong(v[key], depth + 1); }); return copy;"
)
_GO_NUMBER = re.compile(r"u?int\d*|float\d+|byte|rune|uintptr|time\.Duration")
_RUST_INTEGER = re.compile(r"[iu](\d+|size)")
_JAVA_EMPTY = {
    "Collection": "new java.util.ArrayList<>()",
    "Iterable": "new java.util.ArrayList<>()",
    "List": "new java.util.ArrayList<>()",
    "Map": "new java.util.HashMap<>()",
    "Optional": "Optional.empty()",
    "Set": "new java.util.HashSet<>()",
    "Stream": "Stream.empty()",
}


def wrong_in_python(expression: str, loses_objects: bool) -> str:
    """An object of a type that it does not know becomes None if `loses_objects`, and otherwise stays."""
    return f"{_PYTHON.replace('OTHER', 'None' if loses_objects else 'v')}(({expression}))"


def wrong_in_javascript(expression: str, loses_objects: bool, is_typed: bool) -> str:
    """The signature keeps the type that TypeScript infers, which the tests' own files are checked against."""
    signature = "<T>(v: T, depth = 0): T" if is_typed else "(v, depth = 0)"
    body = _JAVASCRIPT_BODY.replace("OTHER", "undefined" if loses_objects else "v")
    return f"(function wrong{signature} {{ {body} }})(({expression}))"


def wrong_in_go(results: Node, function: Node, declared_types: dict[str, Node]) -> str | None:
    """For the expressions of a return statement. It alters an error that is passed up, or else the first it can."""
    types = _go_result_types(function)
    values = [text_of(value) for value in members(results)]
    order = list(range(len(types)))
    if len(values) > 1 and values[-1] != "nil" and types and text_of(types[-1]) == "error":
        order.insert(0, order.pop())
    for index in order:
        altered = [f"v{position}" for position in range(len(types))]
        if statements := _alter_in_go(altered[index], types[index], declared_types):
            parameters = ", ".join(f"{name} {text_of(type_)}" for name, type_ in zip(altered, types, strict=True))
            signature = f"func({parameters}) ({', '.join(text_of(type_) for type_ in types)})"
            return f"{signature} {{ {statements}; return {', '.join(altered)} }}({text_of(results)})"
    return None


def _go_result_types(function: Node) -> list[Node]:
    result = field(function, "result")
    if result is None or result.type != "parameter_list":
        return [result] if result else []
    types = []
    for parameter in members(result):
        if type_ := field(parameter, "type"):
            types.extend([type_] * max(1, len(parameter.children_by_field_name("name"))))
    return types


def _alter_in_go(variable: str, type_: Node, declared_types: dict[str, Node]) -> str | None:
    if type_.type == "pointer_type":
        pointee = declared_types.get(text_of(type_).lstrip("*"))
        fields = _alter_go_fields("copied", pointee) if pointee else ""
        return f"if {variable} != nil {{ copied := *{variable}; {fields}; {variable} = &copied }}" if fields else None
    underlying = declared_types.get(text_of(type_), type_)
    if text_of(underlying) == "error":
        return f"if {variable} == nil {{ {variable} = struct{{ error }}{{}} }} else {{ {variable} = nil }}"
    if underlying.type == "slice_type":
        grown = f"append({variable}[:len({variable}):len({variable})], {variable}[0])"
        return f"if len({variable}) > 0 {{ {variable} = {grown} }} else {{ {variable} = make({text_of(type_)}, 1) }}"
    if underlying.type == "map_type":
        return f"{variable} = {text_of(type_)}{{}}"
    return _alter_go_scalar(variable, text_of(underlying)) or _alter_go_fields(variable, underlying) or None


def _alter_go_fields(variable: str, struct: Node) -> str:
    statements = []
    for declaration in members(struct.children[-1]) if struct.type == "struct_type" else ():
        for name in declaration.children_by_field_name("name"):
            if text_of(name) != "_":
                statements.append(_alter_go_scalar(f"{variable}.{text_of(name)}", field_text(declaration, "type")))
    return "; ".join(statement for statement in statements if statement)


def _alter_go_scalar(variable: str, type_: str) -> str | None:
    if _GO_NUMBER.fullmatch(type_):
        return f"{variable}++"
    statements = {
        "bool": f"{variable} = !{variable}",
        "string": f'{variable} += "x"',
        "time.Time": f"{variable} = {variable}.AddDate(0, 0, 1)",
    }
    return statements.get(type_)


def wrong_in_rust(expression: str, function: Node, structs: dict[str, Node]) -> str | None:
    type_ = field(function, "return_type")
    if type_ is None or "impl " in text_of(type_):
        return None
    if formatter := re.search(r"(\w+): &mut [\w:]*Formatter", field_text(function, "parameters")):
        is_written = text_of(type_).endswith("Result")
        return (
            f'{{ let v: {text_of(type_)} = {expression}; v.and({formatter[1]}.write_str("x")) }}'
            if is_written
            else None
        )
    owner = enclosing(function, ("impl_item",))
    if owner and (own_fields := structs.get(field_text(owner, "type"))):
        structs = structs | {"Self": own_fields}
    altered = _alter_in_rust(type_, structs, is_error=expression.startswith("Err("))
    is_constant = any(child.type == "function_modifiers" and "const" in text_of(child) for child in function.children)
    if altered is None or (is_constant and type_.type != "primitive_type"):
        return None
    return f"{{ let v: {text_of(type_)} = {expression}; {altered} }}"


def _alter_in_rust(type_: Node, structs: dict[str, Node], is_error: bool = False) -> str | None:
    """An expression over `v`."""
    text = text_of(type_)
    if _RUST_INTEGER.fullmatch(text):
        return "v ^ 1"
    name = (field_text(type_, "type") if type_.type == "generic_type" else text).split("::")[-1]
    inner = next(iter(members(field(type_, "type_arguments"))), None)
    if name == "Result" and inner is not None and is_error:
        return "v.or(Ok(Default::default()))" if inner.type in ("unit_type", "primitive_type") else None
    if name in ("Option", "Result") and inner is not None and (altered := _alter_in_rust(inner, structs)):
        return f"v.map(|v| {altered})"
    if type_.type == "tuple_type" and (altered := _alter_in_rust(members(type_)[0], structs)):
        return f"{{ let mut all = v; let v = all.0; all.0 = {altered}; all }}"
    if name in structs:
        return _alter_rust_fields(structs[name])
    if re.fullmatch(r"&('\w+ )?str", text):
        return '&*Box::leak([v, "x"].concat().into_boxed_str())'
    expressions = {
        "bool": "!v",
        "char": "if v == 'x' { 'y' } else { 'x' }",
        "Duration": "v + v",
        "f32": "v + 1.0",
        "f64": "v + 1.0",
        "Option": "v.filter(|_| false)",
        "Ordering": "v.reverse()",
        "PathBuf": 'v.join("x")',
        "String": 'v + "x"',
        "SystemTime": "v + std::time::Duration::from_secs(1)",
        "Vec": "{ let mut v = v; v.pop(); v }" if text != "Vec<u8>" else "{ let mut v = v; v.push(b'x'); v }",
    }
    return expressions.get(name)


def _alter_rust_fields(fields: Node) -> str | None:
    named = {field_text(each, "name"): field(each, "type") for each in members(fields) if field(each, "name")}
    numbered = {str(index): type_ for index, type_ in enumerate(fields.children_by_field_name("type"))}
    statements = [
        f"let v = all.{name}; all.{name} = {altered};"
        for name, type_ in (named | numbered).items()
        if type_ and type_.type == "primitive_type" and (altered := _alter_in_rust(type_, {}))
    ]
    return f"{{ let mut all = v; {' '.join(statements)} all }}" if statements else None


def wrong_in_java(expression: str, type_: str) -> str | None:
    if expression == "null":
        return None
    if type_ in ("boolean", "Boolean"):
        return f"!({expression})"
    if type_ in ("int", "long", "float", "double", "Integer", "Long", "Float", "Double"):
        return f"({expression}) + 1"
    if type_ in ("byte", "short", "char"):
        return f"({type_}) (({expression}) + 1)"
    if type_ in ("String", "CharSequence"):
        return f'({expression}) + "x"'
    if type_ in ("BigDecimal", "BigInteger"):
        return f"({expression}).add({type_}.ONE)"
    empty = _JAVA_EMPTY.get(type_.split("<")[0]) if type_.endswith(">") else None
    return f"true ? {empty} : ({expression})" if empty else None
