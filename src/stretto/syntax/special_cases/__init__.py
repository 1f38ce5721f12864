"""Finds code that is made to pass the tests rather than to be right."""
