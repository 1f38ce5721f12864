"""Runs on several hosts: Temporal places them, and workers drive them."""
