"""Errors from the cell's own objects while the kernel handles them. They must not end the cell, or go unseen."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# How Python and its libraries say that a value, such as a file or a lock, cannot be copied or written down
UNSUPPORTED = (TypeError, ValueError, AttributeError, RuntimeError, OverflowError, BufferError, pickle.PickleError)


def report(doing: str, error: BaseException) -> None:
    """In the cell's output. It goes around `sys.stderr`, which the cell may have replaced."""
    line = f"[While {doing}: {type(error).__name__}: {error}"[:500] + "]\n"
    with suppress(OSError):
        os.write(2, line.encode(errors="replace"))


@contextmanager
def if_possible(doing: str) -> Iterator[None]:
    """Leave the block if the value does not support it. Any other error leaves it too, and is reported."""
    try:
        yield
    except UNSUPPORTED:
        return
    except Exception as error:
        report(doing, error)
