"""What bounds a run, and what a call spends. Apart from the outcomes, which the light commands import."""

from dataclasses import dataclass, field

from stretto.core.dollar_limit import DollarLimit
from stretto.core.events import Json
from stretto.core.outcomes import CostBasis


@dataclass(frozen=True)
class Limits:
    max_iterations: int = 5
    wall_clock: float = 4 * 3600
    turn_timeout: float = 3600
    silence_timeout: float = 900  # for a CLI that streams events, while none of its tools runs
    check_timeout: float = 1800
    budget_usd: DollarLimit | None = None
    budget_tokens: int | None = None
    phase_rounds: dict[str, int] = field(default_factory=dict)  # for the phases that have a cap of their own
    daily_usd: DollarLimit | None = None  # for all runs in the store, in place of the configuration's


@dataclass(frozen=True)
class BilledCaps:
    """What may be billed to keys where a person has set no dollar limit. Subscriptions do not count."""

    run_usd: float | None = 25.0
    daily_usd: float | None = 100.0


def raised(limits: Json, given: Json) -> Json:
    """A number of rounds that a person gives holds for every phase."""
    return limits | given | ({"phase_rounds": {}} if "max_iterations" in given else {})


@dataclass(frozen=True)
class Usage:
    """One call's spend. A notional cost is what the tokens would have cost without a subscription."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    cost_basis: CostBasis = "unknown"
