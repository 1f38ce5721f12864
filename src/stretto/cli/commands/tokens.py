"""The tokens that a team uses the servers with, and who did what."""

import time
from collections.abc import Sequence
from pathlib import Path

import click

from stretto.app.views.run_details import open_store
from stretto.cli import options
from stretto.cli.output import render
from stretto.cli.output.tables import aligned
from stretto.core.caller import ROLES, Role
from stretto.core.events import Json
from stretto.core.text import one_line
from stretto.store.store import Store

TIMES = ("created_at", "revoked_at")
TARGETS = ("run", "subject")


@click.group(cls=options.Group)
def token() -> None:
    """Named tokens for `stretto serve`. Each holds on every server of this store."""


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES, case_sensitive=False), help="Needed, except for an agent's token.")
@click.option("--agent", metavar="ID", help="Let it write only to the ledger, and only as this agent.")
@options.db
@options.as_json
def create(name: str, role: Role | None, agent: str | None, db: Path | None, as_json: bool) -> None:
    """Create a token and print it, this one time.

    \b
    read    runs, the ledger, reports and metrics
    work    also writes to the ledger, and starts and steers runs
    admin   also approves and lands, and has the assistant and the audit trail
    """
    from stretto.api.auth import tokens

    if role is None and agent is None:
        raise click.UsageError("Say what the token may do, with --role read, work or admin.")
    made, secret = tokens.create(_store(db), name, role or "work", agent)
    render.result(vars(made) | {"token": secret}, as_json, lambda _: secret)
    if not as_json:
        acting = f", as the agent {one_line(agent)}" if agent else ""
        click.echo(f"The token {name} has the role {made.role}{acting}. Copy it now; it is not shown again.", err=True)
        click.echo("Send it as `Authorization: Bearer TOKEN`, or open the dashboard at /?token=TOKEN.", err=True)


@token.command("list")
@options.db
@options.as_json
def list_tokens(db: Path | None, as_json: bool) -> None:
    """List the tokens, the revoked ones too."""
    from stretto.api.auth import tokens

    def text(rows: list[Json]) -> str:
        cells = [(*map(row.get, ("name", "role", "agent")), *map(_when, map(row.get, TIMES))) for row in rows]
        none = "No tokens yet. `stretto token create NAME --role ROLE` makes one."
        return _table(("NAME", "ROLE", "AGENT", "CREATED", "REVOKED"), cells) if rows else none

    render.result(list(map(vars, tokens.listed(_store(db)))), as_json, text)


@token.command()
@click.argument("name")
@options.db
@options.as_json
def revoke(name: str, db: Path | None, as_json: bool) -> None:
    """Revoke a token, by its name or by the token itself. Every server refuses it from now on, and cuts its streams."""
    from stretto.api.auth import tokens

    render.result(vars(tokens.revoke(_store(db), name)), as_json, lambda row: f"The token {row['name']} is revoked.")


@click.command()
@click.option("--by", metavar="NAME", help="Only what the token of this name did.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the last N.")
@options.db
@options.as_json
def audit(by: str | None, limit: int | None, db: Path | None, as_json: bool) -> None:
    """List who changed what over HTTP, and who created and revoked tokens."""
    from stretto.api.audit import changes

    def text(rows: list[Json]) -> str:
        cells = [
            (_when(row["at"]), row["by"], row["verb"], " ".join(filter(None, map(row.get, TARGETS))), row["outcome"])
            for row in rows
        ]
        none = "Nothing is on record" + (f" for {one_line(by)!r}; `stretto token list` has the names." if by else ".")
        return _table(("WHEN", "BY", "DID", "TO", "OUTCOME"), cells) if rows else none

    render.result(list(map(vars, changes(_store(db), by, limit))), as_json, text)


def _store(db: Path | None) -> Store:
    """The one that `serve` has with the same --db."""
    from stretto.app.ledger_operations import open_ledger

    return open_ledger(db).store if db else open_store()


def _when(at: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)) if at else ""


def _table(heads: Sequence[str], rows: Sequence[Sequence[str | None]]) -> str:
    return aligned(heads, ([one_line(cell or "", 80) for cell in row] for row in rows))


COMMANDS = (token, audit)
