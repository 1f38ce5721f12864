"""The `stretto` command. Each command imports what it needs when it runs, so that the light ones start fast."""

import os
import re
import sys

import click

from stretto.cli import inspect_runs, ledger, servers, set_up, start_runs, steer_runs, swarms, tend_runs
from stretto.core.errors import StrettoError, explain
from stretto.core.text import plain


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="stretto")
def stretto() -> None:
    """Run AI agents until their work is shown to be done.

    \b
    See it work, with no key:   stretto demo
    In your own repository:     stretto run "Fix the date parser" --check "pytest -q"

    Exit codes: 0 done, 2 ended without being done, 1 refused or failed, 130 interrupted.
    """


for module in (start_runs, swarms, inspect_runs, steer_runs, tend_runs, ledger, servers, set_up):
    for command in module.COMMANDS:
        stretto.add_command(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        for argument in sys.argv[1:]:
            if re.search("[\ud800-\udfff]", argument):
                raise StrettoError(f"The argument {argument[:60]!a} is not UTF-8 text; check your terminal's encoding.")
        code = stretto.main(
            prog_name="stretto", standalone_mode=False, color=False if os.environ.get("NO_COLOR") else None
        )
    except click.ClickException as error:
        error.show()
        code = 1
    except (click.Abort, KeyboardInterrupt):
        code = 130
    except Exception as error:
        if os.environ.get("STRETTO_DEBUG"):
            raise
        click.echo(f"{click.style('Error:', fg='red', bold=True)} {plain(explain(error))}", err=True)
        code = 1
    sys.exit(code)
