"""The commands that start a run of their own kind: one call, the demonstration and the doctor's trial."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from stretto.cli import options
from stretto.cli.output import housekeeping, render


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


COMMANDS = (call, doctor, demo)
