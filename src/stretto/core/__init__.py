"""Ids, events, outcomes and errors. No I/O."""
