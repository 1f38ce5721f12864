"""What the user lets the assistant tell other people. Nothing else of its memory reaches a stranger's turn."""

from stretto.core.errors import Invalid, StateConflict
from stretto.core.events import Json
from stretto.memory import people
from stretto.memory.schema import Schema
from stretto.memory.tables import Tables

NAME = "shareable"
MAX_MARKS = 100  # all that a person may be told go into each of their turns
MAX_TEXT = 1000
SHAREABLE = Schema(
    NAME,
    NAME,
    {"text": "text", "of_table": "text", "of_row": "integer", "of_version": "integer", "contact": "integer"},
    "What other people may be told: a `text`, or a row of knowledge or contacts. With a `contact`, only that person.",
    searched=(),
    fixed=("of_version",),
)


def share(tables: Tables, text: str = "", table: str = "", row: int | None = None, person: str = "") -> Json:
    """Mark a text or a row. `person` is a contact's name or address; without one, anybody may be told."""
    contact = people.find(tables, person)["id"] if person.strip() else None
    values = {"text": text.strip() or None, "of_table": table or None, "of_row": row, "contact": contact}
    return tables.add(NAME, values)


def checked_mark(tables: Tables, mark: Json) -> Json:
    names_row = bool(mark["of_table"] or mark["of_row"])
    if bool(mark["text"]) == names_row or (names_row and not (mark["of_table"] and mark["of_row"])):
        raise Invalid("Give either the text that may be shared, or a table and the id of a row.")
    if len(mark["text"] or "") > MAX_TEXT:
        raise Invalid(f"A shareable text has up to {MAX_TEXT:,} characters; shorten it, or share it in parts.")
    if "id" not in mark and tables.count(NAME) >= MAX_MARKS:
        raise StateConflict(f"{MAX_MARKS} things are shareable already; `stretto memory delete {NAME} ID` removes one.")
    if mark["contact"] is not None:
        tables.get("contacts", mark["contact"])
    if not names_row:
        return mark | {"of_version": None}
    schema = tables.schema(mark["of_table"])
    if schema.manager not in ("knowledge", "contacts"):
        raise Invalid(f"Rows of {schema.name} cannot be shared; share a text that says what may be told.")
    return mark | {"of_table": schema.name, "of_version": tables.get(schema.name, mark["of_row"])["version"]}


def shareable_with(tables: Tables, contact_id: int | None) -> list[str]:
    """What may be told to this contact or, with None, to anybody."""
    marks = [mark for mark in tables.rows(NAME) if mark["contact"] in (None, contact_id)]
    texts = [text_of(tables, mark) for mark in marks]
    return [text for text in texts if text]


def text_of(tables: Tables, mark: Json) -> str:
    """Empty once its row is deleted, or a run has changed it: the user did not agree to what it says now."""
    if mark["text"]:
        return str(mark["text"])
    schema = tables.find(mark["of_table"])
    row = tables.row(mark["of_table"], mark["of_row"])
    if not (schema and row):
        return ""
    versions = tables.history(schema.name, row["id"])
    if versions[0]["updated"] > mark["updated"]:  # another row, in a table that was dropped and made again
        return ""
    if any(each["origin"] and each["version"] > mark["of_version"] for each in versions):
        return ""
    return "; ".join(f"{name}: {row[name]}" for name in schema.columns if row.get(name))[:MAX_TEXT]


def own_reply_policy(tables: Tables, contact: Json) -> str | None:
    """The contact's, if the user wrote it. One that a model wrote may draw on anything that the user has said."""
    for version in reversed(tables.history("contacts", contact["id"])):
        if version["reply_policy"] != contact["reply_policy"]:
            break
        author = version["origin"]
    return None if author else contact["reply_policy"]
