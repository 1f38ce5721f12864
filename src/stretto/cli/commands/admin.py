"""Commands that look after what runs leave behind, and after the store."""

import json
import sys

import click

from stretto.app.views import run_details
from stretto.cli import options
from stretto.cli.output import housekeeping, render
from stretto.core.text import parse_duration


@click.command()
@options.run_id
def manifest(run_id: str) -> None:
    """Print, as JSON, why a run halted, how far each part came, and what it ran on."""
    from stretto.app.manifest import read

    click.echo(json.dumps(read(run_details.open_store(), run_id), indent=2))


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

    if url == "-":
        url = sys.stdin.buffer.readline().decode("utf-8-sig", "replace")
    render.result(copy_store(Home.from_environment(), url), as_json, housekeeping.copied)


COMMANDS = (manifest, gc, restore, store_commands)
