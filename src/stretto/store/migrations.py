"""The schema, as ordered and named migrations. Append; never edit one that has been released.

A store's version is the number of migrations that it has had.
"""

MIGRATIONS: dict[str, tuple[str, ...]] = {
    "runs_journal_and_inbox": (
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY,
            parent_id TEXT REFERENCES runs (id),
            detached INTEGER NOT NULL,
            kind TEXT NOT NULL,
            status TEXT NOT NULL,
            control TEXT,
            limits TEXT NOT NULL,
            facts TEXT NOT NULL,
            epoch INTEGER NOT NULL DEFAULT 0,
            owner TEXT,
            supervisor TEXT,
            elapsed DOUBLE PRECISION NOT NULL DEFAULT 0,
            created_at DOUBLE PRECISION NOT NULL,
            updated_at DOUBLE PRECISION NOT NULL)""",
        "CREATE INDEX runs_by_parent ON runs (parent_id, created_at)",
        # What a run was asked is frozen and can be large, so it stays out of the row that every event updates.
        """CREATE TABLE specs (
            run_id TEXT PRIMARY KEY REFERENCES runs (id),
            goal TEXT NOT NULL,
            spec TEXT NOT NULL)""",
        """CREATE TABLE events (
            run_id TEXT NOT NULL REFERENCES runs (id),
            seq INTEGER NOT NULL,
            at DOUBLE PRECISION NOT NULL,
            kind TEXT NOT NULL,
            step TEXT,
            data TEXT NOT NULL,
            PRIMARY KEY (run_id, seq))""",
        "CREATE INDEX events_by_kind ON events (run_id, kind, seq)",
        """CREATE TABLE messages (
            id INTEGER PRIMARY KEY,
            run_id TEXT NOT NULL REFERENCES runs (id),
            kind TEXT NOT NULL,
            text TEXT NOT NULL,
            state TEXT NOT NULL,
            urgent INTEGER NOT NULL,
            reply TEXT)""",
        "CREATE INDEX messages_by_run ON messages (run_id, kind)",
        """CREATE TABLE agent_health (
            agent TEXT PRIMARY KEY,
            failure TEXT NOT NULL,
            until DOUBLE PRECISION NOT NULL,
            strikes INTEGER NOT NULL,
            detail TEXT NOT NULL)""",
        """CREATE TABLE ports (
            port INTEGER PRIMARY KEY,
            run_id TEXT NOT NULL REFERENCES runs (id))""",
    ),
    "tasks": (
        """CREATE TABLE tasks (
            scope TEXT NOT NULL,
            id TEXT NOT NULL,
            position INTEGER NOT NULL,
            status TEXT NOT NULL,
            target TEXT NOT NULL,
            blockers INTEGER NOT NULL,
            attempts INTEGER NOT NULL,
            run_id TEXT REFERENCES runs (id),
            data TEXT NOT NULL,
            PRIMARY KEY (scope, id))""",
        "CREATE INDEX tasks_in_order ON tasks (scope, position)",
        "CREATE INDEX tasks_ready ON tasks (scope, position) WHERE status = 'proposed' AND blockers = 0",
        "CREATE INDEX tasks_by_run ON tasks (run_id)",
        """CREATE TABLE dependencies (
            scope TEXT NOT NULL,
            dependency TEXT NOT NULL,
            task TEXT NOT NULL,
            PRIMARY KEY (scope, dependency, task))""",
    ),
    "tallies": (
        """CREATE TABLE tallies (
            scope TEXT NOT NULL,
            unit TEXT NOT NULL,
            period INTEGER NOT NULL,
            agent TEXT NOT NULL,
            key TEXT NOT NULL,
            downgraded INTEGER NOT NULL,
            total DOUBLE PRECISION NOT NULL,
            dearest DOUBLE PRECISION NOT NULL,
            unknown INTEGER NOT NULL,
            PRIMARY KEY (scope, unit, period, agent, key, downgraded))""",
        """CREATE TABLE open_calls (
            scope TEXT NOT NULL,
            call TEXT NOT NULL,
            period INTEGER NOT NULL,
            agent TEXT NOT NULL,
            key TEXT NOT NULL,
            downgraded INTEGER NOT NULL,
            run_id TEXT NOT NULL REFERENCES runs (id),
            epoch INTEGER NOT NULL,
            PRIMARY KEY (scope, call))""",
    ),
    "ledger": (
        "ALTER TABLE tasks ADD COLUMN capability TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE tasks ADD COLUMN priority INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE tasks ADD COLUMN context TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE tasks ADD COLUMN plan TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE tasks ADD COLUMN serial INTEGER NOT NULL DEFAULT 0",
        "DROP INDEX tasks_ready",
        "CREATE INDEX tasks_ready ON tasks (scope, target, capability, priority, position) "
        "WHERE status IN ('proposed', 'lapsed') AND blockers = 0",
        "CREATE INDEX tasks_ready_in_context ON tasks (scope, context, target, capability, priority, position) "
        "WHERE status IN ('proposed', 'lapsed') AND blockers = 0 AND context != ''",
        "CREATE INDEX tasks_by_plan ON tasks (scope, plan, serial) WHERE plan != ''",
        "DROP INDEX tasks_by_run",
        "CREATE INDEX tasks_by_run ON tasks (run_id) WHERE run_id IS NOT NULL",
        "ALTER TABLE runs ADD COLUMN expires_at DOUBLE PRECISION",
        "CREATE INDEX runs_by_expiry ON runs (parent_id, expires_at) WHERE expires_at IS NOT NULL",
        "CREATE INDEX events_by_trace ON events (run_id, step, seq) WHERE kind = 'audit'",
        """CREATE TABLE records (
            scope TEXT NOT NULL,
            kind TEXT NOT NULL,
            id TEXT NOT NULL,
            subject TEXT NOT NULL,
            position INTEGER NOT NULL,
            data TEXT NOT NULL,
            PRIMARY KEY (scope, kind, id))""",
        "CREATE INDEX records_in_order ON records (scope, kind, position)",
        "CREATE INDEX records_by_subject ON records (scope, kind, subject, position)",
    ),
    "views": (
        "CREATE INDEX runs_by_status ON runs (status, created_at) WHERE parent_id IS NULL",
        "CREATE INDEX runs_working ON runs (created_at) "
        "WHERE kind IN ('loop', 'pipeline', 'stage', 'runner', 'repair')",
        "CREATE INDEX runs_answering ON runs (created_at) WHERE kind = 'branch'",
        "CREATE INDEX runs_landing ON runs (status, created_at) WHERE kind = 'land'",
    ),
    "shelves": (
        """CREATE TABLE record_versions (
            scope TEXT NOT NULL,
            kind TEXT NOT NULL,
            id TEXT NOT NULL,
            number INTEGER NOT NULL,
            at DOUBLE PRECISION NOT NULL,
            origin TEXT REFERENCES runs (id),
            restores INTEGER,
            note TEXT NOT NULL,
            data TEXT NOT NULL,
            PRIMARY KEY (scope, kind, id, number))""",
        """CREATE TABLE record_uses (
            scope TEXT NOT NULL,
            kind TEXT NOT NULL,
            id TEXT NOT NULL,
            version INTEGER NOT NULL,
            run_id TEXT NOT NULL REFERENCES runs (id),
            step TEXT NOT NULL,
            successes INTEGER,
            failures INTEGER,
            PRIMARY KEY (scope, kind, id, version, run_id, step))""",
        """CREATE TABLE record_texts (
            serial INTEGER PRIMARY KEY AUTOINCREMENT,
            scope TEXT NOT NULL,
            id TEXT NOT NULL,
            label TEXT NOT NULL,
            title TEXT NOT NULL,
            body TEXT NOT NULL,
            UNIQUE (scope, id))""",
        "CREATE INDEX record_texts_by_label ON record_texts (scope, label)",
        *(
            f"CREATE VIRTUAL TABLE {name} USING fts5 (title, body, content = '', tokenize = 'porter unicode61')"
            for name in ("record_words", "skill_words", "message_words", "passage_words")
        ),
        """CREATE TABLE record_vectors (
            scope TEXT NOT NULL,
            model TEXT NOT NULL,
            serial INTEGER NOT NULL REFERENCES record_texts (serial),
            vector BLOB NOT NULL,
            PRIMARY KEY (scope, model, serial))""",
        "CREATE INDEX record_vectors_by_text ON record_vectors (serial)",
    ),
    "blobs": (
        "CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB NOT NULL)",
        "CREATE INDEX runs_by_kind ON runs (kind, created_at) WHERE parent_id IS NULL",
    ),
    "questions": ("CREATE INDEX open_questions ON messages (id) WHERE kind = 'question' AND state = 'queued'",),
}
