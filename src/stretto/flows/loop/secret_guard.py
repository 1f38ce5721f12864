"""What a flow does about withheld secrets: it tells the developer, and halts for a person if they stay."""

from dataclasses import dataclass
from typing import Literal

from stretto.core.outcomes import Halt
from stretto.core.text import listing, one_line
from stretto.flows.loop.steps import LoopSteps
from stretto.flows.loop.withholding import Sighting, Withheld
from stretto.workspace.git.repository import Blob


@dataclass(frozen=True)
class SecretNotice:
    """What the developer is told of secrets in its next turn.

    `approved` ones have to be written again, as this host never had them.
    """

    state: Literal["found", "refused", "approved"]
    sightings: list[Sighting]


async def after_turn(steps: LoopSteps, told: SecretNotice | None, account: str) -> SecretNotice | None:
    """What the developer has to be told in another turn, if anything. `told` is what it was told in this one."""
    if told:
        return await settle(steps, account)
    withheld = await _outstanding(steps)
    return SecretNotice("found", withheld.sightings) if withheld else None


async def settle(steps: LoopSteps, account: str = "") -> SecretNotice | None:
    """Halt while anything is withheld. Returns what the branch still lacks once a person has decided."""
    run = steps.run
    await steps.screen_recorded_work()
    while shown := await _outstanding(steps):
        run.halt(_halt(steps, shown, account))
        approved = bool(await run.receive("approval"))
        await steps.commit(0)  # whatever a person did on the branch meanwhile
        withheld = await _outstanding(steps)
        if withheld and withheld.original == shown.original:
            return await _decide(steps, withheld, approved)
    return None


async def _decide(steps: LoopSteps, withheld: Withheld, approved: bool) -> SecretNotice | None:
    run = steps.run
    withholding = steps.withholding
    head = steps.head.commit
    notice: SecretNotice | None = SecretNotice("approved" if approved else "refused", withheld.sightings)
    if approved:
        files = await run.step("approve secrets", dict[str, Blob], lambda _: withholding.approve(withheld, head), head)
        run.record_once("approved", f"A person approved {listing(list(map(str, withheld.sightings)), 3)}.")
        if files:
            await steps.put(files, "Add the values that a person approved")
            notice = None
    await run.step("forget secrets", type(None), lambda _: withholding.forget())
    return notice


async def _outstanding(steps: LoopSteps) -> Withheld | None:
    head = steps.head.commit
    return await steps.run.step("withheld", Withheld | None, lambda _: steps.withholding.outstanding(head), head)  # type: ignore[arg-type]


def _halt(steps: LoopSteps, withheld: Withheld, account: str) -> Halt:
    run_id = steps.run.id
    message = f"The work holds what looks like a secret: {listing(list(map(str, withheld.sightings)), 5)}. "
    message += "It was kept off the branch."
    if account:
        message += f' The developer says: "{one_line(account, 1000)}"'
    next_step = (
        f"If it is a dummy, `stretto approve {run_id}` commits it; `stretto resume {run_id}` goes on without it."
    )
    if not steps.branches.is_remote:
        next_step = f"`git diff {withheld.commit[:10]} {withheld.original[:10]}` shows it. {next_step}"
    return Halt("risk", message, next_step, approval="what looks like a secret")
