"""The commands that try Stretto out: the demonstration and the doctor."""

from pathlib import Path

import click

from stretto.cli import options, run_options
from stretto.cli.output import housekeeping, render


@click.command()
@click.option("--keep", is_flag=True, help="Keep the repository and the store, to look around in.")
@options.as_json
def demo(keep: bool, as_json: bool) -> int:
    """See a run from start to end, with scripted agents and no key."""
    import shutil
    import tempfile

    from stretto.app.admin import demo
    from stretto.app.jobs.launch import Launch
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
        launch = Launch.of_work(await demo.prepare(folder))
        result = await terminal.watch(await launch.start(terminal.async_store))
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
@run_options.pipeline
@options.as_json
def doctor(live: bool, pipeline: Path | None, as_json: bool) -> int:
    """Check this machine: agents, logins, git, the store and the sandbox."""
    import asyncio

    from stretto.app.admin.doctor import examine

    items = [vars(item) for item in asyncio.run(examine(pipeline, live))]
    render.result(items, as_json, housekeeping.diagnosis)
    return int(any(item["state"] == "problem" for item in items))


COMMANDS = (doctor, demo)
