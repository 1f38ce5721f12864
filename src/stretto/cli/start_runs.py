"""Commands that start a run."""

from typing import Any

import click

from stretto.cli import options, render
from stretto.core.events import Json


@click.command()
@click.argument("goal", required=False)
@click.option("--check", "checks", multiple=True, metavar="CMD", help="A command that must pass. Repeatable.")
@click.option(
    "--hidden-check", "hidden_checks", multiple=True, metavar="CMD", help="One that agents see only as pass or fail."
)
@click.option("--until", multiple=True, metavar="CRITERION", help="What the reviewer must find true. Repeatable.")
@click.option("--developer", metavar="AGENT", help="A configured name, or runtime[:model] such as claude:sonnet.")
@click.option("--reviewer", metavar="AGENT", help="The agent that judges the work.")
@click.option("--allow-self-review", is_flag=True, help="Let the developer judge its own work. The result says so.")
@click.option("--human-gate", is_flag=True, help="Wait for `stretto approve` before finishing.")
@click.option("--include-changes", is_flag=True, help="Start from your uncommitted changes as well as HEAD.")
@options.limits
@options.context
@click.option("--land", is_flag=True, help="When it is done, merge it into the branch that it started from.")
@click.option("--dry-run", is_flag=True, help="Show what would run, and stop.")
@options.as_json
def run(dry_run: bool, as_json: bool, **fields: Any) -> int:
    """Work on GOAL until the checks and a review pass.

    The work is done in a worktree and left on the branch stretto/<run>; your checkout is not touched.
    GOAL is text, @FILE, or - for standard input. Without it, the goal is prd/PRD.md.
    """
    from stretto.api import jobs, plan
    from stretto.cli.session import Session, session

    request = plan.Request(**fields)

    async def preview(terminal: Session) -> int:
        new = (await plan.plan_loop(plan.read_request(terminal.link.store.home, request))).run
        planned: Json = {"id": new.id, "kind": new.kind, "goal": new.goal, **new.facts, "limits": new.limits}
        render.result(planned, as_json, render.opening)
        return 0

    async def work(terminal: Session) -> int:
        job = await jobs.run(terminal.link, request)
        last = result = await terminal.watch(job)
        if request.land and result["status"] == "done":
            last = await terminal.watch(await jobs.land(terminal.link, result["id"]))
        render.result(job.handle.describe(), as_json, render.summary)
        if last["status"] != "done" and last is not result:
            click.echo(render.summary(last), err=True)
        return render.exit_code(last)

    return session(preview if dry_run else work, as_json)


@click.command()
@click.argument("agent")
@click.argument("goal", metavar="PROMPT")
@options.turn_timeout
@options.context
@options.as_json
def call(agent: str, as_json: bool, **fields: Any) -> int:
    """Ask one agent one thing, read-only, and print its answer.

    PROMPT is text, @FILE, or - for standard input.
    """
    from stretto.api import jobs, plan
    from stretto.cli.session import Session, session

    async def work(terminal: Session) -> int:
        return terminal.conclude(
            await terminal.watch(await jobs.call_agent(terminal.link, agent, plan.Request(**fields)))
        )

    return session(work, as_json)


@click.command()
@click.option("--keep", is_flag=True, help="Keep the repository and the store, to look around in.")
@options.as_json
def demo(keep: bool, as_json: bool) -> int:
    """See a run from start to end, with scripted agents and no key."""
    import shutil
    import tempfile
    from pathlib import Path

    from stretto.api import demo, jobs, reading
    from stretto.cli.session import Session, session
    from stretto.store.home import Home

    folder = Path(tempfile.mkdtemp(prefix="stretto-demo-")).resolve()

    async def work(terminal: Session) -> int:
        click.echo(
            "This is the real engine in a throwaway repository. Both agents are scripts, not models:\n"
            "the developer first deletes a failing test, then fixes the bug, then meets a finding.\n",
            err=True,
        )
        result = await terminal.watch(await jobs.run(terminal.link, await demo.prepare(folder)))
        if not as_json:
            render.patch(reading.diff(terminal.link.store, result["id"]))
            click.echo()
        if keep:
            hint = f"Look around with STRETTO_HOME={folder / 'home'} stretto log demo"
        else:
            hint = 'In your own repository, try: stretto run "Fix the parser" --check "pytest -q"'
        return terminal.conclude(result | {"next_step": hint})

    try:
        return session(work, as_json, Home(folder / "home"))
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


COMMANDS = (run, call, demo)
