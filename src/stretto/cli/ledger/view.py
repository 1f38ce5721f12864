"""The ledger as text."""

import shlex
import time
from datetime import datetime

from click import style

from stretto.core.text import count, duration, listing, one_line, plain
from stretto.ledger.board import Board, Card, Column
from stretto.ledger.reports import Metrics

COLOURS = {"review": "magenta", "in progress": "cyan", "failed": "red", "ready": "green", "blocked": "yellow"}
MOST = 10  # plans, and conflicts
MAX_ID = 32


def board(board: Board) -> str:
    import shutil

    columns = [column for column in board.columns if column.total]
    total = sum(column.total for column in columns)
    lines = [f"{style(plain(board.project), bold=True)}: {count(total, 'task')}"]
    for plan in board.plans[-MOST:]:
        state = "awaits approval" if plan.awaits_approval else plan.status
        lines.append(f"  {style('plan', dim=True)} {one_line(plan.plan_id)} ({state}): {one_line(plan.goal, 60)}")
    if not total:
        add = 'stretto ledger submit --task-id ID --source-agent-id me --type write_code --summary "..."'
        return "\n".join([*lines, f"Add one with: {add}"])
    cards = [card for column in columns for card in column.cards]
    ids = min(max(len(card.task_id) for card in cards), MAX_ID)
    room = shutil.get_terminal_size((120, 24)).columns - ids - 6
    wide = min(max(len(one_line(card.summary)) for card in cards), max(room - 44, room // 2, 12))
    for column in columns:
        lines += ["", style(f"{column.name.capitalize()} ({column.total:,})", fg=COLOURS.get(column.name), bold=True)]
        for card in column.cards:
            note = style(one_line(_note(column, card), max(room - wide, 12)), dim=True)
            summary = one_line(card.summary, wide)
            lines.append(f"  {one_line(card.task_id, ids):<{ids}}  {summary:<{wide}}  {note}".rstrip())
        lines += [style(f"  and {column.total - len(column.cards):,} more", dim=True)] * (
            column.total > len(column.cards)
        )
    if board.conflicts:
        lines += ["", style(f"Open conflicts ({len(board.conflicts):,})", fg="red", bold=True)]
    for each in board.conflicts[-MOST:]:
        about = f"{each.task_id}: " * bool(each.task_id and each.task_id not in each.description)
        lines.append(f"  {one_line(about + each.description, room + ids)}")
        lines.append(style(f"    {each.severity.replace('_', '-')}, {one_line(each.conflict_id)}", dim=True))
    return "\n".join(lines)


def draft(board: Board) -> str:
    """Whole, since to approve it is to let its checks run."""
    lines, id = [], shlex.quote(plain(board.plans[0].plan_id))
    for card in (card for column in board.columns for card in column.cards):
        after = f" (after {listing(card.depends_on, 100)})" * bool(card.depends_on)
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
        until = (
            f"run {lease.run}" if lease.run else f"{duration(max(left, 0))} left" if lease.expires_at else "checking"
        )
        return f"{lease.agent_id}, {'not started, ' * (card.status == 'accepted')}{until}"
    if column.name == "ready" and card.status == "failed":
        return f"the lease of {card.agent_id} ended"
    if column.name == "ready":
        notes = [
            card.capability,
            f"for {card.agent_id}" * bool(card.agent_id),
            f"priority {card.priority}" * (card.priority != 5),
        ]
        return ", ".join(filter(None, notes))
    why = (card.error_code or card.status) if column.name == "failed" else None
    return ", ".join(filter(None, (card.agent_id, why)))
