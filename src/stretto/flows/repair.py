"""A repair: the ordinary loop on a crash, a record of it, and a pull request if one was asked for."""

import asyncio
import subprocess
from pathlib import Path

from stretto.core.outcomes import Halt
from stretto.core.text import last_line, one_line
from stretto.flows.pipeline import perform
from stretto.flows.spec import Spec
from stretto.runtime.run import Attempt, Run
from stretto.workspace.branch import branch_of
from stretto.workspace.git import Git, GitError

PUBLISH_SECONDS = 120


async def repair(run: Run, spec: Spec) -> None:
    try:
        await perform(run, spec)
    except Halt as halt:
        await _record(run, spec, f"Not repaired ({halt.reason}): {halt.message}")
        raise
    record = await _record(run, spec, "Repaired: the checks passed, and every reviewer passed it.")
    run.say("repaired", "", of_parent={"repair": run.id})

    async def publish(_: Attempt) -> str:
        """`gh` finds a pull request that an earlier attempt opened."""
        branch, title = branch_of(run.id), one_line(run.goal.partition("\n")[0], 72)

        def gh(*arguments: str) -> subprocess.CompletedProcess[str]:
            options = {"cwd": spec.project.repository, "stdin": subprocess.DEVNULL, "timeout": PUBLISH_SECONDS}
            return subprocess.run(["gh", "pr", *arguments], capture_output=True, text=True, **options)  # type: ignore[call-overload,no-any-return]

        try:
            await Git(Path(spec.project.repository))("push", "--quiet", "origin", f"refs/heads/{branch}")
            done = await asyncio.to_thread(gh, "view", branch, "--json", "url", "--jq", ".url")
            if done.returncode:
                done = await asyncio.to_thread(
                    gh, "create", "--head", branch, "--title", title, "--body-file", str(record)
                )
            if not done.returncode:
                return last_line(done.stdout)
            cause = last_line(done.stderr)
        except (GitError, OSError, subprocess.TimeoutExpired) as error:
            cause = one_line(str(error))
        message = f"The repair is on {branch}, but no pull request was opened ({cause})."
        raise Halt("pull_request", message, f"Mend that, then `stretto resume {run.id}`.")

    if spec.pull_request:
        url = await run.step("pull request", str, publish)
        run.say("landed", f"Opened {url}", pull_request=url)


async def _record(run: Run, spec: Spec, outcome: str) -> Path:
    await run.commit(lambda: None)
    row = run.store.get(run.id)
    lines = [
        f"# Repair {run.id}",
        outcome,
        f"Branch `{row.facts['branch']}` of {spec.project.repository}, at {row.facts['commit']}.",
    ]
    lines += ["## The fault", run.goal, "## The fixer's account", row.facts.get("answer") or "None."]
    lines += [
        "## Reviews",
        "\n".join(f"- {vote['reviewer']}: {vote['verdict']}" for vote in row.facts.get("votes", ())) or "None.",
    ]
    path = run.keep(f"fixes/{run.id}.md", "\n\n".join(lines), run.store.home.files(row.parent_id or run.id))
    run.emit("report", facts={"report": str(path)})
    return path
