"""Options that several commands share, and their kind of group."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from stretto.core.limits import parse_dollar_limit
from stretto.core.text import parse_count, parse_duration

F = TypeVar("F", bound=Callable[..., Any])


class Group(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each with the whole of its first sentence, which click would cut at the end of the line."""
        found = ((name, self.get_command(ctx, name)) for name in self.list_commands(ctx))
        rows = [(name, command.get_short_help_str(200)) for name, command in found if command and not command.hidden]
        with formatter.section("Commands"):
            formatter.write_dl(rows)


def _positive_duration(text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise ValueError("it must be more than zero")
    return seconds


def _all(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def duration(name: str, help: str) -> Callable[[F], F]:
    return click.option(name, type=_positive_duration, metavar="TIME", help=help)


def complete_run(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    from stretto.app.views.run_details import open_store
    from stretto.store.database import Page

    store = open_store()
    runs = store.roots(Page(200), search=typed) + store.children(typed.rpartition(".")[0])
    return [run.id for run in runs if run.id.startswith(typed)]


def _turn_sandbox_off(_: click.Context, __: click.Parameter, given: bool) -> None:
    """Through the environment, so that it also holds for the processes that this one leaves behind."""
    if given:
        os.environ["STRETTO_SANDBOX"] = "none"


no_sandbox = click.option(
    "--no-sandbox",
    is_flag=True,
    expose_value=False,
    callback=_turn_sandbox_off,
    help="Let agents and checks reach whatever you can.",
)
run_id = click.argument("run_id", metavar="RUN", shell_complete=complete_run)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
turn_timeout = duration("--turn-timeout", "Time for one turn of an agent.  [default: 10min]")
wall_clock = duration("--wall-clock", "Time for the whole run.  [default: 4h]")
detach = click.option("--detach", is_flag=True, help="Go on in the background, restarted if it crashes.")
cluster = click.option("--cluster", is_flag=True, help="Send it to the workers, and push its commits to origin.")
no_store = click.option("--no-store", is_flag=True, help="Keep no skills from this run.")
budget_usd = _all(
    click.option(
        "--budget-usd",
        type=parse_dollar_limit,
        metavar="X",
        help="Halt once this many dollars are spent, or `none`.  [default: $25 of billed spend]",
    ),
    click.option(
        "--daily-usd",
        type=parse_dollar_limit,
        metavar="X",
        help="The same for all of today's runs together.  [default: $100 of billed spend]",
    ),
)
budgets = _all(
    budget_usd,
    click.option("--budget-tokens", type=parse_count, metavar="N", help="Halt once this many tokens are used."),
)
seats = _all(
    click.option(
        "--developer",
        multiple=True,
        metavar="AGENT",
        help="A configured name, or runtime[:model] such as claude:sonnet.",
    ),
    click.option("--reviewer", multiple=True, metavar="AGENT", help="The agent that judges the work. Several vote."),
    click.option("--allow-self-review", is_flag=True, help="Let the developer judge its own work. The result says so."),
)
limits = _all(
    click.option("--max-iterations", type=click.IntRange(1), metavar="N", help="Rounds in all.  [default: 5]"),
    wall_clock,
    budgets,
    turn_timeout,
    duration("--check-timeout", "Time for one check or set-up command.  [default: 30min]"),
)
planner = click.option("--planner", multiple=True, metavar="AGENT", help="The agent that plans.")
mode = click.option("--mode", metavar="MODE", help="Such as code-dev, full-dev, race or moa.  [default: by the roles]")
pipeline = click.option("--pipeline", type=Path, metavar="FILE", help="The configuration.  [default: stretto.yaml]")
project = click.option(
    "--project", type=Path, metavar="DIR", help="The project's folder.  [default: the one you are in]"
)
context = _all(
    pipeline,
    project,
    click.option("--id", metavar="ID", help="Name the run. Repeating an id resumes that run or reports its result."),
    no_sandbox,
)
db = click.option("--db", type=Path, metavar="FILE", help="A store of its own for this ledger.")
ledger = _all(db, project)
