"""Runs, their journal, durable steps, the inbox and leases."""
