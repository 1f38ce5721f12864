"""What the configuration's sections are made of. Each type takes its value as people write it."""

from typing import Annotated, Any, ClassVar

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from stretto.core.dollar_limit import NO_LIMIT, DollarLimit, parse_dollar_limit
from stretto.core.text import parse_count, parse_dollars, parse_duration


def _scalar(value: Any) -> Any:
    """YAML reads `true` and `8080` as other types, where a command or a variable's value was meant."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _patterns(patterns: list[str]) -> list[str]:
    GitIgnoreSpec.from_lines(patterns)
    return patterns


def _inside_project(pattern: str) -> str:
    if pattern.startswith(("/", "~")) or ".." in pattern.split("/") or not pattern.strip("./"):
        raise ValueError(f"{pattern!r} is not a path within the project; give it relative to the project's folder")
    return pattern.removeprefix("./").rstrip("/")


def _reference(value: Any) -> Any:
    if isinstance(value, dict) and "runtime" in value and value.keys() <= {"runtime", "model"}:
        return ":".join(str(value[key]) for key in ("runtime", "model") if value.get(key))
    return value


def _dollar_limit(value: Any) -> DollarLimit:
    limit = NO_LIMIT if value is False else parse_dollar_limit(str(value))
    if not isinstance(limit, str) and limit <= 0:
        raise ValueError("it must be greater than 0, or `none` for no limit")
    return limit


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
OneOrMore = BeforeValidator(_listed, json_schema_input_type=list[Any] | str | bool)
Value = Annotated[str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_scalar, str | float | bool)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$"), BeforeValidator(_scalar)]
Texts = Annotated[list[Text], OneOrMore]
Patterns = Annotated[Texts, AfterValidator(_patterns)]
InnerPath = Annotated[Text, AfterValidator(_inside_project)]
InnerPaths = Annotated[list[InnerPath], OneOrMore]
Reference = Annotated[Text, BeforeValidator(_reference, str | dict[str, str])]  # to an agent
References = Annotated[list[Reference], OneOrMore]
Count = Annotated[int, Field(ge=1), BeforeValidator(lambda value: parse_count(str(value)), int | str)]
Whole = Annotated[int, Field(ge=0), BeforeValidator(lambda value: parse_count(str(value)), int | str)]
Dollars = Annotated[float, Field(gt=0), BeforeValidator(lambda value: parse_dollars(str(value)), float | str)]
DollarsOrNone = Annotated[DollarLimit, BeforeValidator(_dollar_limit, float | str | bool)]
Span = Annotated[float, BeforeValidator(lambda value: parse_duration(str(value)), float | str)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(lambda value: parse_duration(str(value)), float | str)]


def _publish_inert(schema: dict[str, Any], section: type["Section"]) -> None:
    schema["properties"] |= {key: {"description": "Accepted, but without effect."} for key in section.inert}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, json_schema_extra=_publish_inert)
    inert: ClassVar[tuple[str, ...]] = ()  # accepted with a warning, so that other programs' files still load

    @property
    def unused(self) -> tuple[str, ...]:
        """The keys that have no effect on this one."""
        return self.inert

    @model_validator(mode="before")
    @classmethod
    def _drop_unused(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        return {k: value for k, value in data.items() if k not in cls.inert and (value is not None or k not in known)}


def shorthand(key: str, section: type[Section], short: Any = str) -> BeforeValidator:
    """A section may be given as the value of its main key."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value}, section | short)
