"""What an actor deletes from memory can be brought back."""

import pytest
from support.acting import cell
from support.chatting import rows

from stretto.memory import trash
from stretto.memory.managers import open_tables
from stretto.store.home import Home
from stretto.store.store import NewRun, Store


@pytest.fixture
def tables(store):
    """Memory, as an actor writes to it."""
    store.create(NewRun("job.act-1", "act", "Tidy up", {}, {}, {}))
    return open_tables(store, origin="job.act-1")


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
