"""How long to wait before trying again."""

import random
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Backoff:
    """The waits between attempts at something that keeps failing. The caller does the waiting."""

    delays: tuple[float, ...]  # in seconds, after the first failure in a row, the second, and so on
    jitter: float = 0  # the share of a delay that may be added at random, so that callers do not retry in step

    @classmethod
    def doubling(cls, first: float, longest: float) -> Self:
        delays = [first]
        while delays[-1] < longest:
            delays.append(min(2 * delays[-1], longest))
        return cls(tuple(delays))

    def delay(self, failures: int) -> float:
        """The seconds to wait after one or more failures in a row. The last delay repeats."""
        seconds = self.delays[min(failures, len(self.delays)) - 1]
        return seconds * random.uniform(1, 1 + self.jitter)

    def is_exhausted(self, failures: int) -> bool:
        """Whether every delay has been waited once, for a caller that then gives up."""
        return failures > len(self.delays)
