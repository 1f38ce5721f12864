"""The kinds of run."""

from typing import Literal

RunKind = Literal[
    "loop",
    "pipeline",
    "repair",
    "stage",
    "runner",
    "swarm",
    "branch",
    "call",
    "ask",
    "act",
    "function",
    "learn",
    "chat",
    "voice",
    "consolidate",
    "verify",
    "land",
    "command",
    "claim",
    "ledger",
]
