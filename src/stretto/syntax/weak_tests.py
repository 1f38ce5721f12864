"""Signs in a test's text that it checks less than it seems to."""

import re

from stretto.syntax.definitions import Definition
from stretto.syntax.edits import Edit

_SKIP = re.compile(r"\.(Skip(f|Now)?|skip|skipTest|xfail)\(|\bassume(True|False|That)\(|\bSkipTest\b")
# A bare `return` that a statement of the same block follows.
_EARLY_RETURN = re.compile(r"(?m)^([ \t]*)return;?[ \t]*(?:(?:#|//).*)?\s*\n\1[^\s})\]]")
_ASKS_FOR_NAME = re.compile(r"\b(hasattr|callable|toBeDefined|toHaveProperty|typeof|Function)\b|\bin (dir|vars)\(")


def newly_bypasses(edit: Edit) -> bool:
    """Whether a test has gained a skip, or a return that leaves the rest of it unreached."""
    if not (edit.before and edit.after):
        return False
    return any(
        len(pattern.findall(edit.after.text)) > len(pattern.findall(edit.before.text))
        for pattern in (_SKIP, _EARLY_RETURN)
    )


def only_asks_for_names(test: Definition, earlier: Definition | None) -> bool:
    """Whether all that it newly asserts is that something exists, which says no more than importing it does."""
    new = [each for each in test.assertions if not earlier or each not in earlier.assertions]
    return bool(new) and all(_ASKS_FOR_NAME.search(each) for each in new)
