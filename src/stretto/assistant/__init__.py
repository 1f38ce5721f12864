"""One conversation above all the work, with consolidation of its memory and a schedule."""
