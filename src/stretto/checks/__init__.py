"""Verdicts on a commit: command checks, the guard over tests, and reviews."""
