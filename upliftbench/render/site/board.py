"""The front page's tables, in no markup. Every string is translated plain text."""

from typing import Literal, NamedTuple

from upliftbench.render.figures import Axis, number
from upliftbench.render.view import Estimate, Tone


class Column(NamedTuple):
    """A `name` links to the row's card. A `plot` draws its cells' estimates on the board's axis."""

    title: str
    kind: Literal["rank", "name", "pill", "plot", "number"] = "number"


class Cell(NamedTuple):
    """`value` is what the column sorts by. A cell without one sorts last."""

    text: str
    value: float | str | None = None
    notes: tuple[str, ...] = ()
    tone: Tone = "plain"
    estimate: Estimate | None = None


class Row(NamedTuple):
    page: str
    cells: list[Cell]
    verdict: str = ""


class Board(NamedTuple):
    columns: list[Column]
    rows: list[Row]
    title: str = ""
    subtitle: str = ""
    axis: Axis | None = None


class Part(NamedTuple):
    """A heading of the front page and its tables. `empty` stands in for them if there are none."""

    key: str
    title: str
    intro: str
    boards: list[Board]
    empty: str = ""


def count_cell(count: int | None, tone: Tone = "plain") -> Cell:
    return Cell(number(count), count, tone=tone if count else "plain")
