"""Versioned, searchable records: the skill libraries."""
