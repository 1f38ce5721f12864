"""The process in which a model's code runs. It needs only the standard library."""

MARKER = b"\0stretto: end of cell\0"
MAX_MESSAGE = 80 * 2**20
