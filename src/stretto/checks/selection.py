"""Which of a check's tests to run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Selection:
    """At least these run, and as few others as the runner allows."""

    tests: tuple[str, ...] = ()  # names as run_check reported them
    files: tuple[str, ...] = ()  # from the repository's root; a Rust source file stands for its inline tests
