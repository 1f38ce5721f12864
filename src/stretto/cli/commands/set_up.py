"""Commands that write a configuration, or show what one would do."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from stretto.cli import options, run_options
from stretto.cli.commands.start_runs import preview
from stretto.cli.output import render
from stretto.core.text import plain


@click.command("dry-run")
@click.argument("goal", required=False)
@run_options.mode
@run_options.pipeline
@run_options.project
@options.as_json
def dry_run(as_json: bool, **fields: Any) -> int:
    """Check a configuration and show what would run. No agent starts."""
    from stretto.app.jobs.launch import Launch
    from stretto.app.planning.request import Request

    return preview(Launch.of_work(Request(**fields)), as_json)


@click.command()
@run_options.pipeline
@run_options.project
@options.as_json
def mode(as_json: bool, **fields: Any) -> None:
    """Print the mode that a configuration names, or that its roles imply."""
    from stretto.app.planning.modes import mode_of
    from stretto.app.planning.request import Request, read_request
    from stretto.store.home import Home

    found = mode_of(read_request(Home.from_environment(), Request(**fields, preview=True)))
    render.result({"mode": found}, as_json, lambda _: found)


@click.command()
@click.argument("description", required=False)
@click.option("--preset", metavar="MODE", help="Such as code-dev, full-dev or design-debate. Asks nothing.")
@click.option("-o", "--output", type=Path, metavar="DIR", help="Where stretto.yaml goes.  [default: the project]")
@click.option("--project-root", type=Path, metavar="DIR", help="The project's folder.  [default: the one you are in]")
@click.option("-y", "--yes", is_flag=True, help="Take every default.")
@options.as_json
def init(
    description: str | None,
    preset: str | None,
    output: Path | None,
    project_root: Path | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Write a stretto.yaml from the project's checks and the installed agents.

    DESCRIPTION becomes the goal, in prd/PRD.md. As `new`, it also writes a prompt file for each role.
    """
    import asyncio

    from stretto.app.admin import init_project

    presets = click.Choice(init_project.PRESETS, case_sensitive=False)
    root = (project_root or Path()).expanduser().resolve()
    init_project.require_new(folder := (output or root).expanduser().resolve())
    draft = asyncio.run(init_project.survey(root, presets.convert(preset or "code-dev", None, None)))
    if not draft.installed:
        click.echo("No agent CLI is installed yet; `stretto doctor` says how to get one.", err=True)
    if sys.stdin.isatty() and not (preset or yes):
        draft.mode = click.prompt("Mode", draft.mode, type=presets, err=True)
        click.echo(f"Installed: {', '.join(draft.installed) or 'none'}. An agent is runtime[:model].", err=True)
        draft.developer = click.prompt("Who does the work", draft.developer, err=True)
        draft.reviewer = click.prompt("Who reviews it", draft.reviewer, err=True)
        draft.check = click.prompt("The command that must pass", draft.check, err=True)
    written = init_project.write(draft, folder, description, click.get_current_context().info_name == "new")
    where = "" if folder == Path.cwd() else f" --pipeline {written[-1]}"
    lines = [f"Wrote {path}" for path in written]
    lines += [] if draft.check else ["No check was found; set `project.test_command`, or nothing will be verified."]
    lines += [f"Next: stretto run{'' if description else ' GOAL'}{where}"]
    render.result({"files": list(map(str, written)), "mode": draft.mode}, as_json, lambda _: plain("\n".join(lines)))


@click.command()
def schema() -> None:
    """Print the JSON Schema of stretto.yaml, for editors."""
    from stretto.config.schema import Config

    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(draft | Config.model_json_schema() | {"title": "stretto.yaml"}, indent=1))


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
def templates(folder: Path) -> None:
    """Write the built-in prompt templates to DIR, to edit. `templates: DIR` in stretto.yaml uses them."""
    from stretto.app.admin.init_project import write_templates

    click.echo(plain(f"Wrote {len(write_templates(folder))} templates to {folder}; keep only those that you change."))


new = click.Command(
    "new", params=init.params, callback=init.callback, help="As `init`, with a prompt file for each role."
)
COMMANDS = (init, new, dry_run, mode, schema, templates)
