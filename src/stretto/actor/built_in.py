"""What the libraries hold before anything is learned: a few procedures, and the primitives."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from stretto.core.primitives import Primitive
from stretto.records import skill_files
from stretto.records.skill import Skill


def built_in(primitives: Iterable[Primitive]) -> list[Skill]:
    listed = (
        Skill(f"primitives.{each.name}", "primitive", each.about, each.usage) for each in primitives if each.listed
    )
    return [*_procedures(), *listed]


@cache
def _procedures() -> list[Skill]:
    return [skill_files.read(path) for path in sorted(Path(__file__).with_name("procedures").glob("*.md"))]
