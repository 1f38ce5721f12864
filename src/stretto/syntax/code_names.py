"""Which names a change to the code removed, renamed or moved."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from stretto.syntax.definitions import Definition
from stretto.syntax.imports import imports_in, is_import, module_name
from stretto.syntax.likeness import pair_by_likeness
from stretto.syntax.nodes import (
    BINDINGS,
    FUNCTIONS,
    IDENTIFIERS,
    NAMED_FUNCTIONS,
    STRINGS,
    field,
    field_text,
    members,
    shipped_children,
    target_of,
    value_of,
)
from stretto.syntax.source import Language, Source, SourceChange, descendants, text_of
from stretto.syntax.tokens import string_value, tokens_of

Kind = Literal["module", "type", "function", "value", "option"]

_TYPES = frozenset(
    {
        "abstract_class_declaration",
        "class_declaration",
        "class_definition",
        "enum_declaration",
        "enum_item",
        "interface_declaration",
        "mod_item",
        "record_declaration",
        "struct_item",
        "trait_item",
        "type_alias_declaration",
        "type_item",
        "type_spec",
    }
)
_SIGNATURES = frozenset({"function_signature_item", "macro_definition", "method_elem", "method_signature"})
_FIELDS = frozenset(
    {"const_spec", "enum_assignment", "enum_constant", "enum_variant", "field_declaration", "property_signature"}
)
_OWN_MEMBER = re.compile(r"(?:self|this|cls|(?:module\.)?exports|\w+\.prototype)\.(#?\w+)")
_OPTION = re.compile(r"(?:options?|opts|config|settings|kwargs)(?:\??\.(\w+)|\[['\"](\w+)['\"]\])")
_LEAST_LIKENESS = 0.6


@dataclass(frozen=True)
class CodeNames:
    """What became of the names in the changed code."""

    removed: frozenset[str] = frozenset()  # defined at the base and nowhere in the work, and not just renamed
    renamed: frozenset[tuple[str, str]] = frozenset()  # each old name with its new one; modules and folders too
    moved: frozenset[tuple[str, str]] = frozenset()  # each name with a module that offers it now, and did not


@dataclass(frozen=True, eq=False)
class _Declaration:
    kind: Kind
    owner: str  # the type or function that it belongs to, if any
    name: str
    node: Node
    source: Source
    language: Language

    def code(self) -> list[str]:
        """Without its own name, which a rename alters."""
        tokens = tokens_of([self.node], self.language, shipped_children)
        return ["" if token.text == self.name else token.text for token in tokens]


def code_names(changes: Iterable[SourceChange]) -> CodeNames:
    """Given the changes to files that are not tests."""
    changes = list(changes)
    before = [declaration for change in changes for declaration in _declarations_in(change.before)]
    after = [declaration for change in changes for declaration in _declarations_in(change.after)]
    renamed: set[tuple[str, str]] = set()
    for kind in ("module", "type", "function", "value", "option"):  # an owner's rename is known before its members'
        renamed.update(_renames_of(kind, before, after, dict(renamed)))
    renamed.update(_renamed_folders(before, after))
    kept = {declaration.name for declaration in after} | {old for old, _ in renamed}
    offered_before = _offers([change.before for change in changes], before)
    offered_after = _offers([change.after for change in changes], after)
    return CodeNames(
        removed=frozenset({declaration.name for declaration in before} - kept),
        renamed=frozenset(renamed),
        moved=frozenset(offered_after - offered_before),
    )


def lines_used_by(test: Definition, source: Source) -> list[int]:
    """The lines of this file's functions that the test names. To name a class is to name its constructor."""
    lines: set[int] = set()
    for declaration in _declarations_in(source):
        is_constructor = declaration.name in ("__init__", "__post_init__", "constructor")
        name = declaration.owner if is_constructor else declaration.name
        if declaration.kind == "function" and name in test.uses:
            lines.update(range(declaration.node.start_point.row + 1, declaration.node.end_point.row + 2))
    return sorted(lines)


def _renames_of(
    kind: str, before: list[_Declaration], after: list[_Declaration], known: dict[str, str]
) -> Iterator[tuple[str, str]]:
    """A name that its owner lost is renamed if the owner gained another one, for code that is alike."""
    old = {(known.get(each.owner, each.owner), each.name): each for each in before if each.kind == kind}
    new = {(each.owner, each.name): each for each in after if each.kind == kind}
    lost: dict[str, dict[str, list[str]]] = defaultdict(dict)
    gained: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for side, others, found in ((old, new, lost), (new, old, gained)):
        for (owner, name), declaration in side.items():
            if (owner, name) not in others:
                found[owner][name] = declaration.code()
    for owner, names in lost.items():
        yield from pair_by_likeness(names, gained[owner], _LEAST_LIKENESS)


def _renamed_folders(before: list[_Declaration], after: list[_Declaration]) -> Iterator[tuple[str, str]]:
    old = {each.source.path: each for each in before if each.kind == "module"}
    new = {each.source.path: each for each in after if each.kind == "module"}
    lost = {path: old[path].code() for path in old if path not in new}
    gained = {path: new[path].code() for path in new if path not in old}
    for old_path, new_path in pair_by_likeness(lost, gained, _LEAST_LIKENESS):
        folders = zip(old_path.split("/")[-2::-1], new_path.split("/")[-2::-1], strict=False)
        yield from ((old_name, new_name) for old_name, new_name in folders if old_name != new_name)


def _offers(sources: list[Source], declarations: list[_Declaration]) -> set[tuple[str, str]]:
    """Each name with the module that it can be imported from. A Python or Rust module also offers its imports."""
    offers = {(each.name, _importable_as(each.source)) for each in declarations if not each.owner}
    for source in sources:
        if source.language in ("python", "rust"):
            for statement in filter(is_import, members(source.root)):
                offers.update((found.name, _importable_as(source)) for found in imports_in(statement, source.language))
    return offers


def _importable_as(source: Source) -> str:
    if source.language in ("go", "java"):
        return posixpath.basename(posixpath.dirname(source.path))
    return module_name(source.path)


def _declarations_in(source: Source) -> Iterator[_Declaration]:
    language = source.language
    if language is None or not source.content.strip():
        return
    yield _Declaration("module", "", module_name(source.path), source.root, source, language)
    pending = [(source.root, "", "")]  # each node, with the type and the function that it lies in
    while pending:
        node, type_name, function = pending.pop()
        for kind, name, definition in _declared_by(node, is_local=bool(function)):
            owner = function if kind == "option" else _receiver_type(node) or type_name
            yield _Declaration(kind, owner, name, definition, source, language)
            if kind == "type":
                type_name = name
            elif kind == "function":
                function = type_name if name in ("__init__", "constructor") else name
        if node.type == "impl_item":
            type_name = field_text(node, "type").split("<")[0]
        elif node.type in FUNCTIONS:
            function = function or "unnamed"
        pending.extend((child, type_name, function) for child in reversed(shipped_children(node)) if child.is_named)


def _declared_by(node: Node, is_local: bool) -> Iterator[tuple[Kind, str, Node]]:
    name = field_text(node, "name")
    if node.type in _TYPES and name:
        yield "type", name, node
    elif node.type in NAMED_FUNCTIONS | _SIGNATURES and name:
        yield "function", name, node
    elif node.type in _FIELDS and name:
        yield from (("value", text_of(each), node) for each in node.children_by_field_name("name") if each.is_named)
    elif node.type in BINDINGS or node.type == "pair":
        yield from _bound_by(node, is_local)
    elif node.type in ("parameters", "formal_parameters", "parameter_list"):
        yield from (("option", text_of(each), each) for each in _parameter_names(node))
    elif node.type in ("member_expression", "subscript") and (option := _OPTION.fullmatch(text_of(node)[:100])):
        yield "option", option[1] or option[2], node
    elif node.type in STRINGS and re.fullmatch(r"--[a-z][\w-]*", flag := string_value(node)):
        yield "option", flag, node


def _bound_by(binding: Node, is_local: bool) -> Iterator[tuple[Kind, str, Node]]:
    target = field(binding, "key") if binding.type == "pair" else target_of(binding)
    value = field(binding, "value") if binding.type == "pair" else value_of(binding)
    if target is None:
        return
    kind: Kind = "function" if value and value.type in FUNCTIONS else "value"
    if member := _OWN_MEMBER.fullmatch(text_of(target)):
        yield kind, member[1], binding
    elif target.type in IDENTIFIERS and not is_local:
        yield kind, text_of(target), binding
    elif target.type == "object_pattern" and value and re.match(r"opt|config", text_of(value)):
        yield from (("option", text_of(name), name) for name in _parameter_names(target))


def _parameter_names(parameters: Node) -> Iterator[Node]:
    pending = members(parameters)[::-1]
    while pending:
        node = pending.pop()
        if node.type in ("identifier", "shorthand_property_identifier_pattern"):
            if text_of(node) not in ("self", "cls"):
                yield node
        elif node.type == "object_pattern":
            pending.extend(reversed(members(node)))
        elif named := node.children_by_field_name("name"):
            pending.extend(reversed(named))
        elif inner := field(node, "pattern", "left", "key"):
            pending.append(inner)
        elif node.type == "typed_parameter":
            pending.append(node.children[0])


def _receiver_type(node: Node) -> str:
    receiver = field(node, "receiver")
    types = [child for child in descendants(receiver) if child.type == "type_identifier"] if receiver else []
    return text_of(types[0]) if types else ""
