"""The ledger's verbs that start a run."""

from pathlib import Path
from typing import Any

import click

from stretto.app.ledger_operations import open_ledger
from stretto.app.operations import MEANINGS
from stretto.cli import options, run_options
from stretto.cli.ledger import view
from stretto.cli.ledger.derive import ID, print_json
from stretto.cli.output import render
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
@run_options.seats
@run_options.human_gate
@run_options.include_changes
@run_options.limits
@run_options.context
@options.db
@run_options.land
@run_options.cluster
@options.detach
@options.as_json
def work(
    plan_id: str, agent_id: str, capability: str | None, no_wait: bool, db: Path | None, as_json: bool, **fields: Any
) -> int:
    """Do a plan's tasks, each through the verified loop, and merge them into one branch.

    Other agents can claim tasks meanwhile. Repeating the command goes on with an unfinished run.
    """
    from stretto.app.jobs import ledger_runs
    from stretto.app.planning.request import Request
    from stretto.cli.session import Session, session

    ledger_store = open_ledger(db, fields["project"])
    request = Request(**fields)

    async def begin(terminal: Session) -> int:
        job = await ledger_runs.work(
            terminal.async_store, ledger_store, plan_id, request, agent_id, capability, not no_wait
        )
        return await terminal.run_to_completion(job, request.detach)

    return session(begin, as_json, ledger_store.store.home)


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
@run_options.planner
@run_options.budget_usd
@run_options.pipeline
@run_options.ledger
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
    ledger_store = open_ledger(db, fields["project"])
    if from_goal is None:
        print_json(plans.create(ledger_store, goal or "", plan_id, created_by))
        return 0
    from stretto.app.jobs import ledger_runs
    from stretto.app.planning.request import Request
    from stretto.cli.session import Session, session

    async def begin(terminal: Session) -> int:
        request = Request(goal or from_goal, literal_goal=bool(goal), **fields)
        job, id = await ledger_runs.draft(terminal.async_store, ledger_store, request, plan_id, created_by)
        if (run := await terminal.watch(job))["status"] != "done":
            click.echo(render.summary(run), err=True)
            return render.exit_code(run)
        print_json(plans.plan(ledger_store, id))
        click.echo(view.draft(board.board(ledger_store, id, 1000)), err=True)
        return 0

    return session(begin, as_json, ledger_store.store.home)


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
@run_options.ledger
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
    from stretto.app.jobs import ledger_runs

    ledger_store = open_ledger(db, project)
    ledger_store.say = lambda line: click.echo(plain(line), err=True)
    print_json(ledger_runs.run_once(ledger_store, agent_id, name, capability, command, project_context, timeout or 60))
