"""The flags that operations on runs share, in groups. A function takes a group as `**flags: Unpack[Group]`.

Each key is a flag, a Python argument and a field of a tool at once, and fills the field of `Request` that has its name.
"""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from stretto.api import run_parameters as shared
from stretto.api.run_parameters import AnyPath, Texts
from stretto.core.errors import StrettoError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")


class LimitFlags(TypedDict, total=False):
    """The limits of a run."""

    max_iterations: shared.MaxIterations
    wall_clock: shared.WallClock
    budget_usd: shared.BudgetUsd
    daily_usd: shared.DailyUsd
    budget_tokens: shared.BudgetTokens
    turn_timeout: shared.TurnTimeout
    check_timeout: shared.CheckTimeout


class ResumeFlags(LimitFlags, total=False):
    """What a person may change when a run has halted. `run` takes all of it too."""

    known_red: shared.KnownRed


class PlaceFlags(TypedDict, total=False):
    """Where a new run starts, and its name."""

    pipeline: shared.Pipeline
    project: shared.Project
    id: shared.NewId


def filled(kind: type[T], flags: Mapping[str, Any], **exact: Any) -> T:
    """A request with each flag in the field of its name. One text may stand for a list, or for a path."""
    from dataclasses import fields

    types = {field.name: field.type for field in fields(kind)}
    converted = {name: _converted(value, types[name]) for name, value in flags.items()}
    return kind(**converted, **exact)


def _converted(value: Any, wanted: object) -> object:
    if wanted == tuple[str, ...]:
        return texts(value)
    if wanted == Path | None:
        return path(value)
    if wanted == tuple[Path, ...]:
        paths = [value] if isinstance(value, str | PathLike) else value
        return tuple(map(Path, paths))
    return value


def texts(given: Texts | None) -> tuple[str, ...]:
    listed = (given,) if isinstance(given, str) else tuple(given or ())
    for each in listed:
        if not isinstance(each, str):
            raise StrettoError(f"{each!r} is in a list that takes only text; give it as a string.")
    return listed


def path(given: AnyPath | None) -> Path | None:
    return Path(given) if given else None
