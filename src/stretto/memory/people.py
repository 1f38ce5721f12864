"""Contacts, and the addresses that are not listened to."""

import re
from fnmatch import fnmatchcase

from stretto.core.errors import Invalid, NotFound, StateConflict
from stretto.core.events import Json
from stretto.memory.schema import Schema
from stretto.memory.tables import Tables
from stretto.memory.times import zone_of

PROSE = ("bio", "summary", "reply_policy")
CONTACTS = Schema(
    "contacts",
    "contacts",
    {"name": "text", "addresses": "object", **dict.fromkeys((*PROSE, "timezone"), "text")},
    'People. `addresses` is like {"email": ["ann@example.org"], "sms": ["+4915112345"]}.',
    searched=("name", "addresses", "bio", "summary"),
    required=("name",),
)
BLOCKLIST = Schema(
    "blocklist",
    "blocklist",
    {"address": "text", "channel": "text", "reason": "text"},
    "Senders whose messages are dropped. An address may have *, and without a channel it is blocked on all.",
    required=("address",),
)


def plain_address(text: str) -> str:
    """One spelling for each: no display name, no letter case, and no punctuation in a telephone number."""
    address = (found[1] if (found := re.search("<([^<>]+)>", text)) else text).strip().lower().removeprefix("mailto:")
    if re.fullmatch(r"\+?[\d\s()./*-]{5,}", address):
        return re.sub("^00", "+", re.sub(r"[^\d+*]", "", address.replace("(0)", "")))
    return address


def checked_contact(tables: Tables, row: Json) -> Json:
    addresses: dict[str, list[str]] = {}
    for channel, given in (row["addresses"] or {}).items():
        many = given if isinstance(given, list) else [given]
        if not all(isinstance(each, str) for each in many):
            raise Invalid(f"The addresses for {channel[:40]} should be text.")
        name = channel.strip().lower()
        if own := [*addresses.get(name, ()), *filter(None, map(plain_address, many))]:
            addresses[name] = list(dict.fromkeys(own))
    for address in (address for own in addresses.values() for address in own):
        if (other := owner_of(tables, address)) and other["id"] != row.get("id"):
            raise StateConflict(
                f"{address} belongs to {other['name']} (contact {other['id']}); change or merge that one."
            )
    return row | {
        "name": row["name"].strip(),
        "addresses": addresses,
        "timezone": row["timezone"] and zone_of(row["timezone"]).key,
    }


def owner_of(tables: Tables, address: str) -> Json | None:
    return owner_among(list(tables.rows("contacts")), plain_address(address))


def owner_among(contacts: list[Json], address: str) -> Json | None:
    return next((row for row in contacts if any(address in own for own in row["addresses"].values())), None)


def find(tables: Tables, who: str) -> Json:
    """By an address, a whole name, or some words of a name."""
    if owner := owner_of(tables, who):
        return owner
    words = who.casefold().split()
    rows = list(tables.rows("contacts"))
    found = [row for row in rows if row["name"].casefold().split() == words]
    found = found or [row for row in rows if words and set(words) <= set(row["name"].casefold().split())]
    if len(found) > 1:
        names = ", ".join(f"{row['name']} (contact {row['id']})" for row in found[:10])
        raise StateConflict(f"{who[:60]!r} could be {names}; say which.")
    if not found:
        raise NotFound(f"There is no contact {who[:60]!r}.")
    return found[0]


def joined(one: Json, other: Json) -> Json:
    """Two contacts' addresses."""
    listed = [{key: each if isinstance(each, list) else [each] for key, each in side.items()} for side in (one, other)]
    return {channel: [*listed[0].get(channel, ()), *listed[1].get(channel, ())] for channel in one | other}


def merge(tables: Tables, keep: int, other: int) -> Json:
    """Messages name addresses, so the one that is kept has the history of both."""
    with tables.store.transaction():
        kept = tables.get("contacts", keep)
        gone = tables.get("contacts", other)
        if keep == other:
            raise Invalid("Those are one contact; name two.")
        values: Json = {
            name: "\n".join(dict.fromkeys(filter(None, (kept[name], gone[name])))) or None for name in PROSE
        }
        if gone["name"] != kept["name"]:
            values["bio"] = f"{values['bio'] or ''}\nAlso known as {gone['name']}.".strip()
        values |= {
            "addresses": joined(kept["addresses"], gone["addresses"]),
            "timezone": kept["timezone"] or gone["timezone"],
        }
        tables.erase("contacts", other)
        return tables.change("contacts", keep, values, sorted({*kept["sources"], *gone["sources"]}))


def checked_block(_: Tables, row: Json) -> Json:
    return row | {"address": plain_address(row["address"]), "channel": (row["channel"] or "").strip().lower() or None}


def blocked(tables: Tables, channel: str, address: str) -> bool:
    rows = list(tables.rows("blocklist"))
    return any(row["channel"] in (None, channel) and fnmatchcase(address, row["address"]) for row in rows)
