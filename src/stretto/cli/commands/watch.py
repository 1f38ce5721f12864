"""Commands that show runs and agents as a whole."""

import json
import sys
from pathlib import Path

import click

from stretto.app.views import run_details
from stretto.cli import options
from stretto.core.errors import StrettoError
from stretto.core.text import plain


@click.command()
@options.optional_run_id
@options.as_json
@click.option("--html", is_flag=True, help="Print one self-contained page.")
@click.option(
    "--last", type=click.IntRange(1, 10**9), default=500, show_default=True, metavar="N", help="Runs to compare."
)
@click.option("--archive", type=Path, metavar="FILE", help="Write the run's raw evidence to a .tar.gz instead.")
def report(run_id: str | None, as_json: bool, html: bool, last: int, archive: Path | None) -> None:
    """Print a run's receipt, fit for a pull request. Without RUN, compare the agents."""
    from stretto.app.views import reports

    if html and (as_json or archive):
        raise StrettoError("--html goes with neither --json nor --archive; choose one.")
    store = run_details.open_store()
    if archive:
        if not run_id:
            raise StrettoError("--archive holds the evidence of one run; name it.")
        reports.archive(store, run_id, archive.expanduser())
        click.echo(json.dumps({"id": run_id, "archive": str(archive)}) if as_json else plain(f"Wrote {archive}."))
        return
    found = reports.receipt(store, run_id) if run_id else reports.comparison(store, last)
    click.echo(
        json.dumps(found, indent=2) + "\n" if as_json else reports.render(found, "html" if html else "md"), nl=False
    )


@click.command()
@click.option("--read-only", is_flag=True, help="Only watch: no key steers a run.")
def top(read_only: bool) -> None:
    """Watch and steer every run, in the terminal."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise StrettoError("`top` needs a terminal; in a script, use `stretto status --json`.")
    from stretto.app.ledger_operations import open_ledger
    from stretto.tui.cockpit import Cockpit

    Cockpit(open_ledger(), read_only).run()


@click.command()
@options.as_json
def install(as_json: bool) -> None:
    """Install or update the Claude Code plugin, with its commands and the MCP server."""
    from stretto.app.admin import plugin
    from stretto.store.home import Home

    done = plugin.install(Home.from_environment())
    text = f"Installed {done['plugin']} {done['version']}. Restart Claude Code, and try /stretto:setup."
    text += "" if done["on_path"] else "\nThe plugin runs `stretto`, which is not on PATH; put it there."
    click.echo(json.dumps(done) if as_json else text)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def completion(shell: str) -> None:
    """Print the script that completes commands, flags and run ids.

    \b
    bash, zsh:  eval "$(stretto completion bash)"    in the shell's start-up file
    fish:       stretto completion fish > ~/.config/fish/completions/stretto.fish
    """
    from click.shell_completion import get_completion_class

    writer = get_completion_class(shell)
    assert writer
    click.echo(writer(click.get_current_context().find_root().command, {}, "stretto", "_STRETTO_COMPLETE").source())


COMMANDS = (report, top, install, completion)
