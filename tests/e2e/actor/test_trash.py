"""What an actor deletes from memory can be brought back."""

import pytest
from support.acting import cell
from support.chatting import rows

from stretto.core.errors import NotFound
from stretto.memory import documents, trash
from stretto.memory.managers import open_tables
from stretto.memory.schema import Schema
from stretto.memory.vault import Vault
from stretto.store.home import Home
from stretto.store.store import NewRun, Store


@pytest.fixture
def tables(home):
    store = Store(home)
    store.create(NewRun("job.act-1", "act", "Tidy up", {}, {}, {}))
    yield open_tables(store, origin="job.act-1")
    store.database.close()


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


def test_the_user_undoes_an_actors_deletion_or_makes_it_final(actor):
    rig = actor.rig
    rig.cli("memory", "add", "facts", "fact=It is a zeppelin")
    actor.play(cell("await primitives.knowledge.delete(1)"))
    [item] = rig.cli("memory", "trash", "--json").json
    assert rows(rig, "facts") == [] and (item["table"], item["rows"]) == ("facts", 1)
    assert rig.cli("memory", "undelete", item["run"]).out == "Brought back 1 row.\n"
    assert [row["fact"] for row in rows(rig, "facts")] == ["It is a zeppelin"]

    tables = open_tables(Store(Home(rig.state)), origin=item["run"])
    with tables.store.transaction():
        trash.delete_row(tables, "facts", 1)
    tables.store.database.close()
    assert rig.cli("memory", "trash", "--empty").code == 0 and b"zeppelin" not in rig.stored()
