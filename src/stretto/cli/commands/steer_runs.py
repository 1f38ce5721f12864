"""Commands that steer a run from any terminal."""

import click

from stretto.app.views import run_details
from stretto.cli import options
from stretto.cli.output import render
from stretto.config.text_files import read_argument
from stretto.runtime import steering


@click.command()
@options.run_id
@click.argument("text")
@click.option("--now", is_flag=True, help="Interrupt the running turn; the session goes on with your message.")
@click.option("--patient", is_flag=True, help="Interrupt nothing; the agent has it when it next starts on something.")
@options.as_json
def interject(run_id: str, text: str, now: bool, patient: bool, as_json: bool) -> None:
    """Correct a run without restarting it.

    The message reaches the running turn where the agent can take it, and otherwise the next one. It amends the
    goal for every later prompt, the reviewer's included. TEXT may be - for standard input.
    """
    steering.interject(
        store := run_details.open_store(), run_id, read_argument(text, "The message", literal=text != "-"), now, patient
    )
    render.result(run_details.status(store, run_id), as_json, render.summary)


@click.command()
@options.run_id
@options.as_json
def pause(run_id: str, as_json: bool) -> None:
    """Freeze a run and every process beneath it. No timeout counts the pause."""
    steering.pause(store := run_details.open_store(), run_id)
    render.result(run_details.status(store, run_id), as_json, render.summary)


@click.command()
@options.run_id
@options.as_json
def stop(run_id: str, as_json: bool) -> int:
    """End a run and every process beneath it, and keep its work."""
    from stretto.app.jobs import lifecycle
    from stretto.cli.session import Session, session
    from stretto.store.home import Home

    async def work(terminal: Session) -> int:
        render.result(await lifecycle.stop(terminal.async_store, run_id), as_json, render.summary)
        return 0

    Home.from_environment().spend_reserve()  # even opening the store takes room
    return session(work, as_json)


@click.command()
@options.run_id
@click.argument("text")
@click.option("--question", type=int, metavar="ID", help="Which open question.  [default: the oldest]")
@options.as_json
def answer(run_id: str, text: str, question: int | None, as_json: bool) -> None:
    """Answer the question that a run is waiting on."""
    steering.answer(store := run_details.open_store(), run_id, text, question)
    render.result(run_details.status(store, run_id), as_json, render.summary)


@click.command()
@options.run_id
@click.argument("question")
@click.option("--agent", metavar="AGENT", help="Who answers.  [default: the run's reviewer]")
@options.as_json
@options.no_sandbox
def ask(run_id: str, question: str, agent: str | None, as_json: bool) -> int:
    """Ask about a live or finished run, without disturbing it."""
    from stretto.app.jobs import fork_and_ask
    from stretto.cli.session import Session, session

    async def work(terminal: Session) -> int:
        return await terminal.run_to_completion(await fork_and_ask.ask(terminal.async_store, run_id, question, agent))

    return session(work, as_json)


COMMANDS = (interject, pause, stop, answer, ask)
