"""Answers that have to fit a JSON Schema."""

import json
import re
from typing import Any

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.text import one_line

MAX_SCHEMA = 50_000


def check_schema(schema: Json) -> Json:
    from jsonschema import Draft202012Validator, SchemaError

    if len(text := json.dumps(schema)) > MAX_SCHEMA or re.search(r'"\$(dynamicR|r)ef": "(?!#)', text):
        raise Invalid(f"`returns` must be under {MAX_SCHEMA:,} characters, and refer to nothing outside itself.")
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Invalid(f"`returns` is not a JSON Schema: {one_line(error.message)}.") from None
    return schema


def read_typed(answer: str, schema: Json) -> Any:
    """The value may stand alone or in a fence. Where text is wanted, plain text will do."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    fenced = re.findall(r"(?ms)^```\w*\n(.*?)^```", answer)
    try:
        value = json.loads(fenced[-1] if fenced and schema.get("type") != "string" else answer)
    except (ValueError, RecursionError) as error:
        if schema.get("type") != "string":
            raise Invalid(f"it is not JSON ({error})") from None
        value = answer
    if schema.get("type") == "string" and not isinstance(value, str):
        value = answer
    try:
        problem = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError):
        raise Invalid("the schema refers to a part that it does not have") from None
    if problem:
        raise Invalid(f"at {problem.json_path}, {one_line(problem.message, 500)}")
    return value
