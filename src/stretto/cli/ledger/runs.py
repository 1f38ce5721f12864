"""The ledger's verbs that start a run."""

from pathlib import Path
from typing import Any

import click

from stretto.api.ledger import open_book
from stretto.api.operations import MEANINGS
from stretto.cli import options, render
from stretto.cli.ledger import view
from stretto.cli.ledger.derive import ID, print_json
from stretto.core.errors import Invalid
from stretto.core.text import plain
from stretto.ledger import board, plans


@click.command()
@click.argument("plan_id", metavar="PLAN", type=ID)
@click.option("--agent-id", type=ID, default="stretto", show_default=True, help="The id under which it claims.")
@click.option("--capability", metavar="NAME", help="Take only the tasks that need this.")
@click.option("--no-wait", is_flag=True, help="Halt, instead of waiting for tasks that others have.")
@click.option(
    "--check", "checks", multiple=True, metavar="CMD", help="For the whole, and for tasks that have none. Repeatable."
)
@options.seats
@click.option("--human-gate", is_flag=True, help="Wait for `stretto approve` before finishing.")
@click.option("--include-changes", is_flag=True, help="Start from your uncommitted changes as well as HEAD.")
@options.limits
@options.context
@options.db
@click.option("--land", is_flag=True, help="When it is done, merge it into the branch that it started from.")
@options.cluster
@options.detach
@options.as_json
def work(
    plan_id: str, agent_id: str, capability: str | None, no_wait: bool, db: Path | None, as_json: bool, **fields: Any
) -> int:
    """Do a plan's tasks, each through the verified loop, and merge them into one branch.

    Other agents can claim tasks meanwhile. Repeating the command goes on with an unfinished run.
    """
    from stretto.api import ledger_runs
    from stretto.api.request import Request
    from stretto.cli.session import Session, session

    book, request = open_book(db, fields["project"]), Request(**fields)

    async def begin(terminal: Session) -> int:
        job = await ledger_runs.work(terminal.link, book, plan_id, request, agent_id, capability, not no_wait)
        return await terminal.see_through(job, request.detach)

    return session(begin, as_json, book.store.home)


@click.command("create")
@click.option("--goal", help="What the plan is for.")
@click.option("--plan-id", type=ID, help="The plan's id. By default, a new one.")
@click.option("--created-by", default="", help=MEANINGS["created_by"])
@click.option(
    "--from-goal",
    is_flag=False,
    flag_value="",
    metavar="[GOAL]",
    help="Have a planner draft its tasks, which wait for `plan activate`. GOAL is text, @FILE or -.",
)
@options.planner
@options.budget_usd
@options.pipeline
@options.ledger
@click.option("--json", "as_json", is_flag=True, hidden=True)
def create_plan(
    goal: str | None,
    plan_id: str | None,
    created_by: str,
    from_goal: str | None,
    db: Path | None,
    as_json: bool,
    **fields: Any,
) -> int:
    """Create a plan, as a draft."""
    if bool(goal) == bool(from_goal):
        raise Invalid("Give the plan one goal, with --goal or --from-goal.")
    book = open_book(db, fields["project"])
    if from_goal is None:
        print_json(plans.create(book, goal or "", plan_id, created_by))
        return 0
    from stretto.api import ledger_runs
    from stretto.api.request import Request
    from stretto.cli.session import Session, session

    async def begin(terminal: Session) -> int:
        request = Request(goal or from_goal, literal_goal=bool(goal), **fields)
        job, id = await ledger_runs.draft(terminal.link, book, request, plan_id, created_by)
        if (run := await terminal.watch(job))["status"] != "done":
            click.echo(render.summary(run), err=True)
            return render.exit_code(run)
        print_json(plans.plan(book, id))
        click.echo(view.draft(board.board(book, id, 1000)), err=True)
        return 0

    return session(begin, as_json, book.store.home)


class _Remainder(click.Command):
    """All that follows --command is the command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--command") if "--command" in args else len(args)
        return super().parse_args(ctx, [*args[:at], *(f"--command={word}" for word in args[at + 1 :])])


@click.command("run-once", cls=_Remainder)
@click.option("--agent-id", type=ID, required=True, help="The id under which it claims.")
@click.option("--name", required=True, help="The agent's name, for people.")
@click.option("--capability", type=ID, required=True, help=MEANINGS["capability"])
@click.option("--project-context", help="Only a task with this label.")
@options.duration("--timeout", "Time for the command.  [default: 60s]")
@options.ledger
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
@click.option("--command", multiple=True, required=True, metavar="PROGRAM ARG...", help="Give it last.")
@options.no_sandbox
def run_once(
    agent_id: str,
    name: str,
    capability: str,
    project_context: str | None,
    timeout: float | None,
    db: Path | None,
    project: Path | None,
    command: tuple[str, ...],
) -> None:
    """Claim a task and run a command for it, which finds the task's id in STRETTO_TASK.

    The task is completed if the command exits 0 and the gate allows it, and otherwise fails.
    """
    from stretto.api import ledger_runs

    book = open_book(db, project)
    book.say = lambda line: click.echo(plain(line), err=True)
    print_json(ledger_runs.run_once(book, agent_id, name, capability, command, project_context, timeout or 60))
