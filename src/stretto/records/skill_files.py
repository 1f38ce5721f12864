"""Skills as folders in the Agent Skills format: a SKILL.md with front matter, and files beside it.

A function is a skill whose `metadata` names it as `stretto-function`. Its source and its example are scripts.
"""

import base64
import io
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from stretto.core.errors import Invalid
from stretto.core.events import Json
from stretto.core.text import one_line, unseen
from stretto.records.skill import MAX_BODY, Skill, id_of

MAIN = "SKILL.md"
MAX_FILES = 500  # in one skill
MAX_BYTES = 20 * 2**20  # in one skill
MAX_FRONT_MATTER = 20_000
MAX_DEPTH = 4  # of a skill's folder, beneath the one that is imported
FUNCTION = "stretto-function"
DEPENDENCIES = "stretto-dependencies"
FUNCTIONS = "stretto-functions"
EXAMPLE = "scripts/_example.py"
_PAGE = re.compile(r"\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|$)(.*)", re.DOTALL)
_SKIPPED = ("node_modules", "__pycache__")


def find(path: Path, depth: int = 0) -> Iterator[Path]:
    """The SKILL.md files at or beneath a path."""
    if path.is_file():
        yield path
    elif own := next((each for each in sorted(path.iterdir()) if each.name.lower() == MAIN.lower()), None):
        yield own
    elif depth < MAX_DEPTH:
        for child in sorted(path.iterdir()):
            if child.is_dir() and child.name not in (*_SKIPPED, ".git", ".venv"):
                yield from find(child, depth + 1)


def read(page: Path) -> Skill:
    try:
        return _read(page).checked()
    except Invalid as error:
        raise Invalid(f"{page}: {error}") from None


def write(skill: Skill, folder: Path) -> None:
    files = {name: base64.b64decode(data) for name, data in skill.files.items()}
    metadata = dict(skill.front_matter.get("metadata", {}))
    body = skill.body
    if skill.kind == "function":
        metadata |= {FUNCTION: skill.name} | (
            {DEPENDENCIES: "; ".join(skill.dependencies)} if skill.dependencies else {}
        )
        files |= {source_of(skill.name): f"{skill.body}\n".encode(), EXAMPLE: f"{skill.example}\n".encode()}
        body = f"Call `{skill.signature.replace('functions.', '', 1)}`, which `{source_of(skill.name)}` defines. "
        body += f"`{EXAMPLE}` shows how."
        body += f"\n\nIt needs these packages: {', '.join(skill.dependencies)}." if skill.dependencies else ""
    elif skill.functions:
        metadata[FUNCTIONS] = " ".join(skill.functions)
    front = {"name": skill.id, "description": skill.description, **skill.front_matter}
    YAML().dump(front | ({"metadata": metadata} if metadata else {}), text := io.StringIO())
    for name, data in (files | {MAIN: f"---\n{text.getvalue()}---\n\n{body}\n".encode()}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        if data.startswith(b"#!"):
            (folder / name).chmod(0o755)


def _read(page: Path) -> Skill:
    if page.stat().st_size > 4 * MAX_BODY:
        raise Invalid(f"It is over {MAX_BODY:,} characters; move some of it to other files.")
    if not (parts := _PAGE.match(_text(page.read_bytes(), "It"))):
        raise Invalid("It does not start with front matter between two `---` lines, with `name` and `description`.")
    front = _front_matter(parts[1] or "")
    name = front.pop("name", page.resolve().parent.name)
    description = front.pop("description", "")
    metadata = front.pop("metadata", None) or {}
    if not (isinstance(name, str) and isinstance(description, str) and isinstance(metadata, dict)):
        raise Invalid("`name` and `description` should be text, and `metadata` keys and values.")
    function, needs, links = (str(metadata.pop(key, "")) for key in (FUNCTION, DEPENDENCIES, FUNCTIONS))
    files = _files(page) if page.name.lower() == MAIN.lower() else {}
    front |= {"metadata": metadata} if metadata else {}
    skill = Skill(name, "guidance", description, parts[2], functions=tuple(links.split()), front_matter=front)
    if function:
        if id_of(function) != id_of(name):
            raise Invalid(f"Its `name` and its `{FUNCTION}` differ; make them agree.")
        for script in (source_of(function), EXAMPLE):
            if script not in files:
                raise Invalid(f"It is a function, but has no {script}.")
        source, example = (_text(files.pop(script), script) for script in (source_of(function), EXAMPLE))
        dependencies = tuple(filter(str.strip, needs.split(";")))
        skill = Skill(function, "function", description, source, dependencies, example, front_matter=front)
    return replace(skill, files={name: base64.b64encode(data).decode() for name, data in files.items()})


def _front_matter(text: str) -> Json:
    if len(text) > MAX_FRONT_MATTER:
        raise Invalid(f"Its front matter is over {MAX_FRONT_MATTER:,} characters.")
    yaml = YAML(typ="base", pure=True)  # every value is text, as the format has it
    # People write `description: Use when: #1` and `hint: [a] [b]`, which the programs that read skills take as text.
    loose = r"(?im)^(description(?=: +[^\s'\"|>])|[\w-]+(?=: +(?:\[.*\] *\S|[^\s'\"|>{\[].*: ))): +(.*)$(?!\n[ \t])"
    quoted = re.sub(loose, lambda at: f"{at[1]}: {json.dumps(at[2].strip(), ensure_ascii=False)}", text)
    try:
        if any(getattr(event, "anchor", None) for event in yaml.parse(quoted)):
            raise Invalid("Its front matter has YAML anchors; write the values out.")
        front = yaml.load(quoted) or {}
        front = json.loads(json.dumps(front))
    except (YAMLError, RecursionError, TypeError) as error:
        line = f" on line {mark.line + 2}" if (mark := getattr(error, "problem_mark", None)) else ""
        problem = one_line(getattr(error, "problem", ""))
        hint = unseen(f"---\n{text}")
        detail = f" ({problem})" if problem else ""
        raise Invalid(f"Its front matter is not valid YAML{line}{detail}.{hint}") from None
    if not isinstance(front, dict):
        raise Invalid("Its front matter should hold keys and values, such as `name:`.")
    return {key.lower(): value for key, value in front.items()}


def _files(page: Path) -> dict[str, bytes]:
    """Not hidden files, and not links, which may lead out of the folder."""
    files: dict[str, bytes] = {}
    size = 0
    for folder, folders, names in os.walk(page.parent):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _SKIPPED)
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if path != page and path.is_file() and not path.is_symlink():
                if (size := size + path.stat().st_size) > MAX_BYTES or len(files) == MAX_FILES:
                    raise Invalid(f"Its folder has over {MAX_FILES} files or {MAX_BYTES >> 20} MB.")
                files[path.relative_to(page.parent).as_posix()] = path.read_bytes()
    return files


def _text(data: bytes, name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise Invalid(f"{name} is not UTF-8 text; save it as UTF-8.") from None


def source_of(function: str) -> str:
    return f"scripts/{function}.py"
