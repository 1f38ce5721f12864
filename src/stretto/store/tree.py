"""The parts of the run tree that queries range over. Each takes a run's id, and includes that run."""

# Its ancestors, as far as pause, stop, interjections and budgets are inherited.
LINE = """WITH RECURSIVE line (id, parent_id, detached, control, limits) AS (
    SELECT id, parent_id, detached, control, limits FROM runs WHERE id = ?
    UNION ALL
    SELECT runs.id, runs.parent_id, runs.detached, runs.control, runs.limits
    FROM runs JOIN line ON runs.id = line.parent_id WHERE line.detached = 0)"""
_TREE = """WITH RECURSIVE tree (id) AS (
    SELECT id FROM runs WHERE id = ?
    UNION ALL SELECT runs.id FROM runs JOIN tree ON runs.parent_id = tree.id {})"""
SUBTREE = _TREE.format("")
ATTACHED = _TREE.format("WHERE runs.detached = 0")  # the descendants that inherit from it
