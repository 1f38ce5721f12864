"""Syncing and locking in the SQLite store."""

from contextlib import closing

from stretto.store.store import Store


def test_a_write_is_synced_and_waits_for_the_lock_whatever_came_before_it(home):
    """No power is cut here, so each write records the settings that SQLite makes it under."""
    with closing(database := Store(home).database):
        note = "INSERT INTO seen SELECT synchronous, timeout > 0 FROM pragma_synchronous, pragma_busy_timeout"

        def hasty():
            with database.without_waiting(), database.transaction(sync=False):
                database.change(note)

        database.change("CREATE TABLE seen (level, waits)")
        hasty()
        database.change(note)
        hasty()
        with database.transaction():
            database.change(note)
        normal = 1
        full = 2
        assert database.query("SELECT * FROM seen") == [(normal, False), (full, True)] * 2
