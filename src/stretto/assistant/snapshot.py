"""What a turn sees. Its size, and the time that it takes, do not grow with what is stored."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from stretto.assistant import calls
from stretto.assistant.actions import asking_elsewhere, in_flight
from stretto.core.events import Json
from stretto.core.text import as_data
from stretto.memory import documents, people, schedule, transcripts
from stretto.memory.schema import META
from stretto.memory.tables import Tables

READER = "assistant"
EARLIER = 40  # entries
MAX_NEW, MAX_NEW_TEXT = 200, 60_000  # the rest wait for the next turn
MAX_IMAGES = MAX_DOCUMENTS = 8
EXCERPT = 3000
RECALLED = 5
HISTORY, MAX_HISTORIES = 10, 10  # entries of each address, for so many people
MAX_TASKS = 15


@dataclass(frozen=True)
class Snapshot:
    cursor: int
    new: list[Json]
    variables: Json  # for the template
    images: tuple[str, ...]

    @property
    def last(self) -> int:
        return int(self.new[-1]["id"]) if self.new else self.cursor


def take(tables: Tables, chat_id: str, user: str, scratch: Path) -> Snapshot:
    cursor = transcripts.cursor(tables, READER)
    new = bounded(tables.page(transcripts.NAME, MAX_NEW, after=cursor), MAX_NEW_TEXT)
    threads = _threads(tables, tables.page(transcripts.NAME, EARLIER, before=cursor + 1, last=True), new, user)
    attached = [
        (each["table"], tables.row(each["table"], each["id"])) for entry in new for each in entry["attachments"] or ()
    ]
    files, images = ([row for table, row in attached if row and table == wanted] for wanted in ("files", "images"))
    actions = in_flight(tables, chat_id)
    variables = {
        "threads": threads,
        "call": (call := calls.live(tables.store)) and call.facts,
        "documents": [_excerpt(tables, row) for row in files[:MAX_DOCUMENTS]],
        "recalled": _recalled(tables, " ".join(each["text"][:500] for each in new if each["role"] == "user")),
        "actions": actions,
        "elsewhere": [each for each in asking_elsewhere(tables, []) if each[0].id not in {a["id"] for a in actions}],
        "tasks": sorted(schedule.open_tasks(tables), key=lambda task: task["due"] or "~")[:MAX_TASKS],
        "now": f"{datetime.now().astimezone():%A %Y-%m-%d %H:%M %Z (%z)}",
    }
    return Snapshot(cursor, new, variables, tuple(image_file(tables, row, scratch) for row in images[:MAX_IMAGES]))


def _threads(tables: Tables, earlier: list[Json], new: list[Json], user: str) -> list[Json]:
    """One for each person, whatever their channels, with the user's last. Who has just written has their past too."""
    entries, fresh = {each["id"]: each for each in (*earlier, *new)}, {each["id"] for each in new}
    parties = dict.fromkeys(filter(None, map(transcripts.party, entries.values())))
    contacts = list(tables.rows("contacts")) if parties else []
    known = {address: people.owner_among(contacts, address) for address in parties}
    for address in list(dict.fromkeys(filter(None, map(transcripts.party, new))))[:MAX_HISTORIES]:
        contact = known[address]
        for other in (one for own in contact["addresses"].values() for one in own) if contact else [address]:
            known[other] = contact
            past = (each for each in transcripts.recent(tables, other, HISTORY) if each["id"] < new[0]["id"])
            entries |= {each["id"]: each for each in past if transcripts.party(each)}
    threads: dict[object, Json] = {}
    for id, entry in sorted(entries.items()):
        contact = known[party] if (party := transcripts.party(entry)) else None
        title = f"With {contact['name'] if contact else party or user}"
        thread: Json = {"title": title, "contact": contact, "own": not party, "earlier": [], "new": []}
        threads.setdefault(contact["id"] if contact else party, thread)["new" if id in fresh else "earlier"].append(
            entry
        )
    return sorted(threads.values(), key=lambda thread: thread["own"])


def bounded(entries: list[Json], characters: int) -> list[Json]:
    """As many as fit, and at least one."""
    for at, entry in enumerate(entries):
        if (characters := characters - len(entry["text"])) < 0:
            return entries[: max(at, 1)]
    return entries


def brief(table: str, row: Json) -> str:
    values = {name: value for name, value in row.items() if value and name not in (*META, "table")}
    return f"{table} {row['id']}: {json.dumps(values, ensure_ascii=False)[:1500]}"


def image_file(tables: Tables, row: Json, scratch: Path) -> str:
    path = scratch / f"image-{row['id']}.{row['format']}"
    path.write_bytes(documents.content(tables, "images", row["id"]))
    return str(path)


def _recalled(tables: Tables, said: str) -> list[str]:
    found = (
        row
        for manager in ("contacts", "knowledge")
        if said.strip()
        for row in tables.search(manager, said, RECALLED)[0]
    )
    return [brief(row["table"], row) for row in found]


def _excerpt(tables: Tables, row: Json) -> str:
    passages = tables.keyed("passages", str(row["id"]), 4)
    about = [f"Tables: {', '.join(row['tables'])}"] * bool(row["tables"]) + row["notes"][:10]
    text = "\n".join([*about, "".join(each["text"] for each in passages)[:EXCERPT]])
    return as_data(f"the start of {row['name']}", text)
