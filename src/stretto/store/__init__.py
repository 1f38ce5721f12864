"""Everything that Stretto keeps: the database, and log files with secrets masked."""
