"""Commands that take up a run that exists."""

import sys
from typing import Any

import click

from stretto.app.views import run_details
from stretto.cli import options
from stretto.cli.output import housekeeping, render
from stretto.core.text import parse_duration
from stretto.runtime import steering
from stretto.runtime.view import driven


@click.command()
@options.run_id
@options.limits
@options.detach
@options.as_json
@options.no_sandbox
def resume(run_id: str, as_json: bool, **fields: Any) -> int:
    """Lift a pause, or go on with an interrupted or halted run.

    No finished step is repeated. Limits that you give replace the run's own, and count from its start.
    """
    store = run_details.open_store()
    if not any(fields.values()) and (store.control(run_id) == "pause" and driven(store, store.get(run_id))):
        steering.lift_pause(store, run_id)
        render.result(run_details.status(store, run_id), as_json, render.summary)
        return 0
    from stretto.app.jobs import lifecycle
    from stretto.app.planning.request import Request
    from stretto.cli.session import Session, session

    request = Request(**fields)
    if not request.limits or not driven(store, store.get(run_id)):
        steering.lift_pause(store, run_id)

    async def work(terminal: Session) -> int:
        return await terminal.run_to_completion(
            await lifecycle.resume(terminal.async_store, run_id, request), request.detach
        )

    return session(work, as_json)


@click.command()
@options.run_id
@options.as_json
@options.no_sandbox
def approve(run_id: str, as_json: bool) -> int:
    """Accept what a run halted for, and go on with it.

    That is changed tests, findings that stay open, or finished work behind a human gate. Exits 0 once the
    approval is taken, however the run then ends; `stretto wait` exits as the run did.
    """
    from stretto.app.jobs import lifecycle
    from stretto.cli.session import Session, session

    async def work(terminal: Session) -> int:
        await terminal.run_to_completion(await lifecycle.resume(terminal.async_store, run_id, approve=True))
        return 0

    return session(work, as_json)


@click.command()
@options.run_id
@options.as_json
@options.no_sandbox
def verify(run_id: str, as_json: bool) -> int:
    """Run the recorded checks again on the recorded commit."""
    from stretto.app.jobs import verify_and_land
    from stretto.cli.session import Session, session

    async def work(terminal: Session) -> int:
        return terminal.conclude(await terminal.watch(await verify_and_land.verify(terminal.async_store, run_id)))

    return session(work, as_json)


@click.command()
@options.run_id
@click.option("--into", metavar="BRANCH", help="The target.  [default: the branch that the run started from]")
@click.option(
    "--pr", is_flag=True, help="Push it and open a pull request with `gh` instead, with the receipt as its text."
)
@options.as_json
@options.no_sandbox
def land(run_id: str, into: str | None, pr: bool, as_json: bool) -> int:
    """Merge a done run, if the merged result passes its checks."""
    from stretto.app.jobs import verify_and_land
    from stretto.cli.session import Session, session

    async def work(terminal: Session) -> int:
        return terminal.conclude(
            await terminal.watch(await verify_and_land.land(terminal.async_store, run_id, into, pr))
        )

    return session(work, as_json)


@click.command()
@click.option("--older-than", type=parse_duration, metavar="TIME", help="The age at which logs go.  [default: 7d]")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@options.as_json
def gc(older_than: float | None, dry_run: bool, as_json: bool) -> int:
    """Remove old logs and conversations, unused caches, spare worktrees and landed branches.

    Work that has not landed is kept, and listed.
    """
    from dataclasses import asdict

    from stretto.app.admin.gc import collect
    from stretto.cli.session import Session, session
    from stretto.store.home import Home

    async def work(terminal: Session) -> int:
        items = await collect(terminal.async_store, older_than, dry_run=dry_run)
        groups = {
            name: [asdict(item) for item in items if item.removed == gone]
            for name, gone in (("removed", True), ("kept", False))
        }
        render.result({**groups, "dry_run": dry_run}, as_json, housekeeping.collected)
        return 0

    Home.from_environment().spend_reserve()  # even opening the store takes room
    return session(work, as_json)


@click.command()
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@click.option("--force", is_flag=True, help="Also put back the files that have changed again since the run.")
@options.as_json
def restore(name: str | None, dry_run: bool, force: bool, as_json: bool) -> int:
    """Undo what a run changed in place, or list the snapshots.

    What you have changed since is kept. A snapshot's name undoes its run from that point on. What is overwritten is
    saved, so this can be undone too.
    """
    from stretto.app.admin import restore_files
    from stretto.store.home import Home

    if name is None:
        render.result(restore_files.snapshots(Home.from_environment()), as_json, housekeeping.snapshots)
        return 0
    report = restore_files.restore(Home.from_environment(), name, dry_run, force)
    render.result(report, as_json, housekeeping.restored)
    return 1 if report["not_restored"] else 0


@click.group("store", cls=options.Group)
def store_commands() -> None:
    """Move the store to PostgreSQL."""


@store_commands.command()
@click.argument("url")
@options.as_json
def copy(url: str, as_json: bool) -> None:
    """Copy the SQLite store into the empty PostgreSQL database at URL, and verify the copy.

    With - for URL, it is read from standard input, which keeps its password out of the list of processes.
    """
    from stretto.app.admin.copy_store import copy_store
    from stretto.store.home import Home

    url = sys.stdin.readline().removeprefix("\ufeff") if url == "-" else url
    render.result(copy_store(Home.from_environment(), url), as_json, housekeeping.copied)


COMMANDS = (resume, approve, verify, land, gc, restore, store_commands)
