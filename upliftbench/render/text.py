"""Draw a view for a terminal, where a Chinese character takes two cells and ends a word."""

import re
from collections.abc import Iterator
from typing import Any, assert_never

import click
from rich.cells import cell_len, chop_cells, set_cell_size

from upliftbench.render import view as v
from upliftbench.render.figures import Axis, signed
from upliftbench.render.plain import for_a_log, one_line, printable, without_log_commands
from upliftbench.render.view import IntervalRow
from upliftbench.spec.protocol import TREATMENT

_WORD = re.compile(r" *[（“]?(?:[^ \u2e80-\uffef]+|[^ ])[，。；：、）”]*")


def wrap(text: str, width: int) -> list[str]:
    lines = [""]
    for word in _WORD.findall(text):
        if cell_len(lines[-1] + word) <= width:
            lines[-1] += word
        else:
            lines += chop_cells(word.lstrip(), width)
    return [line for line in lines if line] or [""]


def _folded(line: str, width: int) -> list[str]:
    """Break a line between words where it can, and keep every character of it."""
    pieces = [""]
    for word in re.findall(r"\S+\s?|\s", line):
        if cell_len(pieces[-1] + word) <= width:
            pieces[-1] += word
        else:
            pieces += chop_cells(word, width)
    return [piece for piece in pieces if piece] or [""]


def fit(text: str, width: int) -> str:
    """Pad or shorten to exactly `width` cells."""
    if cell_len(text) > width:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, width)


def bar(percent: float | None, width: int) -> str:
    filled = round(max(0, min(100, percent or 0)) / 100 * width)
    return "█" * filled + "░" * (width - filled)


def plot(rows: list[IntervalRow], width: int) -> Iterator[str]:
    """Yield a line for each interval, drawn against zero, and then a line with the scale."""
    axis = Axis.around(value for row in rows for value in (row.low, row.high, row.point))
    zero = max(1, min(width - 2, round(axis.share(0) * (width - 1))))

    def cell(value: float) -> int:
        # Rounding keeps a value on its own side of zero, since that side is the verdict.
        at = round(axis.share(value) * (width - 1))
        if value > 0:
            return max(at, zero + 1)
        if value < 0:
            return min(at, zero - 1)
        return zero

    for row in rows:
        line = [" "] * width
        low, high = cell(row.low), cell(row.high)
        for at in range(low, high):
            line[at] = "─"
        line[zero] = "┼" if low < zero < high else "│"
        line[low] = "├"
        line[high] = "┤"
        line[cell(row.point)] = "●"
        yield "".join(line)
    left, right = signed(axis.low, 0), signed(axis.high, 0)
    scale = (left if len(left) < zero else "").ljust(zero) + "0"
    if zero + len(right) + 1 < width:
        scale += right.rjust(width - zero - 1)
    yield scale


_COLORS = {"good": "green", "bad": "red", "warn": "yellow", "plain": None}


def draw_text(view: v.View, *, color: bool = False, width: int = 80) -> str:
    terminal = _Terminal(color, max(width, 40) - 2)
    lines = [*terminal.wrapped(view.title, bold=True), *terminal.wrapped(view.subtitle, dim=True)]
    quoted: set[int] = set()
    for section in view.sections:
        if section.level != "page":
            lines += ["", *terminal.wrapped(section.title, bold=True)]
            indent = "  " if section.title else ""
            for place, block in enumerate(section.blocks):
                follows_a_table = place and isinstance(section.blocks[place - 1], v.Table)
                if follows_a_table and isinstance(block, v.Facts):
                    lines.append("")
                start = len(lines)
                lines += (indent + line for line in terminal.draw(block))
                if isinstance(block, v.Quote):
                    quoted.update(range(start, len(lines)))
    lines += ["", *terminal.wrapped(view.footer, dim=True)]
    # A card is often printed in CI, so only a quoted answer is ever left exactly as it was.
    guarded = (
        for_a_log(line) if place in quoted else without_log_commands(line)
        for place, line in enumerate(lines)
    )
    return "\n".join(line.rstrip() for line in guarded).rstrip() + "\n"


class _Terminal:
    def __init__(self, color: bool, width: int) -> None:
        self.color, self.width = color, width

    def paint(self, text: str, **style: Any) -> str:
        return click.style(text, **style) if self.color and any(style.values()) else text

    def wrapped(self, text: str, **style: Any) -> list[str]:
        lines = wrap(one_line(text), self.width)
        return [self.paint(line, **style) for line in lines if line]

    def names(self, names: list[str], room: int) -> list[str]:
        """Fit the names to one width: at most `room`, unless that is too narrow to read."""
        names = [one_line(name) for name in names]
        width = min(max(map(cell_len, names), default=0), max(room, 12))
        return [fit(name, width) for name in names]

    def draw(self, block: v.Block) -> Iterator[str]:
        match block:
            case v.Headline(word, sentence, tone, scope):
                text = f"{word} ({scope})" if scope else word
                yield from self.wrapped(text, bold=True, fg=_COLORS[tone])
                yield from self.wrapped(sentence)
            case v.Sentence(text, quiet):
                yield from self.wrapped(text, dim=quiet)
            case v.Command(text):
                yield one_line(text, None)
            case v.Quote():
                yield from self.quote(block)
            case v.Facts():
                yield from self.facts(block)
            case v.Table():
                yield from self.table(block)
            case v.Items():
                yield from self.items(block)
            case v.Bars():
                yield from self.bars(block)
            case v.Intervals():
                yield from self.intervals(block)
            case v.Dots() | v.Shaded():
                pass  # too fine for a terminal
            case _:
                assert_never(block)

    def quote(self, quote: v.Quote) -> Iterator[str]:
        yield f"  {self.paint(quote.label, dim=True)}"
        for line in printable(quote.text).expandtabs(4).split("\n"):
            pieces = _folded(line, self.width - 4)
            yield from (f"  {self.paint('│', dim=True)} {piece}" for piece in pieces)

    def facts(self, facts: v.Facts) -> Iterator[str]:
        names = self.names([name for name, _ in facts.rows], self.width // 2)
        for name, (_, value) in zip(names, facts.rows, strict=True):
            first, *rest = wrap(one_line(value), self.width - cell_len(name) - 2)
            yield f"{self.paint(name, dim=True)}  {first}"
            yield from (" " * (cell_len(name) + 2) + line for line in rest)

    def table(self, table: v.Table) -> Iterator[str]:
        rows = [[one_line(cell) for cell in row] for row in (table.header, *table.rows)]
        widths = [max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)][1:]
        names = self.names([row[0] for row in rows], self.width - sum(widths))
        for index, (name, row) in enumerate(zip(names, rows, strict=True)):
            cells = (
                " " * (width - cell_len(cell)) + cell
                for cell, width in zip(row[1:], widths, strict=True)
            )
            yield self.paint(name + "".join(cells), dim=index == 0)

    def items(self, items: v.Items) -> Iterator[str]:
        for item in items.rows:
            lines = wrap(one_line(item.text), self.width - 2)
            if item.tag or item.where:
                tag = self.paint(one_line(item.tag), fg=_COLORS[item.tone], bold=True)
                # A path stays whole, so that the terminal can open it.
                lines.insert(0, f"{tag} {one_line(item.where)}".strip())
            for note in item.notes:
                first, *rest = wrap(one_line(note), self.width - 4)
                lines += [f"- {first}", *(f"  {line}" for line in rest)]
            yield f"• {lines[0]}"
            yield from (f"  {line}" for line in lines[1:])

    def bars(self, bars: v.Bars) -> Iterator[str]:
        names = self.names([row.label for row in bars.rows], 16)
        for name, row in zip(names, bars.rows, strict=True):
            drawn = bar(row.percent, 24 if self.width >= 70 else 10)
            drawn = self.paint(drawn, fg="cyan" if row.arm == TREATMENT else None)
            used = cell_len(f"{name}  {click.unstyle(drawn)} {row.text:>6}  ")
            first, *rest = wrap(one_line(row.note), max(self.width - used, 10))
            yield f"{name}  {drawn} {row.text:>6}  {self.paint(first, dim=True)}"
            yield from (" " * used + self.paint(line, dim=True) for line in rest)

    def intervals(self, intervals: v.Intervals) -> Iterator[str]:
        rows = intervals.rows
        figures = max(len(row.text) for row in rows)
        names = self.names([row.label for row in rows], self.width)
        room = self.width - cell_len(names[0]) - figures - 4
        beside = room >= 20
        *lines, scale = plot(rows, min(room, 41) if beside else self.width - figures - 2)
        for name, line, row in zip(names, lines, rows, strict=True):
            drawn = f"{self.paint(line, fg=_COLORS[row.tone])}  {row.text}"
            if beside:
                yield f"{name}  {drawn}"
            else:
                yield name
                yield drawn
        yield " " * (cell_len(names[0]) + 2 if beside else 0) + self.paint(scale, dim=True)
