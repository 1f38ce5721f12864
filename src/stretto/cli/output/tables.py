"""Rows in aligned columns."""

from collections.abc import Iterable, Sequence

from click import style


def aligned(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Each cell is one plain line already. Widths are the terminal's, on which some characters take two places."""
    from rich.cells import cell_len, set_cell_size

    lines = [heads, *rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    head, *body = ("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines)
    return "\n".join([style(head, dim=True), *body])
