"""The agent `auto`: whichever has cost this user least for each verified-done, and now and then one that is untried.

An unproven run counts for less than a proven one; `runtime/scorecard.py` has the weight.
"""

import shutil
import time
from contextlib import closing
from dataclasses import dataclass, field

from stretto.agents.agent import Agent
from stretto.app.planning.agent_catalog import CLIS, AgentCatalog, available, references
from stretto.config.schema import AUTO
from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.text import count, dollars
from stretto.runtime.scorecard import rank, sample_in_words, scorecard
from stretto.store.home import Home
from stretto.store.store import Store

TRIED = 3  # runs, after which an agent's scorecard speaks for it
EXPLORE_EVERY = 5


class ChoiceNote(str):
    """A note that says why an agent was chosen. A run's receipt repeats these, and none of its other notes."""


@dataclass
class Router:
    """Chooses the agent that `auto` stands for.

    It chooses once for the work and once for judging it, and never the same agent for both.
    """

    home: Home
    notes: list[str]
    named: dict[bool, tuple[str, ...]]  # by flags: for judging (True), and for the work
    _chosen: dict[bool, Agent] = field(default_factory=dict)

    def __call__(self, catalog: AgentCatalog, judge: bool) -> Agent:
        if judge not in self._chosen:
            with closing((store := Store(self.home)).database):
                candidates = self._candidates(catalog, store, judge)
                scores = {row["key"]: row for row in reversed(scorecard(store))}  # as a developer, if it has been one
            self._chosen[judge], why = _choose(candidates, scores, explore=not judge)
            purpose = " to judge" if judge else ""
            self.notes.append(ChoiceNote(f"auto chose {self._chosen[judge]}{purpose}: {why}."))
        return self._chosen[judge]

    def _candidates(self, catalog: AgentCatalog, store: Store, judge: bool) -> list[Agent]:
        config = catalog.config
        roles = ("developer", "planner") if judge else ("reviewer",)
        opposite = references(config, self.named[not judge]) or config.holders(*roles)
        others = [*_runnable(catalog, opposite), *filter(None, [self._chosen.get(not judge)])]
        judges = [] if judge else config.holders("reviewer", "verifier", "synthesizer")
        own = [name for name in config.agents if name not in judges]
        found = _runnable(catalog, config.auto or own)
        if not (found or config.auto):
            found = _runnable(catalog, [cli for cli in CLIS if shutil.which(cli)])
        if not (free := [agent for agent in found if not any(map(agent.same_judge, others))]):
            raise StrettoError(
                "`auto` has no agent to choose that is not on the other side of the review; list some under `auto:`."
            )
        awake = [each for each in free if not ((rest := store.spend.health(each.key)) and rest.until > time.time())]
        return awake or free


def _runnable(catalog: AgentCatalog, names: list[str]) -> list[Agent]:
    """Those that this machine can run. Only one that is listed under `auto` has to be among them."""
    found: dict[str, Agent] = {}
    for name in names:
        entry = catalog.config.agents.get(name)
        if (entry.runtime if entry else name.lower()) == AUTO:
            continue
        try:
            agent = available(catalog, name)
        except StrettoError:
            if name in catalog.config.auto:
                raise
        else:
            found.setdefault(agent.key, agent)
    return list(found.values())


def _choose(candidates: list[Agent], scores: dict[str, Json], explore: bool) -> tuple[Agent, str]:
    runs = {agent.key: scores[agent.key]["runs"] if agent.key in scores else 0 for agent in candidates}
    successful = [agent for agent in candidates if runs[agent.key] and scores[agent.key]["verified_done"]]
    least = min(candidates, key=lambda agent: runs[agent.key])
    tried = f"it has been tried least ({count(runs[least.key], 'run')})"
    if len(candidates) == 1:
        return least, "it is the only one available"
    if not successful:
        return least, f"none has a verified-done yet, and {tried}"
    best = min(successful, key=lambda agent: rank(scores[agent.key]))
    if (
        explore
        and least != best
        and runs[least.key] < TRIED
        and sum(runs.values()) % EXPLORE_EVERY == EXPLORE_EVERY - 1
    ):
        return least, f"one run in {EXPLORE_EVERY} goes to the untried, and {tried}"
    row = scores[best.key]
    sample = sample_in_words(row)
    if row["usd_per_verified_done"] is None:
        return best, f"no cost per verified-done is known, and it has the best share, with {sample}"
    weighing = " if an unproven one counts as half" if row["unproven_done"] else ""
    return best, f"it costs least, {dollars(row['usd_per_weighted_done'])} per verified-done{weighing}, with {sample}"
