"""Text by which alone the first releases recorded something that now has a field of its own.

These are for reading what those releases stored, and only where the field is absent. They never change, whatever
Stretto says today.
"""

import re

CHILDS_LINE = re.compile(r"\[\S+\] ")  # now `child` in the event's data
IDLE = "It has answered, and waits for a message."  # now the fact `waiting_for`
AGENT_CHOICE = "auto chose"  # began a note; now the fact `choices`
UNKNOWN_EFFECT = "It was cut short, so whether it took effect is unknown."  # began an effect's error; now `unknown`
