"""Lay text out in a terminal's cells. A Chinese character takes two, and ends a word."""

import re
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells, set_cell_size

from upliftbench.render.figures import Axis, signed
from upliftbench.render.view import Estimate

_WORD = re.compile(r" *[（“]?(?:[^ \u2e80-\uffef]+|[^ ])[，。；：、）”]*")


def wrap(text: str, width: int) -> list[str]:
    lines = [""]
    for word in _WORD.findall(text):
        if cell_len(lines[-1] + word) <= width:
            lines[-1] += word
        else:
            lines += chop_cells(word.lstrip(), width)
    return [line for line in lines if line] or [""]


def fit(text: str, width: int) -> str:
    """Pad or shorten to exactly `width` cells."""
    if cell_len(text) > width:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, width)


def bar(percent: float | None, width: int) -> str:
    filled = round(max(0, min(100, percent or 0)) / 100 * width)
    return "█" * filled + "░" * (width - filled)


def plot(rows: list[Estimate], width: int) -> Iterator[str]:
    """A line for each interval, drawn against zero, and last the scale."""
    axis = Axis.around(value for row in rows for value in (row.low, row.high, row.point))
    zero = max(1, min(width - 2, round(axis.share(0) * (width - 1))))

    def cell(value: float) -> int:
        # Rounding never puts a value on zero's line or beyond it: the side is the verdict.
        at = round(axis.share(value) * (width - 1))
        return max(at, zero + 1) if value > 0 else min(at, zero - 1) if value < 0 else zero

    for row in rows:
        line = [" "] * width
        low, high = cell(row.low), cell(row.high)
        for at in range(low, high):
            line[at] = "─"
        line[zero] = "┼" if low < zero < high else "│"
        line[low], line[high], line[cell(row.point)] = "├", "┤", "●"
        yield "".join(line)
    left, right = signed(axis.low, 0), signed(axis.high, 0)
    scale = (left if len(left) < zero else "").ljust(zero) + "0"
    yield scale + right.rjust(width - zero - 1) if zero + len(right) + 1 < width else scale
