"""Commands that only read."""

import json

import click

from stretto.app.views import run_details
from stretto.cli import options
from stretto.cli.output import render
from stretto.core.journal import JournalEvent


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False, shell_complete=options.complete_run)
@click.option(
    "--limit", type=click.IntRange(1, 10**9), default=20, show_default=True, metavar="N", help="Runs to list."
)
@options.as_json
def status(run_id: str | None, limit: int, as_json: bool) -> None:
    """Show one run, or list the latest."""
    store = run_details.open_store()
    if run_id is None:
        render.result(run_details.recent(store, limit), as_json, render.table)
    else:
        render.result(run_details.status(store, run_id), as_json, render.details)


@click.command()
@options.run_id
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
@click.option("--json", "as_json", is_flag=True, help="Print every event, as JSON Lines.")
def log(run_id: str, follow: bool, as_json: bool) -> int:
    """Print a run's journal."""

    def show(event: JournalEvent) -> None:
        if line := json.dumps(event._asdict()) if as_json else render.event(event, stamped=True):
            click.echo(line)

    if not follow:
        for event in run_details.log(run_details.open_store(), run_id):
            show(event)
        return 0
    from stretto.app.jobs import lifecycle
    from stretto.cli.session import Session, session

    async def work(terminal: Session) -> int:
        async for event in lifecycle.follow(terminal.async_store, run_id).handle.events():
            show(event)
        return 0

    return session(work, as_json)


@click.command()
@options.run_id
@options.as_json
def wait(run_id: str, as_json: bool) -> int:
    """Wait for a run to end, and exit as it did."""
    from stretto.app.jobs import lifecycle
    from stretto.cli.session import Session, session

    async def work(terminal: Session) -> int:
        return terminal.conclude(await terminal.watch(lifecycle.follow(terminal.async_store, run_id)))

    return session(work, as_json)


@click.command()
@options.run_id
@click.option("--stat", is_flag=True, help="List the changed files only.")
@options.as_json
def diff(run_id: str, stat: bool, as_json: bool) -> None:
    """Print a run's work as a patch."""
    patch = "--patch" if render.on_terminal() else "--binary"
    lines = run_details.diff(run_details.open_store(), run_id, "--stat" if stat else patch)
    if as_json:
        click.echo(json.dumps({"id": run_id, "diff": b"".join(lines).decode(errors="replace")}))
    else:
        render.patch(lines)


@click.command()
@options.run_id
def manifest(run_id: str) -> None:
    """Print, as JSON, why a run halted, how far each part came, and what it ran on."""
    from stretto.app.manifest import read

    click.echo(json.dumps(read(run_details.open_store(), run_id), indent=2))


COMMANDS = (status, log, wait, diff, manifest)
