"""Tasks for later that call one stored function."""

from stretto.memory import schedule
from stretto.records.library import Library
from stretto.records.skill import Skill

MARK = 'def mark(word):\n    """Note a word."""\n    open("marks", "a").write(word + " ")'


def marking(memory, word, **when):
    return schedule.add(memory, schedule.Wanted(function="mark", arguments={"word": word}, **when))


def with_mark(tables):
    """Store the function."""
    with tables.store.transaction():
        Library(tables.store).keep(Skill("mark", "function", "Note a word", MARK), None, "")
    return tables
