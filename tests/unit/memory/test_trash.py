"""What is deleted from memory can be brought back for a week."""

import pytest

from stretto.core.errors import NotFound
from stretto.memory import documents, trash
from stretto.memory.managers import open_tables
from stretto.memory.schema import Schema
from stretto.memory.vault import Vault
from stretto.store.store import NewRun


@pytest.fixture
def tables(store):
    """Memory, as an actor writes to it."""
    store.create(NewRun("job.act-1", "act", "Tidy up", {}, {}, {}))
    return open_tables(store, origin="job.act-1")


def test_rows_tables_files_and_secrets_come_back_whole(tables, monkeypatch):
    monkeypatch.setenv("STRETTO_SECRET_KEY", "a made-up key")
    tables.add("facts", {"fact": "The office is in Leeds"})
    tables.change("facts", 1, {"fact": "The office is in York"})
    tables.create(Schema("books", "knowledge", {"title": "text"}))
    tables.add("books", {"title": "Emma"})
    documents.add_file(tables, "notes.txt", b"The numbat clause applies.")
    Vault(tables).set("token", "a-made-up-value", None)
    history = tables.history("facts", 1)
    with tables.store.transaction():
        for table in ("facts", "files", "secrets"):
            trash.delete_row(tables, table, 1)
        trash.drop_table(tables, "books")
    assert tables.search("knowledge", "office", 5)[0] == [] and not tables.find("books")

    with pytest.raises(NotFound):
        trash.undelete(tables, "jo")
    with tables.store.transaction():
        assert trash.undelete(tables, "job") == 4
    assert tables.history("facts", 1) == history and tables.search("knowledge", "office", 5)[0]
    assert tables.add("books", {"title": "Persuasion"})["id"] == 2
    assert "numbat" in documents.text_of(tables, next(tables.rows("files"))["id"])
    assert Vault(tables).reveal(["token"]) == {"token": "a-made-up-value"}
    assert list(trash.items(tables)) == []


def test_the_trash_is_emptied_after_a_week(tables, monkeypatch):
    tables.add("facts", {"fact": "Old"})
    with tables.store.transaction():
        trash.delete_row(tables, "facts", 1)
    assert not trash.has_expired(tables)
    later = trash.time.time() + trash.KEPT_SECONDS + 1
    monkeypatch.setattr(trash.time, "time", lambda: later)
    assert trash.has_expired(tables)
    with tables.store.transaction():
        trash.expire(tables)
    assert list(trash.items(tables)) == [] and not trash.has_expired(tables)
