"""A limit in dollars, which a person can also lift. The light commands import this, so it makes no dataclass."""

from typing import Final, Literal

from stretto.core.text import parse_dollars

NO_LIMIT: Final = "none"
DollarLimit = float | Literal["none"]  # where none is given at all, the cap on billed spend holds


def parse_dollar_limit(text: str) -> DollarLimit:
    if text.strip().lower() in (NO_LIMIT, "off", "unlimited"):
        return NO_LIMIT
    try:
        return parse_dollars(text)
    except ValueError as error:
        raise ValueError(f"{error}, or `none` for no limit") from None


def amount_of(limit: DollarLimit | None) -> float | None:
    """None for a limit that is lifted or not given."""
    return None if isinstance(limit, str) else limit
