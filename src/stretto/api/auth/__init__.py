"""Tokens, and what each may do."""
