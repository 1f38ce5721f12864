"""Whatever is particular to PostgreSQL."""
