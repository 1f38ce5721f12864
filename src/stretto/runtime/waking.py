"""Waking the process that drives a run, after Ctrl-Z or SIGSTOP has suspended it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from stretto.runtime.identity import on_this_host, pid_of
from stretto.store.store import Store

LOOK_SECONDS = 0.05
MAX_WAKINGS = 5


@contextmanager
def kept_awake(store: Store, run_id: str) -> Iterator[None]:
    """While the block runs, a driver that is suspended is woken, so that it lets go of the store and hears a stop.

    One that is suspended again and again, as by a terminal that it reads from the background, is killed.
    """
    top = store.top(store.get(run_id).id)  # `get` refuses an unknown run
    owners = {store.get(top).owner, *(run.owner for run in store.unended_beneath(run_id))}
    drivers = [driver for owner in owners if owner and (driver := _process(owner))]
    ended = threading.Event()
    wakers = [threading.Thread(target=_keep_awake, args=(driver, ended)) for driver in drivers]
    for waker in wakers:
        waker.start()
    try:
        yield
    finally:
        ended.set()
        for waker in wakers:
            waker.join()


def _process(owner: str) -> psutil.Process | None:
    if (identity := on_this_host(owner)) and pid_of(identity) != os.getpid():
        with suppress(psutil.Error):
            return psutil.Process(pid_of(identity))
    return None


def _keep_awake(driver: psutil.Process, ended: threading.Event) -> None:
    wakings = 0
    with suppress(psutil.Error):
        while True:
            if driver.status() == psutil.STATUS_STOPPED:
                wakings += 1
                for helper in driver.children():  # its keepers, which may have been suspended with it
                    with suppress(psutil.NoSuchProcess):
                        helper.resume()
                if wakings > MAX_WAKINGS:
                    driver.kill()
                    return
                driver.resume()
            if ended.wait(LOOK_SECONDS):
                return
