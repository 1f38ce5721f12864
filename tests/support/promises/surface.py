"""The public surface, as a flat map from `a > b > c` to its facts. `make surface` runs this to record additions."""

import dataclasses
import inspect
import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import click

SNAPSHOT = Path(__file__).parents[2] / "surface.json"
PLAIN = (str, int, float, bool, tuple, list, type(None))
RUNTIME_ATTRIBUTES = ["arguments", "can", "endpoint", "keys", "program", "settings", "state"]


def kept():
    return json.loads(SNAPSHOT.read_text())


def breaks(old, new):
    """What a program written against `old` would miss. Lists may grow, and the required become optional."""
    for name, facts in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        for key, was in facts.items():
            now = new[name].get(key)
            if key == "required" or (key in ("choices", "types") and now is None):
                continue
            if not (set(was) <= set(now or ()) if isinstance(was, list) else was == now):
                yield f"{name}: {key} was {was}, and is {now}"
        if "choices" in new[name].keys() - facts.keys():
            yield f"{name} takes only some values now"
    for name, facts in new.items():
        if facts.get("required") and name.rpartition(" > ")[0] in old and not old.get(name, {}).get("required"):
            yield f"{name} is required now"


def signature(name, function):
    yield name, {"async": inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)}
    declared = getattr(function, "signature", None) or inspect.signature(function)  # an operation has its own
    for at, each in enumerate(each for each in declared.parameters.values() if each.name != "self"):
        facts = {"position": at} if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) else {}
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts["required"] = True
        elif isinstance(each.default, PLAIN):
            facts["default"] = repr(each.default)
        yield f"{name} > {each.name}", facts | ({} if each.kind is each.POSITIONAL_ONLY else {"named": True})


def python():
    import stretto

    for name in stretto.__all__:
        value = getattr(stretto, name)
        path = f"python > {name}"
        if not inspect.isclass(value):
            yield from signature(path, value)
            continue
        bases = [each.__name__ for each in value.__mro__[1:] if each.__name__ in (*stretto.__all__, "Exception")]
        members = [each for each in dir(value) if not each.startswith("_") and not hasattr(Exception, each)]
        if name.endswith("Runtime"):
            yield path, {"attributes": [each for each in RUNTIME_ATTRIBUTES if each in members]}
        elif dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
            yield from signature(path, value)
            yield path, {"bases": bases}
        elif "Exception" in bases:
            yield path, {"bases": bases}
        else:
            if name != "Handle":  # which users never construct
                yield from signature(path, value)
            for member in members:
                yield from signature(f"{path}.{member}", getattr(value, member))


def commands(command, name):
    yield name, {}
    context = click.Context(command)
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        facts = {"required": True} if each.required else {}
        facts |= {"switch": bool(getattr(each, "is_flag", False))} | ({"repeats": True} if each.multiple else {})
        facts |= {"many": True} if each.nargs == -1 else {}
        facts |= {"choices": list(map(str, each.type.choices))} if isinstance(each.type, click.Choice) else {}
        facts |= {"default": repr(each.default)} if isinstance(each.default, PLAIN) and each.default else {}
        for word in [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts + each.secondary_opts:
            yield f"{name} > {word}", facts
    for inner in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, inner), f"{name} {inner}")


def variants(schema, root):
    """The plain schemas that a JSON Schema allows."""
    if "$ref" in schema:
        for part in schema["$ref"].split("/")[1:]:
            schema = (root if part in ("$defs", "components") else schema)[part]
    inner = schema.get("anyOf") or schema.get("oneOf")
    return [each for one in inner for each in variants(one, root)] if inner else [schema]


def inputs(name, schema, root, required=False):
    allowed = variants(schema, root)
    facts = {"required": True} if required else {}
    if all("type" in each for each in allowed):
        facts["types"] = sorted({each["type"] for each in allowed})
    if all("enum" in each or each.get("type") == "null" for each in allowed):
        facts["choices"] = [choice for each in allowed for choice in each.get("enum", ())]
    yield name, facts | ({"default": json.dumps(schema["default"])} if schema.get("default") else {})
    for each in allowed:
        for key, inner in each.get("properties", {}).items():
            yield from inputs(f"{name} > {key}", inner, root, key in each.get("required", ()))
        for inner in (each.get("items"), each.get("additionalProperties")):
            if isinstance(inner, dict) and any(one.keys() & {"properties", "enum"} for one in variants(inner, root)):
                yield from inputs(f"{name} > *", inner, root)


def outputs(schema, root):
    for each in variants(schema, root):
        yield from each.get("properties", {})
        if "items" in each:
            yield from (f"*.{name}" for name in outputs(each["items"], root))


def routes():
    from stretto.app.ledger_operations import open_ledger
    from stretto.runtime.async_store import AsyncStore
    from stretto.web.app import create_app

    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, STRETTO_HOME=folder, STRETTO_STORE=""):
        book = open_ledger(None, Path(folder))
        document = create_app(AsyncStore(book.store, writer=None), book).openapi()
        book.store.database.close()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            name = f"route > {method.upper()} {path}"
            [(status, answer)] = (each for each in route["responses"].items() if each[0].startswith("2"))
            body = answer.get("content", {}).get("application/json", {}).get("schema", {})
            yield name, {"status": status, "role": route.get("x-role"), "returns": sorted(outputs(body, document))}
            for each in route.get("parameters", ()):
                yield from inputs(f"{name} > {each['name']}", each["schema"], document, each["required"])
            if taken := route.get("requestBody"):
                [content] = taken["content"].values()
                yield from inputs(f"{name} > body", content["schema"], document, taken.get("required"))


def tools():
    from stretto.api import run_operations
    from stretto.mcp.server import RESOURCES

    yield from ((f"resource > {uri}", {}) for uri in RESOURCES)
    for each in (each for each in run_operations.OPERATIONS if each.tool):
        yield from inputs(f"tool > {each.tool}", schema := each.model().model_json_schema(), schema)


def current():
    """All but the run object, which only a real run shows."""
    from stretto.cli.main import stretto
    from stretto.config.schema import Config

    keys = inputs("key", schema := Config.model_json_schema(), schema)
    return dict([*python(), *commands(stretto, "command > stretto"), *routes(), *tools(), *keys])


def fields_of(run):
    """A run object's fields, and those of its parts."""
    for name, value in run.items():
        yield name
        parts = []
        if isinstance(value, list):
            parts = value
        elif name in ("usage", "limits"):
            parts = [value]
        for part in parts:
            yield from (f"{name}.{key}" for key in (part if isinstance(part, dict) else ()))


def run_objects():
    """The documented fields of the runs in the kept stores. test_examples.py looks for them in today's runs."""
    page = (SNAPSHOT.parents[1] / "docs/running.md").read_text().partition("## The run object")[2]
    found = {"loop": set(), "graph": set(), "swarm": set()}
    for path in SNAPSHOT.with_name("stores").glob("*.tar.gz"):
        with tarfile.open(path) as archive:
            answers = json.load(archive.extractfile("read.json"))["answers"]
        for run, fields in found.items():
            names = fields_of(answers[f"status {run} --json"])
            fields |= {name for name in names if all(f"`{part}`" in page for part in name.split("."))}
    return {f"run object > {run}": {"fields": sorted(fields)} for run, fields in found.items()}


if __name__ == "__main__":
    surface = current() | run_objects()
    if broken := list(breaks(kept() if SNAPSHOT.exists() else {}, surface)):
        sys.exit("\n".join(["Programs written against the recorded surface would break:", *broken]))
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in sorted(surface.items()))
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
