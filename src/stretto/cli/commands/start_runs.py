"""Commands that start a run."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from stretto.cli import options
from stretto.cli.commands import set_up
from stretto.cli.output import housekeeping, render


@click.command()
@click.argument("goal", required=False)
@click.option("--check", "checks", multiple=True, metavar="CMD", help="A command that must pass. Repeatable.")
@click.option(
    "--hidden-check", "hidden_checks", multiple=True, metavar="CMD", help="One that agents see only as pass or fail."
)
@click.option("--until", multiple=True, metavar="CRITERION", help="What the reviewer must find true. Repeatable.")
@click.option("--scope", multiple=True, metavar="PATTERN", help="Where changes are expected; others are reported.")
@options.mode
@options.planner
@options.seats
@click.option(
    "--pick", type=click.Choice(["first", "judge"]), help="Who wins a race of several developers.  [default: first]"
)
@click.option("--switch", multiple=True, metavar="AGENT:RUNTIME", help="Give a configured agent another runtime.")
@click.option("--model", multiple=True, metavar="AGENT:MODEL", help="Give a configured agent another model.")
@click.option("--save-pref", is_flag=True, help="Write --switch and --model into the configuration.")
@click.option("--human-gate", is_flag=True, help="Wait for `stretto approve` before finishing.")
@click.option("--include-changes", is_flag=True, help="Start from your uncommitted changes as well as HEAD.")
@options.limits
@options.context
@click.option("--land", is_flag=True, help="When it is done, merge it into the branch that it started from.")
@options.no_store
@options.cluster
@options.detach
@click.option("--dry-run", is_flag=True, help="Show what would run, and stop.")
@options.as_json
def run(dry_run: bool, as_json: bool, **fields: Any) -> int:
    """Work on GOAL until the checks and a review pass.

    The work is done in a worktree and left on the branch stretto/<run>; your checkout is not touched.
    GOAL is text, @FILE, or - for standard input. Without it, the goal is prd/PRD.md.
    """
    from stretto.app.jobs import lifecycle
    from stretto.app.planning.request import Request
    from stretto.cli.session import Session, session

    if dry_run:
        return set_up.preview(Request(**fields, preview=True), as_json)
    request = Request(**fields)

    async def work(terminal: Session) -> int:
        return await terminal.run_to_completion(await lifecycle.run(terminal.async_store, request), request.detach)

    return session(work, as_json)


@click.command()
@click.argument("agent")
@click.argument("goal", metavar="PROMPT")
@click.option("--write", type=Path, metavar="DIR", help="Let it edit this folder, which has to change.")
@click.option(
    "--files", type=Path, metavar="LIST", help="A file that lists, one on each line, the files to read or write."
)
@click.option("--batch", type=click.IntRange(1), metavar="N", help="One call for every N of those files.")
@click.option("--chain", multiple=True, metavar="A,B", help="Agents to fall back on.")
@options.budget_usd
@options.turn_timeout
@options.context
@options.as_json
def call(
    agent: str,
    write: Path | None,
    files: Path | None,
    batch: int | None,
    chain: tuple[str, ...],
    as_json: bool,
    **fields: Any,
) -> int:
    """Ask one agent one thing, and print its answer. Without --write, it only reads.

    PROMPT is text, @FILE, or - for standard input.
    """
    from stretto.app.jobs import lifecycle
    from stretto.app.planning import plan, swarm
    from stretto.app.planning.request import Request, read_request
    from stretto.cli.session import Session, session

    make_plan = partial(plan.plan_call, agent=agent)
    if write or files or batch or chain:
        make_plan = partial(swarm.plan_batches, agents=(agent, *chain), write=write, files=files, batch=batch)

    async def work(terminal: Session) -> int:
        context = read_request(terminal.async_store.store.home, Request(**fields))
        return terminal.conclude(
            await terminal.watch(await lifecycle.start(terminal.async_store, context, ("call",), make_plan))
        )

    return session(work, as_json)


@click.command()
@click.option("--keep", is_flag=True, help="Keep the repository and the store, to look around in.")
@options.as_json
def demo(keep: bool, as_json: bool) -> int:
    """See a run from start to end, with scripted agents and no key."""
    import shutil
    import tempfile

    from stretto.app.admin import demo
    from stretto.app.jobs import lifecycle
    from stretto.app.views import run_details
    from stretto.cli.session import Session, session
    from stretto.store.home import Home

    folder = Path(tempfile.mkdtemp(prefix="stretto-demo-")).resolve()

    async def work(terminal: Session) -> int:
        click.echo(
            "This is the real engine in a throwaway repository. Both agents are scripts, not models:\n"
            "the developer first deletes a failing test, then fixes the bug, then meets a finding.\n",
            err=True,
        )
        result = await terminal.watch(await lifecycle.run(terminal.async_store, await demo.prepare(folder)))
        if not as_json:
            render.patch(run_details.diff(terminal.async_store.store, result["id"]))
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


@click.command()
@options.run_id
@click.option(
    "--round",
    "round_",
    type=click.IntRange(0),
    metavar="N",
    help="Go on from the end of this round.  [default: the last]",
)
@click.option("--instruction", metavar="TEXT", help="An amendment to the goal.")
@options.seats
@options.limits
@click.option("--id", metavar="ID", help="Name the new run.")
@options.detach
@options.as_json
@options.no_sandbox
def fork(run_id: str, round_: int | None, instruction: str | None, as_json: bool, **fields: Any) -> int:
    """Start a new run from an earlier round of RUN, with another agent or instruction."""
    from stretto.app.jobs import fork_and_ask
    from stretto.app.planning.request import Request
    from stretto.cli.session import Session, session

    async def work(terminal: Session) -> int:
        job = await fork_and_ask.fork(terminal.async_store, run_id, round_, instruction, Request(**fields))
        return await terminal.run_to_completion(job, fields["detach"])

    return session(work, as_json)


@click.command()
@click.option("--live", is_flag=True, help="Also ask each agent for one word, which costs a little.")
@options.pipeline
@options.as_json
def doctor(live: bool, pipeline: Path | None, as_json: bool) -> int:
    """Check this machine: agents, logins, git, the store and the sandbox."""
    import asyncio

    from stretto.app.admin.doctor import examine

    items = [vars(item) for item in asyncio.run(examine(pipeline, live))]
    render.result(items, as_json, housekeeping.diagnosis)
    return int(any(item["state"] == "problem" for item in items))


COMMANDS = (run, call, fork, doctor, demo)
