"""The command that starts a swarm."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from stretto.cli import options
from stretto.cli.output import render


@click.command()
@click.argument("question", required=False)
@click.option("--specs", type=Path, metavar="DIR", help="A folder of ID.prompt files, in place of a planner's split.")
@click.option(
    "--agents", multiple=True, metavar="A,B", help="Who answers, by turns.  [default: configured, or installed]"
)
@options.planner
@click.option("--verifier", multiple=True, metavar="AGENT", help="Who verifies.  [default: another of the agents]")
@click.option("--synthesizer", metavar="AGENT", help="Who makes one answer of them all.")
@click.option("--fanout", type=click.IntRange(1, 256), metavar="N", help="Branches at once.  [default: 6]")
@click.option(
    "--retries", type=click.IntRange(0), metavar="N", help="Further tries for a refuted answer.  [default: 2]"
)
@click.option("--no-verify", is_flag=True, help="Take the answers unverified.")
@click.option("--no-synthesis", is_flag=True, help="Only list the answers.")
@click.option("--out", type=Path, metavar="DIR", help="Where res-ID.txt goes.  [default: beside the specs]")
@options.budgets
@options.wall_clock
@options.turn_timeout
@options.context
@options.cluster
@options.detach
@click.option("--dry-run", "--plan-only", "dry_run", is_flag=True, help="Show what would run, and stop.")
@options.as_json
def swarm(question: str | None, dry_run: bool, as_json: bool, **fields: Any) -> int:
    """Split QUESTION, fan it out, have another agent verify each answer, and synthesize.

    QUESTION is text, @FILE, or - for standard input. An answer that stays refuted makes the exit code 2.
    """
    from stretto.app.jobs import lifecycle
    from stretto.app.planning.request import Request, read_request
    from stretto.app.planning.swarm import SwarmRequest, plan_swarm, require_same_specs
    from stretto.cli.session import Session, session

    asked = SwarmRequest(**{name: fields.pop(name) for name in SwarmRequest.__annotations__})
    if question is None and not asked.specs:
        raise click.UsageError("Give a QUESTION, or a folder of prompts with --specs.")
    implied = f"Answer the prompts in {asked.specs and asked.specs.expanduser().resolve()}"
    request = Request(implied if question is None else question, **fields)

    async def work(terminal: Session) -> int:
        context = read_request(terminal.async_store.store.home, request)
        if dry_run:
            plan = await lifecycle.planned(context, partial(plan_swarm, asked=asked))
            render.result(plan.describe(), as_json, render.opening)
            return 0
        require_same_specs(terminal.async_store.store, context, asked)
        job = await lifecycle.start(terminal.async_store, context, ("swarm",), partial(plan_swarm, asked=asked))
        return await terminal.run_to_completion(job, request.detach)

    return session(work, as_json)


COMMANDS = (swarm,)
