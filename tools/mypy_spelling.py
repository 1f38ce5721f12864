"""A mypy plugin that rejects the misspelt names which mypy alone lets through.

mypy rejects `facts["comit"]` and `event.kind == "endde"`. With this plugin it also rejects:

    facts.get("comit")
    "comit" in facts
    event.kind in ("ended", "claimde")

It uses parts of mypy that are not a stable interface. `tests/unit/test_declarations.py` fails if they change.
"""

from collections.abc import Callable

from mypy import errorcodes
from mypy.nodes import ComparisonExpr, Expression, ListExpr, SetExpr, StrExpr, TupleExpr
from mypy.plugin import MethodContext, Plugin
from mypy.plugins.default import typed_dict_get_callback
from mypy.typeops import try_getting_str_literals
from mypy.types import LiteralType, NoneType, Type, TypedDictType, flatten_nested_unions, get_proper_types


class SpellingPlugin(Plugin):
    """Tells mypy which method calls to hand to the checks below. `x in y` counts as a call of `__contains__`."""

    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        if fullname == "typing.Mapping.get":
            return _check_get
        if fullname.endswith(".__contains__"):
            return _check_membership
        return None


def plugin(version: str) -> type[Plugin]:
    return SpellingPlugin


def _check_get(call: MethodContext) -> Type:
    for message in _unknown_keys(call):
        call.api.fail(message, call.context, code=errorcodes.TYPEDDICT_ITEM)
    return typed_dict_get_callback(call)  # mypy's own hook, which this one takes the place of


def _check_membership(call: MethodContext) -> Type:
    if isinstance(call.context, ComparisonExpr):
        for message in _unknown_keys(call) + _impossible_members(call, call.context.operands[-1]):
            _fail_within_in(call, message)
    return call.default_return_type


def _unknown_keys(call: MethodContext) -> list[str]:
    """A message for each key that the call asks a TypedDict for, and that it does not declare."""
    if not isinstance(call.type, TypedDictType) or not call.args or not call.args[0]:
        return []
    keys = try_getting_str_literals(call.args[0][0], call.arg_types[0][0]) or []
    return [f'The TypedDict has no key "{key}"' for key in keys if key not in call.type.items]


def _impossible_members(call: MethodContext, container: Expression) -> list[str]:
    """For `x in ("a", "b")` where `x` is a Literal: a message for each string that it cannot be."""
    if not isinstance(container, TupleExpr | ListExpr | SetExpr):
        return []
    options = get_proper_types(flatten_nested_unions([call.arg_types[0][0]]))
    values = [option.value for option in options if isinstance(option, LiteralType)]
    if not values or not all(isinstance(option, LiteralType | NoneType) for option in options):
        return []
    members = [item.value for item in container.items if isinstance(item, StrExpr)]
    return [f'The value is never "{member}"' for member in members if member not in values]


def _fail_within_in(call: MethodContext, message: str) -> None:
    """mypy discards the errors of `__contains__` and tries `__iter__` next, so step around the filter that does so."""
    filters = call.api.msg.errors._watchers
    innermost = filters.pop()
    call.api.fail(message, call.context, code=errorcodes.COMPARISON_OVERLAP)
    filters.append(innermost)
