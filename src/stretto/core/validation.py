"""Typed input and output as dataclasses. pydantic is loaded only to check input, since it is slow to import."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar, dataclass_transform, get_args, get_origin

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.text import nearest, one_line

T = TypeVar("T")
MAX_ID = 256
MAX_BYTES = 2**20  # of one object or request
MAX_DEPTH = 32
ID = rf"^[^\x00-\x1f\x7f]{{1,{MAX_ID}}}$"
ID_ADVICE = f"should be one line of 1 to {MAX_ID} characters"


class Rule:
    """Constraints for `Annotated`, by pydantic's names."""

    def __init__(self, **constraints: object) -> None:
        self.constraints = constraints

    def __get_pydantic_core_schema__(self, source: object, handler: Any) -> Json:
        return {**handler(source), **self.constraints}


Id = Annotated[str, Rule(pattern=ID)]
Text = Annotated[str, Rule(max_length=MAX_BYTES)]
Percent = Annotated[int, Rule(ge=0, le=100)]
Whole = Annotated[int, Rule(ge=0, le=10**9)]
Count = Annotated[int, Rule(ge=1, le=10**9)]
Seconds = Annotated[float, Rule(ge=0, le=10**9)]


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
class Shape:
    """The base of what a surface takes or gives.

    Each subclass is a dataclass that crosses a surface. They share what `dataclass` would take long to generate.
    """

    __pydantic_config__: ClassVar[Json] = {"revalidate_instances": "always"}
    aliases: ClassVar[Mapping[str, str]] = {}  # other names under which a field is taken
    optional: ClassVar[Sequence[str]] = ()  # fields that are left out of its JSON while they are empty

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(kw_only=True, eq=False, repr=False)(cls)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: Any) -> Any:
        from pydantic_core import core_schema

        words = {each.name for each in fields(cls) if get_origin(each.type) is Literal}  # type: ignore[arg-type]

        def tidy(data: Any) -> Any:
            """A null is a field left out, and a keyword may be in any letter case."""
            if not isinstance(data, dict):
                return data
            given = {name: data[alias] for alias, name in cls.aliases.items() if alias in data} | data
            return {
                key: value.strip().lower() if key in words and isinstance(value, str) else value
                for key, value in given.items()
                if value is not None and key not in cls.aliases
            }

        return core_schema.no_info_before_validator_function(tidy, handler(source))


def parse(shape: type[T], value: object, name: str = "") -> T:
    """Check a value from outside. `name` is what it is called in a message."""
    try:
        return adapter(shape).validate_python(value)  # type: ignore[arg-type, no-any-return]
    except ValueError as error:
        raise Invalid(explain(error.errors(), name, shape)) from None  # type: ignore[attr-defined]


@cache
def adapter(shape: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(shape)


def explain(problems: Sequence[Any], name: str = "", shape: Any = None) -> str:
    """The first of pydantic's complaints, as a sentence. A mistyped key explains a missing one, so it goes first."""
    unknown = ("unexpected_keyword_argument", "extra_forbidden")
    problem = min(problems, key=lambda each: each["type"] not in unknown)
    where = one_line(".".join(map(str, [name, *problem["loc"]])).strip("."), 100)
    subject = f"`{where}`" if where else "The input"
    if problem["type"] in unknown:
        guess = nearest(str(problem["loc"][-1])[:100], getattr(shape, "__dataclass_fields__", ()))
        return f"{subject} is not a known field; {f'did you mean `{guess}`?' if guess else 'remove it.'}"
    if problem["type"] == "value_error":
        return str(problem["msg"]).removeprefix("Value error, ")
    causes = {
        "missing": "is missing",
        "string_pattern_mismatch": ID_ADVICE,
        "string_unicode": "is not valid Unicode",
        "json_invalid": "is not valid JSON",
        **dict.fromkeys(("dataclass_type", "model_attributes_type", "dict_type"), "should be a JSON object"),
    }
    return f"{subject} {causes.get(problem['type']) or problem['msg'].partition(' ')[2]}; correct it."


def shown(value: Shape) -> Json:
    """A `default` for `json.dumps`."""
    return {name: each for name, each in vars(value).items() if each or name not in value.optional}


def brief(value: Any, depth: int = 0) -> Any:
    """As plain JSON values, less the fields that are at their defaults."""
    if depth > MAX_DEPTH:
        raise Invalid(f"The input is nested more than {MAX_DEPTH} levels deep; flatten it.")
    if isinstance(value, Shape):
        usual = _defaults(type(value))  # type: ignore[arg-type]
        value = {name: each for name, each in vars(value).items() if each != usual[name]}
    if isinstance(value, dict):
        return {key: brief(each, depth + 1) for key, each in value.items()}
    return [brief(each, depth + 1) for each in value] if isinstance(value, list | tuple) else value


def revive(shape: type[T], data: Json) -> T:
    """The reverse of `brief`, for what was checked before it was stored."""
    nested = {
        name: [revive(inner, each) for each in value] if isinstance(value, list) else revive(inner, value)
        for name, inner in _nested(shape).items()  # type: ignore[arg-type]
        if (value := data.get(name))
    }
    return shape(**data | nested)


def bounded(data: object) -> str:
    """As JSON, if it can be stored."""
    try:
        text = json.dumps(data, allow_nan=False, ensure_ascii=False)
        size = len(text.encode())
    except (TypeError, ValueError) as error:
        raise Invalid(f"The input holds what JSON cannot ({one_line(str(error), 100)}); remove it.") from None
    if size > MAX_BYTES:
        raise Invalid(f"The input would be over {MAX_BYTES:,} bytes; keep large material in a file, and name that.")
    return text


@cache
def _defaults(shape: Any) -> Json:
    """Not those that differ each time, such as a new id."""
    empty: dict[object, object] = {list: [], dict: {}}
    return {each.name: empty.get(each.default_factory, each.default) for each in fields(shape)}


@cache
def _nested(shape: Any) -> dict[str, type[Shape]]:
    options = ((each.name, option) for each in fields(shape) for option in (each.type, *get_args(each.type)))
    return {name: option for name, option in options if isinstance(option, type) and issubclass(option, Shape)}
