"""Writes the pages that are made from the code. `make docs` runs it, and a test fails when they are stale."""

import ast
import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

import click
from click.testing import CliRunner
from pydantic.fields import FieldInfo

from stretto.cli.main import stretto
from stretto.config import fields
from stretto.config.schema import Config

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by `make docs`, from the code. -->"
COMMANDS = """[Running](running.md#commands) has the exit codes. Every command takes `--help`, and `stretto --version`
prints the version. `AGENT` is a name from the configuration or `runtime[:model]`, and `TIME` is seconds or the like of
`10min` and `4h`."""
KEYS = """Every key of `stretto.yaml` and `config.yaml`. [Configuration](configuration.md) says how the files combine. A
*time* is seconds or the like of `10min` and `4h`, and a list of one text may be written as that text."""
TIMES = [get_args(each)[-1] for each in (fields.Seconds, fields.Span)]  # their validators
WORDS = {str: "text", int: "integer", float: "number", bool: "boolean"}


def table(heads: str, rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [heads.split(), *rows]]
    return "\n".join([lines[0], "|---" * len(heads.split()) + "|", *lines[1:]])


def commands(parent: click.Context) -> Iterator[click.Context]:
    if isinstance(group := parent.command, click.Group):
        for name in group.list_commands(parent):
            if (command := group.get_command(parent, name)) and not command.hidden:
                yield (context := click.Context(command, parent, name))
                yield from commands(context)


def command_page() -> Iterator[str]:
    found = list(commands(click.Context(stretto, info_name="stretto")))
    top = [each for each in found if each.command_path.count(" ") == 1]
    yield from ("# Command reference", NOTICE, COMMANDS)
    yield " · ".join(f"[{each.info_name}](#{each.info_name})" for each in top)
    for context in found:
        command = context.command
        path = context.command_path
        yield f"{'##' if context in top else '###'} {path.removeprefix('stretto ')}"
        yield f"`{' '.join([path, *command.collect_usage_pieces(context)])}`"
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            yield f"```text{paragraph[1:]}\n```" if paragraph.startswith("\b") else " ".join(paragraph.split())
        if rows := [flag_row(each, context) for each in command.params if isinstance(each, click.Option)]:
            yield table("Flag Meaning", [row for row in rows if row])


def flag_row(option: click.Option, context: click.Context) -> list[str]:
    record = option.get_help_record(context)
    return [f"`{record[0]}`", " ".join(record[1].split())] if record else []


def comments(section: type) -> dict[str, str]:
    """The comment beside each key of a section, or else the one above it."""
    found = {}
    for each in section.__mro__[: section.__mro__.index(fields.Section)]:
        lines = (source := inspect.getsource(each)).splitlines()
        for node in ast.parse(source).body[0].body:  # type: ignore[attr-defined]
            if isinstance(node, ast.AnnAssign):
                beside = lines[node.lineno - 1].partition("  # ")[2]
                above = lines[node.lineno - 2]
                found[ast.unparse(node.target)] = beside or (above[6:] if above.startswith("    # ") else "")
    return found


def kind(annotation: Any, path: str, sections: dict[type[fields.Section], str]) -> str:
    """In words. A section is a link, and is added to `sections` under the first path that has it."""
    origin = get_origin(annotation)
    parts = get_args(annotation)
    if origin is Annotated:
        choices = [each.json_schema_extra for each in parts if isinstance(each, FieldInfo) and each.json_schema_extra]
        if choices:
            return kind(Literal[tuple(choices[0]["enum"])], path, sections)  # type: ignore[index]
        return "time" if any(each in TIMES for each in parts) else kind(parts[0], path, sections)
    if origin is Literal:
        return ", ".join(f"`{each}`" for each in parts)
    if origin is list:
        return f"list of {kind(parts[0], f'{path}[]', sections)}"
    if origin is dict:
        return f"map to {kind(parts[1], f'{path}.NAME', sections)}"
    if origin:
        return " or ".join(kind(each, path, sections) for each in parts if each is not NoneType)
    if annotation in WORDS:
        return WORDS[annotation]
    return f"[keys](#{re.sub(r'[^a-z_]', '', sections.setdefault(annotation, path).lower())})"


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "" if field.default_factory or field.default in (None, "", [], {}) else f"`{json.dumps(field.default)}`"


def key_page() -> Iterator[str]:
    yield from ("# Configuration reference", NOTICE, KEYS)
    sections: dict[type[fields.Section], str] = {Config: ""}
    done: set[type] = set()
    while waiting := [each for each in sections if each not in done]:
        done.add(section := min(waiting, key=sections.__getitem__))
        path = sections[section]
        meanings = comments(section)
        rows = []
        for name, field in section.model_fields.items():
            key = field.alias or name
            if not meanings[name]:
                raise SystemExit(f"{section.__name__}.{name} has no description; put a comment beside it.")
            what = kind(field.rebuild_annotation(), f"{path}.{key}".lstrip("."), sections)
            rows.append([f"`{key}`", what, default(field), meanings[name]])
        yield from (f"## `{path}`" if path else "## At the top", table("Key Type Default Meaning", rows))
        if section.inert:
            yield f"Accepted with a warning, and without effect: {', '.join(f'`{key}`' for key in section.inert)}."


def pages() -> dict[str, str]:
    return {
        "commands.md": "\n\n".join(command_page()) + "\n",
        "keys.md": "\n\n".join(key_page()) + "\n",
        "stretto.schema.json": CliRunner().invoke(stretto, ["schema"], catch_exceptions=False).stdout,
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, encoding="utf-8")
