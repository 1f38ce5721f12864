"""A swarm: split a question, fan it out, have each answer verified by another agent, and synthesize."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from stretto.agents.agent import MAX_ANSWER
from stretto.checks.verdict import list_items
from stretto.core.kinds import traits_of
from stretto.core.run_object import Part
from stretto.core.text import clip, count, one_line
from stretto.flows import in_place
from stretto.flows.agent_pool import AgentPool
from stretto.flows.children import Parent
from stretto.flows.modes.swarm_branch import answer_swarm_branch, result_files, task_of
from stretto.flows.modes.swarm_settings import Swarm, SwarmBranch
from stretto.runtime.concurrency import shielded
from stretto.runtime.run import Attempt
from stretto.runtime.scheduler import TaskScheduler
from stretto.runtime.shortfall import shortfall_of_answers
from stretto.runtime.view import swarm_branches_of
from stretto.workspace.workdir import Workdir

MAX_SPLIT = 50


async def swarm(pool: AgentPool) -> None:
    try:
        await _fan_out(pool)
    finally:
        await shielded(in_place.conclude(pool.run))


async def _fan_out(pool: AgentPool) -> None:
    run = pool.run
    spec = pool.spec
    settings = Swarm.of(spec)
    lanes = (spec.seats[key].agents[0] for key in spec.panel("worker"))
    widths = {agent.lane: agent.max_parallel for agent in lanes if agent.max_parallel}
    async with pool.view() as workdir:
        branches = settings.branches or await _split(pool, workdir)
        tasks = [task_of(settings, branch, number) for number, branch in enumerate(branches)]
        if settings.out:
            clear = partial(asyncio.to_thread, clear_results, Path(settings.out), branches)
            await run.once("clear", type(None), lambda _: clear())
        scheduler = TaskScheduler(
            run, "branch", partial(answer_swarm_branch, Parent.of(pool), workdir, {}), spec.width, widths
        )
        text = f"Fanning out {count(len(tasks), 'branch')}, up to {spec.width} at once"
        run.record_once("phase", text if len(tasks) > 1 else "", phase="fanning out")
        while True:
            trouble = await scheduler.work(tasks)
            pool.note_delivered()
            await _conclude(pool, workdir, troubled=bool(trouble), broke=bool(trouble and trouble.reason == "budget"))
            if trouble:
                run.halt(trouble.halt)
            elif await run.close_inbox(pool.seen, tasks_too=True):
                return


def clear_results(out: Path, branches: Sequence[SwarmBranch]) -> None:
    """An earlier run's results would pass for this one's."""
    for name in ("synthesis.md", *(name for branch in branches for name in result_files(branch.id))):
        (out / name).unlink(missing_ok=True)


async def _split(pool: AgentPool, workdir: Workdir) -> list[SwarmBranch]:
    answer = (await pool.turn_step_or_halt(workdir, "planner", "split", "planning", "plan.md", most=MAX_SPLIT)).answer
    questions = list_items(answer)
    with suppress(ValueError, RecursionError):
        listed = json.loads(answer[answer.index("[") : answer.rindex("]") + 1])
        questions = questions or [each for each in listed if isinstance(each, str) and each.strip()]
    if not (questions := list(dict.fromkeys(questions))) or len(questions) > MAX_SPLIT:
        pool.run.record_once(
            "note", f"The planner gave {count(len(questions), 'part')}, so the question is asked whole."
        )
        questions = [pool.run.goal]
    return [SwarmBranch(f"q{number}", question) for number, question in enumerate(questions, 1)]


async def _conclude(pool: AgentPool, workdir: Workdir, troubled: bool, broke: bool) -> None:
    """Stretto itself adds the verdicts and what the result lacks, so that no synthesis can leave them out."""
    run = pool.run
    spec = pool.spec
    settings = Swarm.of(spec)
    out = Path(settings.out) if settings.out else None
    branches = [each for each in swarm_branches_of(run.store, run.id) if each["status"] != "cancelled"]
    synthesis = ""
    if run.record_value(
        "synthesis", "synthesizer" in spec.seats and not broke and any(each["answer"] for each in branches)
    ):
        ask = pool.turn_step if troubled else pool.turn_step_or_halt
        outcome = await ask(workdir, "synthesizer", "conclude", "synthesizing", branches=branches)
        synthesis = "" if outcome.failure else outcome.answer
    else:
        pool.seen.update(run.record_value("amendments", [sent.id for sent in run.amendments()]))

    async def keep(_: Attempt) -> None:
        if synthesis:
            text = "\n".join([synthesis, "", "## Verdicts", "", *map(_claim, branches)])
        elif len(branches) == 1:
            text = branches[0]["answer"] or ""
        else:
            text = "\n\n".join(f"## {each['id']} ({_standing(each)})\n\n{each['answer'] or ''}" for each in branches)
        traits = traits_of(run.store.get(run.id).kind)
        shortfall = shortfall_of_answers(run.store, run.id, traits.part)
        if shortfall.label and traits.confirms_answers:  # a `call` is not meant to be verified
            text = f"**{shortfall.label.capitalize()}.** {shortfall.text}\n\n{text}"
        report = run.write_artifact("synthesis.md" if synthesis else "answers.md", text, out if synthesis else None)
        run.emit("report", facts={"answer": clip(text, MAX_ANSWER), "report": str(report)})

    await run.step("report", type(None), keep)


def _standing(branch: Part) -> str:
    if branch["verdict"]:
        return f"{branch['verdict']} by {branch['verifier']}"
    return "not verified" if branch["answer"] and branch["status"] != "parked" else str(branch["status"])


def _claim(branch: Part) -> str:
    said = one_line(branch["answer"] or branch["message"] or "", 160)
    objection = f" Objection: {one_line(branch['objection'], 200)}" if branch["objection"] else ""
    return f"- {branch['id']}, {_standing(branch)}: {said}{objection}"
