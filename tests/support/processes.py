"""Processes that are killed, or left behind."""

# A detached grandchild that ignores SIGTERM, as the shell tools of real agents can be.
STRAY = """(setsid bash -c 'trap "" TERM; echo $$ > "$0/stray"; exec sleep 120' "$NOTES" &)
until [ -s "$NOTES/stray" ]; do sleep 0.01; done"""


def kill(process):
    process.kill()
    process.wait()
