"""What the modes whose result is a report have in common."""

from stretto.flows.agent_pool import AgentPool
from stretto.runtime.concurrency import gather_all
from stretto.runtime.run import Attempt
from stretto.workspace.workdir import Workdir


async def answers_of_each(
    pool: AgentPool, workdir: Workdir, role: str, template: str, file: str, **context: object
) -> dict[str, str]:
    """The answers of a role's seats, asked at once. One that fails is left out, unless all do."""
    keys = pool.spec.panel(role)
    while True:
        outcomes = await gather_all(
            pool.turn_step(
                workdir,
                key,
                template,
                "thinking",
                f"reviews/{file.format(f'agent{n}')}.md",
                writes=False,
                number=n,
                **context,
            )
            for n, key in enumerate(keys, 1)
        )
        halts = [
            pool.failure_halt(key, outcome) for key, outcome in zip(keys, outcomes, strict=True) if outcome.failure
        ]
        grave = [halt for halt in halts if halt.reason == "risk" or len(halts) == len(keys)]
        if not grave:
            break
        pool.run.halt(grave[0])
    absent = [pool.name(key) for key, outcome in zip(keys, outcomes, strict=True) if outcome.failure]
    for halt in halts:
        pool.run.record_once("note", f"{halt.message} This round goes on without it.", absent=absent)
    return {pool.name(key): outcome.answer for key, outcome in zip(keys, outcomes, strict=True) if not outcome.failure}


async def deliver_report(pool: AgentPool, name: str, text: str) -> None:
    async def keep(_: Attempt) -> None:
        pool.run.emit("report", facts={"answer": text, "report": str(pool.run.write_artifact(name, text))})

    await pool.run.step("report", type(None), keep)
