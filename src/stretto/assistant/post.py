"""Sending messages. Any number of processes may do so at once.

A send is recorded before it is made, with the process that makes it. So one that a crash has cut short is known,
and is reported and not repeated.
"""

import asyncio
import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import TypeVar

from stretto.channels.channel import Channel, Later, Outbound, Refused, Unknown
from stretto.core.errors import Invalid, NotFound, StateConflict, StrettoError
from stretto.core.events import Json
from stretto.core.text import clip, listing, one_line
from stretto.memory import outbox, people, transcripts
from stretto.memory.tables import Tables
from stretto.runtime.identity import alive, identify
from stretto.runtime.link import Link
from stretto.runtime.steering import message
from stretto.runtime.tasks import each, uninterrupted

T = TypeVar("T")
ME = ("me", "user", "the user")
BACK_OFF = (1, 5, 30, 120, 600)  # seconds before each further attempt, unless the provider names them
MAX_WAIT = 3600
MAX_ROWS = 200
MAX_FILES_BYTES = 25 * 2**20
MAX_PIECES = 20
PER_HOUR = 20  # to one address. What would be more waits for approval, which ends any loop with another machine


@dataclass(frozen=True)
class Channels:
    """As they are configured."""

    open: dict[str, Channel] = field(default_factory=dict)
    allow: Sequence[str] = ()  # addresses that may be written to without approval
    reach: str | None = None  # where the user is told what needs them
    wait: float = 30  # before that is done
    port: int = 0
    url: str | None = None


class Post:
    def __init__(self, tables: Tables, channels: Channels) -> None:
        self.tables, self.channels = tables, channels

    # Within a transaction

    def queue(
        self,
        to: str,
        text: str,
        channel: str | None = None,
        subject: str = "",
        attached: Sequence[Json] = (),
        key: str = "",
    ) -> Json:
        """`to` is a contact, an address or `me`. `key` is for its entry in the transcript."""
        tables, (via, address) = self.tables, self.resolve(to, channel)
        text = message(text, "message") if text.strip() or not attached else ""
        if attached and not via.takes_files:
            raise Invalid(f"Files cannot be sent by {via.name}; use another channel.")
        if sum(each["bytes"] for each in attached) > MAX_FILES_BYTES:
            raise Invalid(f"The files are over {MAX_FILES_BYTES >> 20} MB together; send fewer.")
        if len(text) > via.longest * MAX_PIECES // 2:
            raise Invalid(
                f"A message by {via.name} has up to {via.longest * MAX_PIECES // 2:,} characters; shorten it."
            )
        if tables.count(outbox.NAME) >= MAX_ROWS:
            raise StateConflict(f"{MAX_ROWS} messages are waiting to go; `stretto outbox list` shows why.")
        theirs = [each for each in transcripts.recent(tables, address) if each["role"] != "assistant"]
        last = next((each for each in reversed(theirs) if each["channel"] == via.name), {"thread": None})
        thread, why = last["thread"] or {}, self._why_held(via, address)
        if thread.get("automatic") and address not in via.owner:
            why = "their last message was automatic, and answering it could start a loop"
        row = {
            "status": "held",
            "channel": via.name,
            "recipient": address,
            "subject": subject,
            "text": text,
            "why": why,
        }
        files = [{name: each[name] for name in ("table", "id", "name")} for each in attached]
        progress = {"id": os.urandom(16).hex(), "pieces": 0, "tries": 0, "due": 0, "by": None}
        row = tables.add(outbox.NAME, row | {"attachments": files, "thread": thread, "progress": progress})
        if not why:
            return self._release(row, key)
        return self._put_to_user(row, key)

    def away(self) -> Json | None:
        """The user's last message, if it came by a channel."""
        last = transcripts.whereabouts(self.tables)
        return (
            last if last and (via := self.channels.open.get(last["channel"])) and last["sender"] in via.owner else None
        )

    def reply(self, text: str) -> None:
        """To the user, where they last wrote."""
        if last := self.away():
            via = self.channels.open[last["channel"]]
            with suppress(StrettoError):  # it is kept, at least
                self.queue(last["sender"], clip(text, via.longest * MAX_PIECES // 2 - 100), via.name)
                return
        transcripts.log(self.tables, "assistant", text)

    def alert(self, text: str) -> None:
        """Of why the user gets no answer, so it also goes to where they wait for one."""
        with self.tables.store.transaction(), suppress(StrettoError):
            transcripts.log(self.tables, "alert", text, thread={"unanswered": True})
            last = self.away()
            if last and not self.tables.keyed(transcripts.NAME, key := f"unanswered {last['id']}"):
                self.queue(last["sender"], text, last["channel"], key=key)

    def approve(self, id: int) -> Json:
        """From then on, its recipient is no new one."""
        row = outbox.get_awaiting(self.tables, id)
        if row["status"] != "held":
            return self._set(row, "queued", None, tries=0, due=0)
        if not self._known(row["channel"], row["recipient"]):
            self.tables.add("recipients", {"channel": row["channel"], "address": row["recipient"]})
        return self._release(row)

    def refuse(self, id: int) -> None:
        row = outbox.get_awaiting(self.tables, id)
        self.tables.erase(outbox.NAME, id)
        transcripts.log(self.tables, "note", f"The user had message {id} to {row['recipient']} dropped.")

    def resolve(self, to: str, channel: str | None) -> tuple[Channel, str]:
        """Without a `channel`, the one that they last wrote on, or else the first that they have an address for."""
        wanted, channels = (channel or "").strip().lower(), self.channels.open
        if wanted not in channels if wanted else not channels:
            known = f"use {listing(list(channels))}" if channels else "the user can set one up under `channels`"
            raise Invalid(f"No channel {f'{wanted[:40]} ' * bool(wanted)}is configured; {known}.")
        ways = [(name, each) for name, each in self._ways(to) if name in channels and wanted in ("", name)]
        if not (ways := [(name, each) for name, each in ways if re.fullmatch(channels[name].address, each)]):
            raise NotFound(f"No address for {wanted or listing(list(channels))} is known for {one_line(to, 60)!r}.")
        heard = {
            (each["channel"], address): each["id"]
            for _, address in ways
            for each in transcripts.recent(self.tables, address)
            if each["role"] != "assistant"
        }
        name, address = max(ways, key=lambda way: heard.get(way, 0))
        if people.blocked(self.tables, name, address):
            raise StateConflict(f"{address} is on the blocklist, so nothing is sent there.")
        return channels[name], address

    def _ways(self, to: str) -> list[tuple[str, str]]:
        channels, address = self.channels.open, people.plain_address(to)
        if to.strip().lower() in ME:
            ways = [(name, each) for name, via in channels.items() for each in via.owner]
            return sorted(ways, key=lambda way: way[0] != self.channels.reach)
        heard = [(each["channel"], address) for each in transcripts.recent(self.tables, address)]
        owner, no_name = people.owner_of(self.tables, address), re.search(r"@|^\+?\d+$", address)
        if no_name or (heard and not owner):
            listed = [(name, address) for name, own in (owner or {}).get("addresses", {}).items() if address in own]
            return [way for way in (*listed, *heard) if way[0] in channels] or [(name, address) for name in channels]
        return [(name, each) for name, own in people.find(self.tables, to)["addresses"].items() for each in own]

    def _why_held(self, via: Channel, address: str) -> str | None:
        own = address in via.owner
        if not (
            own or self._known(via.name, address) or any(fnmatchcase(address, each) for each in self.channels.allow)
        ):
            return "they have not been written to before"
        if (not own or via.name == "email") and transcripts.in_last_hour(self.tables, address, "assistant") >= PER_HOUR:
            return f"they have been sent {PER_HOUR} messages within the hour"
        return None

    def _known(self, channel: str, address: str) -> bool:
        return any((row["channel"], row["address"]) == (channel, address) for row in self.tables.rows("recipients"))

    def _release(self, row: Json, key: str = "") -> Json:
        own = (via := self.channels.open.get(row["channel"])) and row["recipient"] in via.owner
        more = {"channel": row["channel"], "sender": row["recipient"], "attachments": row["attachments"]}
        transcripts.log(self.tables, "assistant", row["text"], key, **more, thread={"own": bool(own)})
        return self._set(row, "queued", None)

    def _put_to_user(self, row: Json, key: str = "") -> Json:
        text = f"{request_for(row)}\n/approve {row['id']} sends it, and /refuse {row['id']} drops it."
        transcripts.log(self.tables, "alert", text, key)
        return row

    def _set(self, row: Json, status: str, why: str | None, **progress: object) -> Json:
        self.tables.touch(
            outbox.NAME, row := row | {"status": status, "why": why, "progress": row["progress"] | progress}
        )
        return row

    # Delivering

    async def write(self, change: Callable[[], T]) -> T:
        return await uninterrupted(asyncio.to_thread(self.tables.store.transaction()(change)))

    def busy(self) -> bool:
        """Whether any is being sent, or soon will be."""
        return any(row["progress"]["due"] < time.time() + 10 for row in self._heads())

    async def keep_going(self, link: Link) -> None:
        while True:
            writes, heads = self.tables.state(outbox.NAME)["writes"], self._heads()
            with suppress(StrettoError, OSError):  # such as a full disk, which every command reports
                await each(map(self._attempt, heads))
            with suppress(TimeoutError):
                async with asyncio.timeout(0.5 if heads else None):
                    await link.until(lambda writes=writes: self.tables.state(outbox.NAME)["writes"] != writes)  # type: ignore[misc]

    async def see_off(self, id: int, patience: float = 30) -> Json:
        """Send one now, after those ahead of it. Returns it as it then stands."""
        deadline = time.time() + patience
        while (row := self.tables.row(outbox.NAME, id)) and row["status"] in outbox.UNDER_WAY:
            if max(row["progress"]["due"], time.time()) > deadline:
                break
            await each(self._attempt(head) for head in self._heads() if head["recipient"] == row["recipient"])
            if self.tables.row(outbox.NAME, id) == row:
                await asyncio.sleep(0.1)
        return (
            {name: row[name] for name in ("id", "status", "why")} if row else {"id": id, "status": "sent", "why": None}
        )

    def _heads(self) -> list[Json]:
        """The next for each recipient, so that theirs go in order."""
        rows = [row for row in self.tables.rows(outbox.NAME) if row["status"] in outbox.UNDER_WAY]
        return list({(row["channel"], row["recipient"]): row for row in reversed(rows)}.values())

    async def _attempt(self, row: Json) -> None:
        if row["status"] == "sending" and not alive(row["progress"]["by"]):
            await self._swap(row, partial(self._settle, row, Unknown("Stretto ended while it was sending it")))
        elif row["status"] == "queued" and row["progress"]["due"] <= time.time():
            await uninterrupted(self._send(row))

    async def _send(self, queued: Json) -> None:
        if not (row := await self._swap(queued, partial(self._set, queued, "sending", None, by=identify(os.getpid())))):
            return
        failure, left = None, 0
        try:
            if not (via := self.channels.open.get(row["channel"])):
                raise Refused(f"{row['channel']} is not configured")
            piece, *rest = via.pieces(self._outbound(row))[row["progress"]["pieces"] :]
            left = len(rest)
            await via.send(piece)
        except (Refused, Later, Unknown) as error:
            failure = error
        except Exception as error:
            failure = Unknown(f"sending it failed ({type(error).__name__})")
        await self._swap(row, partial(self._settle, row, failure, left))

    def _outbound(self, row: Json) -> Outbound:
        blob = self.tables.store.records.blob
        files = [(each["name"], blob(f"{each['table']}/{each['id']}")) for each in row["attachments"]]
        if not all(data for _, data in files):
            raise Refused("one of its files has been deleted")
        return Outbound(
            row["recipient"], row["progress"]["id"], row["text"], row["subject"] or "", files, row["thread"]
        )

    def _settle(self, row: Json, failure: StrettoError | None, left: int = 0) -> None:
        progress, why = row["progress"], self.tables.masker.text(str(failure))
        if not failure and left:
            self._set(row, "queued", None, pieces=progress["pieces"] + 1, tries=0)
        elif not failure:
            self.tables.erase(outbox.NAME, row["id"])
        elif isinstance(failure, Later) and progress["tries"] < len(BACK_OFF) and failure.seconds <= MAX_WAIT:
            due = time.time() + (failure.seconds if failure.seconds > 0 else BACK_OFF[progress["tries"]])
            self._set(row, "queued", why, tries=progress["tries"] + 1, due=due)
        else:
            self._put_to_user(self._set(row, "unknown" if isinstance(failure, Unknown) else "failed", why))

    async def _swap(self, row: Json, change: Callable[[], T]) -> T | None:
        """Unless the row has changed since it was read."""
        return await self.write(lambda: change() if self.tables.row(outbox.NAME, row["id"]) == row else None)


def quoted(row: Json, limit: int = 3000) -> str:
    """Set in, so that it cannot pass for Stretto's own words."""
    lines = clip(f"{row['subject'] or ''}\n{row['text']}".strip(), limit).splitlines()
    files = [f"With {listing([each['name'] for each in row['attachments']], 20)}"] * bool(row["attachments"])
    return "\n".join([*(f"  | {line}" for line in lines), *files])


def request_for(row: Json) -> str:
    fate = {"held": "needs your approval, as", "failed": "was not sent:"}.get(
        row["status"], "may or may not have gone:"
    )
    return f"Message {row['id']} to {row['recipient']} by {row['channel']} {fate} {row['why']}.\n{quoted(row)}"
