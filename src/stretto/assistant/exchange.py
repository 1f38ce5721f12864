"""Taking in what comes by the channels, and telling the user there what waits for them."""

import asyncio
import re
import time
import unicodedata
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Protocol

from stretto.assistant import calls
from stretto.assistant.delivery import Delivery
from stretto.assistant.post import Post, request_for
from stretto.channels.channel import Channel, Inbound, Later, Refused, Unknown
from stretto.core.errors import StrettoError, explain
from stretto.core.events import Json
from stretto.core.text import as_data, clip, listing, one_line, plain, sentence
from stretto.memory import documents, outbox, people, transcripts
from stretto.memory.vault import Vault
from stretto.runtime.link import Link
from stretto.runtime.steering import MAX_MESSAGE
from stretto.runtime.tasks import alongside, each
from stretto.store.store import RunRow
from stretto.workspace.locks import locked

MAX_FILES = 10  # of one message
MAX_PAUSE = 300  # between attempts to listen
STALE = 86400  # after which a halt is no news
WATCH_SECONDS = 0.25
_FILLER = {"please", "thanks", "thank", "you", "yes", "ok", "it", "that", "this", "message", "run"}


class Operator(Protocol):
    """What takes the configuration."""

    async def approve(self, run_id: str) -> None: ...

    async def answer(self, caller: str, owner: bool) -> str: ...


class Exchange:
    def __init__(self, link: Link, post: Post, operator: Operator) -> None:
        self.post, self._link, self._operator = post, link, operator
        self._tables, self._store, self._channels = post.tables, link.store, post.channels
        self._vault = Vault(post.tables)
        self._noticed: dict[str, float] = {}  # when each thing that waits for the user was first seen

    async def keep_going(self) -> None:
        async with alongside(Delivery(self.post).keep_going(self._link)), alongside(self._keep_listening()):
            while True:
                with suppress(StrettoError, OSError):  # such as a full disk, which every command reports
                    if calls.is_left_over(self._store):
                        await self._link.write(partial(calls.wind_up, self._tables))
                    await self._tell()
                await asyncio.sleep(WATCH_SECONDS)
                with suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        await self._link.polled()

    # In

    async def _keep_listening(self) -> None:
        """One process at a time does, and another takes over when it ends."""
        if channels := self._channels.open:
            async with locked(self._store.home.root / "channels.lock", retry=0.5):
                listeners = [self._persist(name, partial(self._poll, via)) for name, via in channels.items()]
                if any(via.hooked for via in channels.values()):
                    from stretto.channels.hooks import Hooks

                    serve = partial(Hooks(channels, self._channels.url, self).serve, self._channels.port)
                    listeners.append(self._persist("webhooks", serve))
                await each(listeners)

    async def _persist(self, name: str, listen: Callable[[], Awaitable[None]]) -> None:
        """A refused password is not tried again, which could lock the account."""
        failures = 0
        while True:
            began = time.monotonic()
            try:
                return await listen()
            except Refused as error:
                return await self._alert(f"{error}. Nothing comes by {name} until you correct that and restart.")
            except Exception as error:
                failures = 1 + failures * (time.monotonic() - began < 60)
                if failures == 3:
                    await self._alert(f"{sentence(explain(error))} Stretto keeps trying, and {name} messages wait.")
                asked = error.seconds if isinstance(error, Later) else 0
                await asyncio.sleep(min(max(asked, 2 ** min(failures - 2, 9)), MAX_PAUSE))

    async def _poll(self, via: Channel) -> None:
        state = f"channel {via.name}"
        async for message, cursor in via.poll(self._tables.state(state)):
            if message:
                await self.take(via, message)
            if cursor != self._tables.state(state):  # should this be lost, the message's id is known
                await self.post.write(partial(self._tables.set_state, state, cursor))

    async def take(self, channel: Channel, message: Inbound) -> None:
        """Returns once it is stored."""
        tables, sender = self._tables, transcripts.address_of(message.sender)
        if people.blocked(tables, channel.name, sender) or transcripts.has(tables, channel.name, sender, message.id):
            return
        await asyncio.to_thread(self._vault.conceal)
        # What was verified is the address as it was given, and not one that was picked out of it.
        verified = message.verified and message.sender.isascii() and message.sender.lower() == sender
        own = sender in channel.owner and verified and not message.automatic
        command = own and _command(message)
        attached, remarks = await self._keep_files(message)
        if sender in channel.owner and not (verified or message.automatic):
            remarks.append("[This has the user's address, but is not shown to come from them.]")
        text = clip(plain(message.text).strip() or message.thread.get("subject") or "", MAX_MESSAGE // 2)
        quoted = message.quoted and as_data("what it quotes", clip(plain(message.quoted), MAX_MESSAGE // 5))
        text = "\n".join(filter(None, [text, quoted, *remarks])) or "[It is empty.]" * (not attached)
        reply = await self._obey(*command) if command else None
        thread = message.thread | {"automatic": message.automatic, "quiet": bool(reply) or message.automatic}

        def keep() -> None:
            entry = transcripts.receive(
                tables, text, attached, sender, channel.name, message.id, own=own, thread=thread
            )
            if entry and reply:
                self.post.reply(reply)

        await self.post.write(keep)

    async def _keep_files(self, message: Inbound) -> tuple[list[Json], list[str]]:
        attached, remarks = [], [f"[Only the first {MAX_FILES} files were kept.]"] * (len(message.files) > MAX_FILES)
        for name, fetch in message.files[:MAX_FILES]:
            try:
                attached.append(await asyncio.to_thread(documents.attach, self._tables, name, await _patiently(fetch)))
            except StrettoError as error:
                remarks.append(f"[A file was not kept: {one_line(str(error), 300)}]")
        return attached, remarks

    async def turned_away(self, channel: Channel, why: str) -> None:
        key = f"turned away {channel.name} {time.time() // 3600}"  # so that a flood is one line
        await self._alert(f"A request to the {channel.name} hook was refused. {why}", key)

    async def ring(self, caller: str, owner: bool) -> str | None:
        if people.blocked(self._tables, "sms", caller := people.plain_address(caller)):
            return None
        try:
            return await self._operator.answer(caller, owner)
        except StrettoError as error:
            await self._alert(f"A call from {caller} was not taken. {error}")
            return None

    async def _alert(self, text: str, key: str = "") -> None:
        with suppress(StrettoError):
            await self.post.write(partial(transcripts.log, self._tables, "alert", text, key))

    # Approval, which is never the model's to give

    async def _obey(self, verb: str, name: str | None) -> str | None:
        """Only for what the user has been shown as it now stands. None if it names nothing, and so is just words."""
        unsent = {row["progress"]["key"] for row in self._tables.rows(outbox.NAME) if row["status"] != "sending"}
        shown = {
            each: key not in unsent and self._tables.keyed(transcripts.NAME, key) for key, each, _ in self._approvals()
        }
        meant = [each for each in shown if not name or f".{each.lower()}".endswith(f".{name.lower()}")]
        if not meant and not (name and (name.isdecimal() or self._store.find(name))):
            return None
        if len(meant) > 1:
            return f"Say which: {verb} {listing(meant, 10, ' or ')}."
        if meant and not shown[meant[0]]:
            await self._tell(at_once=True)
            return "You had not been shown that yet; read it, and say so again."
        try:
            return await self.decide(verb, meant[0] if meant else str(name))
        except StrettoError as error:
            return str(error)

    async def decide(self, verb: str, name: str) -> str:
        """`name` is a message's number or a run's id."""
        if name.isdecimal() and len(name) < 10:
            await self.post.write(partial(self.post.approve if verb == "approve" else self.post.refuse, int(name)))
            return f"Message {name} is {'on its way' if verb == 'approve' else 'dropped'}."
        chat = self._store.latest("chat")
        id = self._store.get(own if chat and self._store.find(own := f"{chat.id}.{name}") else name).id
        if verb != "approve":
            return f"{name} stays halted."
        await self._operator.approve(id)
        return f"{name} is approved, and goes on."

    def _approvals(self) -> Iterator[tuple[str, str, str]]:
        """Each one's key, its name and the request."""
        for row in outbox.awaiting(self._tables):
            own = row["recipient"] in self._owners()
            if not (row["progress"]["key"] or (own and row["status"] == "held")):  # which would have no end
                text = f'{request_for(row)}\nReply "approve {row["id"]}" or "refuse {row["id"]}".'
                yield f"told {row['progress']['id']} {row['status']}", str(row["id"]), text
        chat = self._store.latest("chat")
        for run in (*self._store.roots(statuses=["halted"]), *(self._store.children(chat.id) if chat else ())):
            if run.status == "halted" and run.facts.get("awaiting_approval") and run.updated_at > time.time() - STALE:
                text = (
                    f'{_title(run)} needs your approval. {clip(run.facts["message"], 1500)}\nReply "approve {run.id}".'
                )
                yield f"told {run.id} {run.epoch}", run.id, text

    def _owners(self) -> set[str]:
        return {address for via in self._channels.open.values() for address in via.owner}

    async def _tell(self, at_once: bool = False) -> None:
        """Once it has waited so long that the user is evidently at no terminal."""
        if not self._owners():
            return
        away, chat = self.post.away(), self._store.latest("chat")
        needs = {key: text for key, _, text in self._approvals()}
        for question in self._store.inbox.open_questions():
            top = self._store.get(self._store.top(question.run_id))
            if not (away and chat and top.id == chat.id):  # which the assistant puts to them itself
                run = self._store.get(question.run_id) if top.kind == "chat" else top
                needs[f"told question {question.id}"] = f"{_title(run)} asks: {clip(question.text, 1500)}"
        self._noticed = {key: self._noticed.get(key, time.monotonic()) for key in needs}
        for key, text in needs.items():
            due = at_once or time.monotonic() - self._noticed[key] >= self._channels.wait
            if (due or (away and "question" not in key)) and not self._tables.keyed(transcripts.NAME, key):
                way = (away["sender"], away["channel"]) if away else ("me", self._channels.reach)
                await self.post.write(partial(self._tell_once, key, text, *way))

    def _tell_once(self, key: str, text: str, to: str, channel: str | None) -> None:
        if not self._tables.keyed(transcripts.NAME, key):
            self.post.queue(to, text, channel, key=key)


def _command(message: Inbound) -> tuple[str, str | None] | None:
    """From its first line. Without a name, it means the request that it quotes, if any."""
    line = unicodedata.normalize("NFKC", message.text.strip().partition("\n")[0][:200])
    words = [word for word in re.findall(r"\w(?:[\w.-]*\w)?", line) if word.lower() not in _FILLER]
    if "?" in line or not 0 < len(words) <= 2 or words[0].lower() not in ("approve", "refuse"):
        return None
    quoted = re.findall(r'(?m)^[> ]*Reply "approve ([\w.-]+)"', message.quoted)
    return words[0].lower(), next(iter(words[1:] + quoted), None)


def _title(run: RunRow) -> str:
    return f"Run {run.id} ({one_line(run.goal, 80)})"


async def _patiently(fetch: Callable[[], Awaitable[bytes]]) -> bytes:
    for pause in (1, 3):
        with suppress(Later, Unknown):
            return await fetch()
        await asyncio.sleep(pause)
    return await fetch()
