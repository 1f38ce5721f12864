"""Moving a store from SQLite to PostgreSQL."""

from contextlib import closing

from stretto.core.errors import StrettoError
from stretto.core.events import Json
from stretto.core.extras import require_extra
from stretto.core.text import listing
from stretto.runtime.identity import living
from stretto.store.home import Home
from stretto.store.postgres_url import PostgresUrl
from stretto.store.sqlite import Sqlite
from stretto.store.store import Store


def copy_store(home: Home, url: str) -> Json:
    """The source stays as it is, and takes no writes meanwhile."""
    target = PostgresUrl.of(url, "The target")
    if home.url:
        raise StrettoError(f"STRETTO_STORE names {home.shown}; unset it, or set it to the SQLite file to copy.")
    if not home.exists():
        raise StrettoError(f"There is no store at {home.shown}; set STRETTO_STORE to the SQLite file to copy.")
    require_extra("cluster", "A PostgreSQL store", "psycopg")
    from stretto.store.postgres.database import Postgres

    with closing(source := (store := Store(home)).database), closing(Postgres(target)) as copy:
        assert isinstance(source, Sqlite)
        source.check()
        with source.transaction():
            if live := sorted({id for id, holder in store.views.holders() if living(store, holder)}):
                raise StrettoError(
                    f"Runs are under way ({listing(live)}), and a copy would miss what they write; "
                    "wait for them or stop them first."
                )
            return {"source": home.shown, "target": target.shown, "tables": copy.copy_from(source)}
