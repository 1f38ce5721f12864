"""Snapshots of work in place, and undoing it."""
