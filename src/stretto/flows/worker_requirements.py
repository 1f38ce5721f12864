"""Which agents a worker must have to drive a run. Each need is met by any one of its agents."""

from collections.abc import Iterator

from stretto.agents.agent import Agent
from stretto.flows.mode_table import MODES
from stretto.flows.modes.swarm_branch import judges_of, swarm_branch_of_task, task_of
from stretto.flows.modes.swarm_settings import Swarm, SwarmBranch
from stretto.flows.spec import SeatsByRole, Spec, role_of
from stretto.store.tasks import Task

Needs = tuple[tuple[str, ...], ...]


def leads(spec: Spec) -> bool:
    """Whether the run mostly waits for children that are placed too. A chain's stay with it."""
    return bool(spec.stages or MODES[spec.mode].leads) and not spec.chain


def of_whole(spec: Spec) -> Needs:
    if spec.chain:
        return tuple(sorted({need for stage in spec.chain for needs in of_all(stage.spec) for need in needs}))
    if Swarm.find(spec):
        return _of_seats({key: seat for key, seat in spec.seats.items() if role_of(key) != "worker"})
    return _of_seats(spec.seats)


def of_part(spec: Spec, task: Task) -> Needs:
    if Swarm.find(spec):
        return _of_swarm_branch(spec, swarm_branch_of_task(task.data))
    stage = next((stage for stage in spec.stages if stage.name == task.id), None)
    return _of_stage(spec.seating_of(stage) if stage else spec.seats)


def of_all(spec: Spec) -> Iterator[Needs]:
    """Of the run, and of each part that it may place."""
    yield of_whole(spec)
    yield from (_of_stage(spec.seating_of(stage)) for stage in spec.stages)
    if swarm := Swarm.find(spec):
        swarm_branches = swarm.branches or [SwarmBranch("", "")] * len(swarm.workers)
        for number, swarm_branch in enumerate(swarm_branches):
            yield _of_swarm_branch(spec, swarm_branch_of_task(task_of(swarm, swarm_branch, number).data))


def _of_stage(seats: SeatsByRole) -> Needs:
    return _of_seats({key: seat for key, seat in seats.items() if role_of(key) != "planner"})


def _of_seats(seats: SeatsByRole) -> Needs:
    return tuple(sorted({(seat.agents[0].offered_as,) for seat in seats.values()}))


def _of_swarm_branch(spec: Spec, swarm_branch: SwarmBranch) -> Needs:
    author = spec.seats[f"worker.{swarm_branch.lanes[0]}"].agents[0]
    judges: list[Agent] = judges_of(spec, [author]) if Swarm.of(spec).verify else []
    return (author.offered_as,), *filter(None, [tuple(sorted({judge.offered_as for judge in judges}))])
