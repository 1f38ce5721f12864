"""How a PostgreSQL store is reached."""

import pytest

from stretto.store.postgres_url import tls_defaults


@pytest.mark.parametrize(
    "options, env, required",
    [
        ({"host": "db.invalid"}, {}, True),
        ({"host": "127.0.0.1,db.invalid"}, {}, True),
        ({}, {"PGHOST": "db.invalid"}, True),
        ({"host": "db.invalid", "sslmode": "disable"}, {}, False),
        ({"host": "db.invalid"}, {"PGSSLMODE": "require"}, False),
        ({"host": "localhost,::1,/run/postgresql"}, {}, False),
    ],
)
def test_a_database_on_another_machine_must_prove_who_it_is(options, env, required):
    assert tls_defaults(options, env) == ({"sslmode": "verify-full"} if required else {})
