"""A reviewer's turn, in a throwaway copy of the commit that it judges."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from stretto.core.text import clip
from stretto.flows.agent_pool import AgentPool
from stretto.flows.loop.review import MAX_ACCOUNT, Review, review_files
from stretto.runtime.run import Attempt
from stretto.workspace.git.repository import Repository
from stretto.workspace.worktrees.worktree import Worktree

MAX_DIFF = 120_000

# Gives the variables of the review template that the commits do not. It is called only if the turn is really taken.
Context = Callable[[], Awaitable[Mapping[str, Any]]]


class ReviewerTurns:
    """The turns of a run's reviewers, each of whom has a copy of its own. Call `close` however the run ends."""

    def __init__(self, pool: AgentPool) -> None:
        self.pool = pool
        self.run = pool.run
        self.repository = Repository(Path(pool.spec.project.repository))
        bare = replace(pool.spec.project, commands=())
        self._copies = {key: Worktree(pool.launcher, bare, key) for key in pool.spec.panel("reviewer")}
        self._diffs: dict[tuple[str, str], tuple[str, str]] = {}

    async def prepare(self, base: str, commit: str) -> None:
        """Do now, beside the checks, what a review of `commit` would otherwise begin with."""
        await self._diff(base, commit)

    async def review(self, key: str, base: str, commit: str, file: str, context: Context) -> Review:
        """A durable step, in which a seat judges the change from `base` to `commit`. `file` names the kept answer."""
        pool = self.pool
        copy = self._copies[key]
        suffix = key.removeprefix("reviewer")

        async def turn(attempt: Attempt) -> Review:
            self.run.emit("phase", text=f"{pool.name(key)} reviews", facts={"phase": "reviewing"})
            variables = await context()
            await copy.show(commit)
            diff, stat = await self._diff(base, commit)
            prompt = pool.prompt(key, "review", diff=diff, stat=stat, **variables)
            with review_files(copy) as written:
                outcome = await pool.run_turn(copy, attempt, key, prompt)
            if text := "\n\n".join([*written, outcome.answer]).strip():
                self.run.write_artifact(f"reviews/{file}{suffix.replace('.', '-')}.md", text)
            review = Review.of(outcome, *written)
            return replace(review, outcome=replace(review.outcome, answer=clip(text, MAX_ACCOUNT)))

        review = await pool.durable_turn(f"review{suffix}", key, Review, turn, Review.recalled, commit)
        pool.record_outcome(key, review.outcome)
        return review

    async def close(self) -> None:
        for copy in self._copies.values():
            await copy.remove()

    async def _diff(self, base: str, commit: str) -> tuple[str, str]:
        if (span := (base, commit)) not in self._diffs:
            self._diffs = {span: await self.repository.bounded_diff(*span, MAX_DIFF)}
        return self._diffs[span]
