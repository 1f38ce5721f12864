"""Running sums of the journal's calls, so that admitting one costs the same however many came before.

Each call counts in several scopes: its run, each run that it is attached to, and the whole store.
"""

from typing import TYPE_CHECKING, NamedTuple

from stretto.store.database import Database
from stretto.store.tree import LINE

if TYPE_CHECKING:
    from stretto.core.journal import CallData, TurnData, UsageData

EVERYTHING = ""
BILLED = "billed"  # the unit of dollars that a key was charged, where `usd` has notional ones too
ASSUMED_INPUT_USD = 5 / 1e6  # a token, of a model that is called with a key and whose price is unknown
ASSUMED_OUTPUT_USD = 25 / 1e6
PERIOD = 900  # seconds; every time zone's midnight falls on a quarter of an hour

_SCOPES = f"(SELECT id AS scope FROM line UNION ALL SELECT '{EVERYTHING}')"


class Tally(NamedTuple):
    """A running sum of one agent's settled calls."""

    agent: str
    key: str
    downgraded: bool
    total: float
    dearest: float
    unknown: int  # calls that reported no amount


class OpenCall(NamedTuple):
    agent: str
    key: str
    downgraded: bool
    owner: str | None  # of the lease that it was made under, if that is still held


class UsageTotals:
    def __init__(self, database: Database) -> None:
        self._query = database.query
        self._greatest = database.greatest

    def begin(self, run_id: str, at: float, turn: "TurnData") -> None:
        self._query(
            f"{LINE} INSERT INTO open_calls SELECT scope, ?, ?, ?, ?, ?, ?, ? FROM {_SCOPES} AS scopes",
            run_id,
            turn["call"],
            *_group(at, turn),
            run_id,
            turn["epoch"],
        )

    def settle(self, run_id: str, at: float, usage: "UsageData") -> None:
        self._query(f"{LINE} DELETE FROM open_calls WHERE scope IN {_SCOPES} AND call = ?", run_id, usage["call"])
        billed = _billed(usage)
        self._query(
            f"{LINE}, used (unit, amount) AS (VALUES ('usd', ?), ('{BILLED}', ?), ('tokens', ?), ('seconds', ?)) "
            "INSERT INTO tallies SELECT scope, unit, ?, ?, ?, ?, coalesce(amount, 0), coalesce(amount, 0), "
            f"CASE WHEN amount IS NULL THEN 1 ELSE 0 END FROM {_SCOPES} AS scopes, used WHERE true "
            "ON CONFLICT (scope, unit, period, agent, key, downgraded) DO UPDATE SET "
            "total = tallies.total + excluded.total, unknown = tallies.unknown + excluded.unknown, "
            f"dearest = {self._greatest}(tallies.dearest, excluded.dearest)",
            run_id,
            usage["cost_usd"],
            billed,
            usage["input_tokens"] + usage["output_tokens"],
            usage["seconds"],
            *_group(at, usage),
        )

    def settled(self, scope: str, unit: str, since: float) -> list[Tally]:
        rows = self._query(
            "SELECT agent, key, downgraded, sum(total), max(dearest), sum(unknown) FROM tallies "
            "WHERE scope = ? AND unit = ? AND period >= ? GROUP BY agent, key, downgraded",
            scope,
            unit,
            int(since // PERIOD),
        )
        return list(map(Tally._make, rows))

    def open(self, scope: str, since: float) -> list[OpenCall]:
        rows = self._query(
            "SELECT agent, key, downgraded, CASE WHEN runs.epoch = open_calls.epoch THEN owner END "
            "FROM open_calls JOIN runs ON id = run_id WHERE scope = ? AND period >= ?",
            scope,
            int(since // PERIOD),
        )
        return list(map(OpenCall._make, rows))


def _billed(usage: "UsageData") -> float | None:
    """What a call counts against the caps. A model whose price is unknown would otherwise never reach them."""
    if usage["cost_basis"] == "notional":
        return 0.0
    if usage["cost_usd"] is not None:
        return float(usage["cost_usd"])
    if usage.get("metered") and (usage["input_tokens"] or usage["output_tokens"]):
        return float(usage["input_tokens"] * ASSUMED_INPUT_USD + usage["output_tokens"] * ASSUMED_OUTPUT_USD)
    return None


def _group(at: float, call: "CallData") -> tuple[int, str, str, int]:
    return int(at // PERIOD), call["agent"], call["key"], int(call["downgraded"])
