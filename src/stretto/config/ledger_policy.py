"""The ledger's policy, from the configuration and from MAC's variables."""

import os
from dataclasses import replace

from stretto.core.errors import StrettoError
from stretto.ledger.ledger_store import Policy
from stretto.ledger.location import PROJECT_FILE, LedgerLocation
from stretto.store.home import Home


def read_policy(home: Home, site: LedgerLocation) -> Policy:
    """From the main checkout, and not from a worktree that an agent has to itself. A variable lifts no requirement."""
    policy = Policy()
    if files := [path for path in (home.config, site.project / PROJECT_FILE) if path.exists()]:
        from stretto.config.loading import load

        config = load(files)[0]
        own = {name: tuple(value) if isinstance(value, list) else value for name, value in config.ledger}
        checks = tuple(filter(str.strip, [config.project.test_command, *config.checks.commands]))
        policy = Policy(**own, checks=checks, allow_commands=config.server.allow_commands)  # type: ignore[arg-type]
    retries = os.environ.get("MAC_MAX_RETRY_COUNT", "").strip() or str(policy.max_retry_count)
    if not retries.isdecimal():
        raise StrettoError(f"MAC_MAX_RETRY_COUNT is {retries[:50]!r}; set it to a whole number, such as 3.")
    allowed, _, forbidden = os.environ.get("MAC_PATH_RULES", "").partition("|")
    return replace(
        policy,
        require_review=policy.require_review | _switch("MAC_REQUIRE_REVIEW"),
        require_path_check=policy.require_path_check | _switch("MAC_REQUIRE_PATH_CHECK"),
        reviewer_capability=policy.reviewer_capability or os.environ.get("MAC_REVIEWER_CAPABILITY", "").strip() or None,
        max_retry_count=int(retries[:9]),
        allowed_paths=policy.allowed_paths or _patterns(allowed),
        forbidden_paths=policy.forbidden_paths + _patterns(forbidden),
    )


def _switch(name: str) -> bool:
    value = os.environ.get(name, "").strip().lower()
    if value not in ("1", "true", "yes", "on", "", "0", "false", "no", "off"):
        raise StrettoError(f"{name} is {value[:50]!r}; set it to 1 or 0.")
    return value in ("1", "true", "yes", "on")


def _patterns(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))
