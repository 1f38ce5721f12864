"""Helpers for the tests of real programs and servers."""
