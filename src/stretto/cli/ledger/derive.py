"""A command from a typed function of the ledger: each parameter is a flag, and the result is printed as JSON."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click

from stretto.app.ledger_operations import open_ledger
from stretto.cli import run_options
from stretto.core.errors import NotFound
from stretto.core.text import plain
from stretto.core.validation import ID_ADVICE, Id, shown
from stretto.ledger.ledger_store import LedgerStore
from stretto.store.mac import is_macs

# MAC prints null for an unknown task here, and scripts test for that.
NULL_FOR_UNKNOWN = ("status", "task-evidence", "quality-preview", "task-readiness")
FLAGS = {"resolved": "--resolved/--unresolved", "from_": "--from"}
_UNSAFE = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Silent:
    """A verb's result when it has printed for itself."""

    def __init__(self, code: int = 0) -> None:
        self.code = code


def command(name: str, function: Callable[..., Any], meanings: Mapping[str, str]) -> click.Command:
    """A parameter that is positional only is an argument, and one named `as_json` is told of --json."""
    parameters = dict(list(inspect.signature(function).parameters.items())[1:])

    @run_options.ledger
    @click.option("--json", "as_json", is_flag=True, hidden="as_json" not in parameters, help="Print it as JSON.")
    def callback(db: Path | None, project: Path | None, **given: Any) -> int:
        ledger_store = open_ledger(db, project)
        as_json = given["as_json"]
        ledger_store.say = partial(click.echo, err=True)
        if name != "import" and not db:
            _point_to_import(ledger_store)
        given = {
            key: list(value) if isinstance(value, tuple) else value for key, value in given.items() if key in parameters
        }
        arguments = [given.pop(key) for key, each in parameters.items() if each.kind == each.POSITIONAL_ONLY]
        try:
            result = function(ledger_store, *arguments, **given)
        except NotFound:
            if name in NULL_FOR_UNKNOWN:
                click.echo("null")
            raise
        if isinstance(result, str) and not as_json:
            click.echo(plain(result), nl=False)
        elif not isinstance(result, Silent):
            print_json(result)
        return result.code if isinstance(result, Silent) else 0

    own = [_parameter(each, meanings) for key, each in parameters.items() if key != "as_json"]
    return click.command(name.split()[-1], help=inspect.getdoc(function), params=own)(callback)


def print_json(value: object) -> None:
    """Text is left readable, but for what a terminal would obey."""
    text = json.dumps(value, indent=2, ensure_ascii=False, default=shown)
    click.echo(_UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def _parameter(parameter: inspect.Parameter, meanings: Mapping[str, str]) -> click.Parameter:
    name = parameter.name
    kind = parameter.annotation
    required = parameter.default is parameter.empty
    if get_origin(kind) in (Union, UnionType):
        [kind] = (each for each in get_args(kind) if each is not NoneType)
    if parameter.kind == parameter.POSITIONAL_ONLY:
        return click.Argument([name], type=_type(kind))
    settings: dict[str, Any] = {"required": required, "help": meanings.get(name, "")}
    if get_origin(kind) is list:
        [kind] = get_args(kind)
        settings |= {"multiple": True, "help": f"{settings['help']} Repeatable.".strip()}
    elif not required:
        settings |= {"default": parameter.default, "show_default": bool(parameter.default)}
    settings |= {"is_flag": True} if kind is bool else {"type": _type(kind)}
    return click.Option([FLAGS.get(name, f"--{name.replace('_', '-')}"), name], **settings)


def _type(kind: Any) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind), case_sensitive=False)
    if get_origin(kind) is not Annotated:
        return kind
    kind, rule = get_args(kind)
    if kind is str:
        return _Matching(rule.constraints["pattern"]) if "pattern" in rule.constraints else str
    return _Bounded(kind, rule.constraints["ge"], rule.constraints["le"])


class _Matching(click.ParamType):  # type: ignore[type-arg]
    name = "id"

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return value if re.fullmatch(self.pattern, value) else self.fail(f"it {ID_ADVICE}.", param, ctx)


class _Bounded(click.ParamType):  # type: ignore[type-arg]
    """A number within bounds. Unlike click's ranges, it refuses NaN, and keeps a bound of a billion out of the help."""

    name = "n"

    def __init__(self, kind: type[float], least: float, most: float) -> None:
        self.kind = kind
        self.least = least
        self.most = most

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        with suppress(ValueError):
            if self.least <= (number := self.kind(value)) <= self.most:
                return number
        what = "a whole number" if self.kind is int else "a number"
        raise click.BadParameter(f"{value!r} is not {what} from {self.least:,} to {self.most:,}.", ctx, param)


ID = _type(Id)


def _point_to_import(ledger_store: LedgerStore) -> None:
    """`mac-agent` used mac.db unasked, so a script that now sees an empty ledger is told why."""
    if is_macs(Path("mac.db")) and not ledger_store.store.records.get(ledger_store.scope, "import", "mac"):
        click.echo("Note: mac.db is not used; `stretto ledger import mac.db` brings its tasks over.", err=True)
