"""The configuration: its keys, and the readers of the files that it comes from."""
