"""The ledger as text."""

import shlex
import shutil
import time
from datetime import datetime
from itertools import chain

from click import style
from rich.cells import cell_len, set_cell_size

from stretto.core.text import count, duration, listing, one_line, plain
from stretto.ledger.board import Board, Card, Column
from stretto.ledger.reports import Metrics

COLOURS = {"review": "magenta", "in progress": "cyan", "failed": "red", "ready": "green", "blocked": "yellow"}
MOST = 10  # plans, and conflicts
NARROW = 60  # columns, below which a task takes several lines


def board(board: Board) -> str:
    """It fits the terminal, except that an id is never cut."""
    width = shutil.get_terminal_size((120, 24)).columns
    columns = [each for each in board.columns if each.total]
    total = sum(column.total for column in columns)
    lines = [f"{style(plain(board.project), bold=True)}: {count(total, 'task')}"]
    for plan in board.plans[-MOST:]:
        head = f"  plan {plain(plan.plan_id)} ({'awaits approval' if plan.awaits_approval else plan.status}): "
        lines.append(head + _fit(plan.goal, width - cell_len(head)).rstrip())
    if not total:
        add = 'stretto ledger submit --task-id ID --source-agent-id me --type write_code --summary "..."'
        return "\n".join([*lines, f"Add one with: {add}"])
    rows = {
        each.name: [(plain(card.task_id), one_line(card.summary), _note(each, card)) for card in each.cards]
        for each in columns
    }
    ids, summaries, notes = (max(map(cell_len, cells)) for cells in zip(*chain(*rows.values()), strict=True))
    room = width - (ids := min(ids, width // 3)) - 6
    wide = min(summaries, max(room - notes, room * 3 // 5))
    for column in columns:
        lines += ["", style(f"{column.name.capitalize()} ({column.total:,})", fg=COLOURS.get(column.name), bold=True)]
        for id, summary, note in rows[column.name]:
            if cell_len(id) > ids or width < NARROW:
                lines += [f"  {id}", f"    {_fit(summary, width - 4)}".rstrip()]
                if note:
                    lines.append(style(f"    {_fit(note, width - 4)}".rstrip(), dim=True))
            else:
                lines.append(
                    f"  {_fit(id, ids)}  {_fit(summary, wide)}  {style(_fit(note, room - wide).rstrip(), dim=True)}"
                )
        if more := column.total - len(column.cards):
            lines.append(style(f"  and {more:,} more", dim=True))
    if board.conflicts:
        lines += ["", style(f"Open conflicts ({len(board.conflicts):,})", fg="red", bold=True)]
    for each in board.conflicts[-MOST:]:
        about = f"{each.task_id}: " if each.task_id and each.task_id not in each.description else ""
        lines.append(f"  {_fit(about + each.description, width - 2)}".rstrip())
        blocking = ", blocking" if each.severity == "blocking" else ""
        lines.append(style(f"    {plain(each.conflict_id)}{blocking}", dim=True))
    return "\n".join(lines)


def _fit(text: str, cells: int) -> str:
    text = one_line(text, 1000)
    cells = max(cells, 1)
    return set_cell_size(text, cells) if cell_len(text) <= cells else f"{set_cell_size(text, cells - 1)}…"


def draft(board: Board) -> str:
    """Whole, since to approve it is to let its checks run."""
    lines = []
    id = shlex.quote(plain(board.plans[0].plan_id))
    for card in (card for column in board.columns for card in column.cards):
        after = f" (after {listing(card.depends_on, 100)})" if card.depends_on else ""
        lines += ["", style(plain(card.task_id), bold=True) + plain(after), f"  {one_line(card.summary, 2000)}"]
        lines += [f"  {style('check', dim=True)} {command!r}" for command in card.checks]
    approve = f"`stretto ledger plan activate --plan-id {id}` approves it, and `stretto ledger work {id}` does it."
    return "\n".join([*lines, "", f"{style('Next:', bold=True)} {approve}"])


def metrics(metrics: Metrics) -> str:
    values = {name: value for name, value in vars(metrics).items() if name not in ("metric_version", "samples")}
    lines = [f"{name:<26}{value:>12{'.4f' if isinstance(value, float) else ''}}" for name, value in values.items()]
    return "\n".join(
        [*lines, "", "Samples", *(f"  {name:<24}{value:>12}" for name, value in metrics.samples.items()), ""]
    )


def _note(column: Column, card: Card) -> str:
    if column.name == "blocked":
        return "awaits approval" if card.awaits_approval else f"after {listing(card.waits_for, 3)}"
    if lease := card.lease:
        left = datetime.fromisoformat(lease.expires_at).timestamp() - time.time() if lease.expires_at else 0
        if lease.run:
            until = f"run {lease.run}"
        elif lease.expires_at:
            until = f"{duration(max(left, 0))} left"
        else:
            until = "checking"
        if card.status == "accepted":
            return f"{lease.agent_id}, not started, {until}"
        return f"{lease.agent_id}, {until}"
    if column.name == "ready" and card.status == "failed":
        return f"the lease of {card.agent_id} ended"
    if column.name == "ready":
        notes = [card.capability]
        if card.agent_id:
            notes.append(f"for {card.agent_id}")
        if card.priority != 5:
            notes.append(f"priority {card.priority}")
        return ", ".join(filter(None, notes))
    why = (card.error_code or card.status) if column.name == "failed" else None
    return ", ".join(filter(None, (card.agent_id, why)))
