"""Agents turn a prompt into events and a typed outcome."""
