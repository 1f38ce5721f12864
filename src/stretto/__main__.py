"""The process of the `stretto` command, which spends no time on memory that it is about to give back."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    import threading

    from stretto.cli.main import perform

    code = perform()
    if threading.active_count() == 1:
        with suppress(OSError):
            atexit._run_exitfuncs()
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
            os._exit(code)
    gc.freeze()  # or the exit would first look through all that was imported
    sys.exit(code)


if __name__ == "__main__":
    main()
