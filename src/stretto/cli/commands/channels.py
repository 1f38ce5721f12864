"""The messages that wait to be sent, and meetings."""

import click

from stretto.app.views.run_details import open_store
from stretto.cli import options
from stretto.cli.output import render
from stretto.core.events import Json
from stretto.core.text import plain

message_id = click.argument("id", type=click.IntRange(1, 10**9))


@click.group(cls=options.Group)
def outbox() -> None:
    """Messages that have yet to go, such as those to a new recipient."""


@outbox.command("list")
@options.as_json
def list_messages(as_json: bool) -> None:
    """List them in full."""
    from stretto.app.assistant import memory_operations
    from stretto.assistant.send_policy import quoted

    def text(rows: list[Json]) -> str:
        heads = (f"{row['id']}. To {row['recipient']} by {row['channel']}, {_status(row)}" for row in rows)
        return plain("\n".join(f"{head}\n{quoted(row, 10**6)}" for head, row in zip(heads, rows, strict=True)))

    render.result(
        memory_operations.rows(open_store(), "outbox", limit=1000),
        as_json,
        lambda rows: text(rows) or "There are none.",
    )


@outbox.command()
@message_id
@options.as_json
def approve(id: int, as_json: bool) -> int:
    """Send one that is held, has failed, or may not have gone."""
    from stretto.app.assistant.outbox import approve_message

    render.result(row := approve_message(open_store(), id), as_json, _outcome)
    return 0 if row["status"] in ("sent", "queued") else 2


@outbox.command()
@message_id
@options.as_json
def refuse(id: int, as_json: bool) -> None:
    """Drop one."""
    from stretto.app.assistant.outbox import refuse_message

    render.result(refuse_message(open_store(), id), as_json, _outcome)


@click.command()
@click.argument("room")
@options.as_json
def meet(room: str, as_json: bool) -> int:
    """Have the assistant join a LiveKit room, until it closes or you press Ctrl-C.

    It needs LIVEKIT_URL, LIVEKIT_API_KEY and LIVEKIT_API_SECRET.
    """
    import asyncio

    from stretto.app.assistant import chat_runs, voice_calls
    from stretto.app.jobs import lifecycle
    from stretto.assistant import calls
    from stretto.cli.session import Session, session
    from stretto.flows.spec import Calling
    from stretto.runtime.concurrency import background_task, shielded

    async def work(terminal: Session) -> int:
        async_store = terminal.async_store
        exchange = chat_runs.exchange_of(terminal.async_store)
        id = (await asyncio.to_thread(voice_calls.start, async_store.store, Calling("livekit", room, own=False)))["id"]
        click.echo(plain(f"Joining {room} as run {id}. `stretto chat` shows what is said."), err=True)
        try:
            async with background_task(chat_runs.keep_assisting(async_store, exchange)):
                await (job := lifecycle.follow(async_store, id)).finish()
        except asyncio.CancelledError:
            await shielded(lifecycle.stop(async_store, id))
            raise
        await async_store.write(lambda: calls.wind_up(exchange.send_policy.tables))
        render.result(
            run := job.handle.describe(), as_json, lambda run: plain(run["message"] or "The meeting is over.")
        )
        return render.exit_code(run)

    return session(work, as_json)


def _status(row: Json) -> str:
    return f"{row['status']}{': ' + row['why'] if row['why'] else ''}."


def _outcome(row: Json) -> str:
    return plain(f"Message {row['id']}: {_status(row)}")


COMMANDS = (outbox, meet)
