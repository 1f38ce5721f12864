"""Prompts are templates in this folder, and fail on a missing variable."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from stretto.core.text import clip, listing


def fenced(text: str, limit: int | None = None) -> str:
    """Quote text so that nothing in it can close the fence and pose as Stretto's own words."""
    text = clip(text, limit) if limit else text
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`{3,}", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


_templates = Environment(
    loader=PackageLoader("stretto.flows", "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"fenced": fenced, "listing": listing}


def render(name: str, **variables: object) -> str:
    return _templates.get_template(f"{name}.md.j2").render(variables).rstrip() + "\n"
